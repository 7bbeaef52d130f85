package sim

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.opentelemetry.io/otel/metric/noop"

	"varve/broker/catalog"
	"varve/broker/commitlog"
	"varve/broker/commitlog/disk/memdisk"
	"varve/broker/replica"
	"varve/metadata/controller"
	"varve/metadata/model"
	"varve/objectstore"
	"varve/tiering"
	"varve/wire/kafka"
)

const logDir = "/log"

// node is a machine. It outlasts the processes that run on it.
type node struct {
	w    *world
	id   kafka.NodeID
	name string
	disk *memdisk.Disk
	diskFaults
	// process is nil while the node is down. lives lists every process that it has had.
	process *process
	lives   []*process
	// unharmed holds the peer addresses of the lives that began after the disk last lost anything.
	unharmed []string
}

// process is one life of a node.
type process struct {
	w    *world
	node *node
	// halted says that its tasks are cancelled, and dead that it does nothing more at all.
	halted, dead bool
	pausedUntil  time.Duration
	tasks        []*task
	view
	control

	archive *tiering.Archive
	keeper  *catalog.Keeper
	set     *replica.Set
	// serving says that it has joined the cluster, and stopping that it has begun to leave.
	serving, stopping bool
	jobs              map[jobKey]*job
	followers         map[*replica.Partition]*follower
	writes            []*write
	probes            []*probe
	// appliedImage is the last that the replicas were told of.
	appliedImage *model.Image
	// overlooked holds the followers that a planted fault hides from the replicas.
	overlooked []kafka.NodeID
}

func newNode(w *world, id kafka.NodeID) *node {
	return &node{w: w, id: id, name: address(id).String(), disk: memdisk.New()}
}

func (w *world) node(id kafka.NodeID) *node { return w.nodes[id-1] }
func (p *process) address() address         { return address(p.node.id) }

// start does nothing if the node is running.
func (n *node) start() {
	if n.process != nil || n.w.destroyed {
		return
	}
	p := &process{w: n.w, node: n, jobs: map[jobKey]*job{}, followers: map[*replica.Partition]*follower{}}
	n.process, n.lives = p, append(n.lives, p)
	peerAddress := fmt.Sprintf("%s:%d", n.name, len(n.lives))
	n.unharmed = append(n.unharmed, peerAddress)
	n.disk.Fault = p.diskFault
	p.say("starts")
	p.spawn(func() {
		if err := p.boot(peerAddress); err != nil && !p.stopped() {
			p.say("cannot start: %v", err)
			p.die()
			n.w.after(time.Second, n.start)
		}
	})
}

// boot takes the steps of a real node's start, in their order.
func (p *process) boot(peerAddress string) error {
	w, n, logger := p.w, p.node, slog.New(logHandler{process: p})
	folder, err := commitlog.OpenFolder(n.disk, logDir, peerAddress, logger)
	if err != nil || !p.insist(p.loadImage) {
		return err
	}
	if err := folder.Claim(w.clusterID(), n.id); err != nil || !p.takeOver() {
		return err
	}
	settings := *w.scenario.settings
	settings.NodeID = n.id
	p.archive = w.newArchive(remoteBucket{p}, func() bool { return p.image.RetentionPaused() })
	p.keeper = catalog.NewKeeper(catalog.Config{Store: remoteBucket{p}, Archive: p.archive, DeleteDelay: settings.ArchiveDeleteDelay,
		Image: func() *model.Image { return p.image }})
	p.set = must(replica.Open(replica.Config{
		Settings: &settings, Folder: folder, Metadata: replicaMetadata{p}, Archive: p.archive, Cold: coldReader{p}, Logger: logger,
		Now: w.clock, Schedule: p.schedule, Follow: p.follow, Coordinate: func(string, int32, *replica.Term) {}, Introduce: p.keeper.Introduce,
	}, 1))
	p.every(replica.TickInterval, p.set.Tick)
	p.spawn(func() {
		if p.insist(func() error { return p.archive.Check(context.Background()) }) {
			p.set.SetArchiving(true)
			p.tendCatalog()
		}
	})
	p.spawn(p.runController)
	p.join(model.Registration{ID: n.id, PeerAddress: peerAddress, FolderID: folder.ID(), CleanEpoch: folder.CleanStop()})
	return nil
}

func (w *world) newArchive(store objectstore.Store, paused func() bool) *tiering.Archive {
	return must(tiering.New(tiering.Config{Store: store, DeleteDelay: w.scenario.settings.ArchiveDeleteDelay, Paused: paused, Meter: noop.Meter{},
		Owner: tiering.Owner{Generation: int32(w.generation), ClusterID: w.clusterID()}}))
}

func (p *process) join(registration model.Registration) {
	var epoch int64
	register := func() error {
		// A real store tells its own write from a conflict by a receipt. Here the registration is its own receipt.
		if own := p.image.Broker(registration.ID); own != nil && own.PeerAddress == registration.PeerAddress {
			epoch = own.Epoch
			return nil
		}
		txn, next, err := model.Register(p.image, registration)
		if epoch = next; err != nil {
			return err
		}
		return p.commit(txn)
	}
	if !p.insist(register) {
		return
	}
	p.keepLive(epoch)
	joined := func(image *model.Image) bool { return image.Usable(p.node.id) && p.settled(image) }
	if p.insist(func() error { return p.awaitImage(joined) }) {
		p.serving = true
		p.appliedImage = p.image
		p.set.Start(epoch)
	}
}

func (p *process) settled(image *model.Image) bool {
	for state := range image.Partitions() {
		if controller.Awaits(image, state, p.node.id) {
			return false
		}
	}
	return true
}

func (p *process) keepLive(epoch int64) {
	s, id, reviving := p.w.store, p.node.id, false
	p.every(renewInterval, func() {
		p.send(metadataAddress, nil, func() { s.renew(p) })
		if p.image.Live(id) != nil || reviving {
			return
		}
		reviving = true
		p.spawn(func() {
			if p.update(func(image *model.Image) (model.Txn, error) { return model.Revive(image, id, epoch) }) == nil {
				p.w.Reached[revived]++
			}
			reviving = false
		})
	})
}

// stop hands over and closes as a real node does on SIGTERM, and starts the node again after the downtime.
func (p *process) stop(downtime time.Duration) {
	if !p.serving || p.stopping {
		return
	}
	p.stopping = true
	w, n := p.w, p.node
	p.spawn(func() {
		err := p.update(func(image *model.Image) (model.Txn, error) {
			return model.MarkStopping(image, n.id, p.set.BrokerEpoch())
		})
		if err == nil && p.awaitImage(p.settled) == nil {
			w.Reached[handedOver]++
		}
		p.after(0, func() {
			p.halt()
			if err := p.set.Close(1); err != nil {
				p.say("stops, but not cleanly")
			} else {
				p.say("stops cleanly")
			}
			p.send(metadataAddress, nil, func() { w.store.whenQuorate(func() { w.store.revoke(p) }) })
			p.die()
			w.after(downtime, n.start)
		})
	})
}

// die ends the process at once, even in the middle of a step. What is left of that step reaches no disk or peer.
func (p *process) die() {
	if !p.dead {
		p.dead, p.node.process, p.node.disk = true, nil, p.node.disk.Kill()
		p.w.after(0, p.halt)
	}
}

// finishStep passes on what a step has decided.
func (p *process) finishStep() {
	if p.serving && !p.dead {
		p.w.auditor.inspect(p)
		p.writes = slices.DeleteFunc(p.writes, (*write).answerIfDecided)
	}
}

// replica finds a partition as a request does.
func (p *process) replica(id kafka.PartitionID) (*replica.Partition, error) {
	if p.set == nil || p.image.Partition(id) == nil {
		return nil, errUnknownPartition
	}
	return p.set.Partition(p.image, id)
}

// status describes a running replica without disturbing it. Its State is nil if there is none.
func (n *node) status(id kafka.PartitionID) replica.Status {
	if p := n.process; p != nil && p.serving {
		for _, partition := range p.set.Partitions() {
			if partition.ID() == id {
				return partition.Status()
			}
		}
	}
	return replica.Status{}
}
