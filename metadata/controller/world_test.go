package controller

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/metadata/model"
	"varve/wire/kafka"
)

var seeds = flag.Uint64("seeds", 1000, "how many histories to try")

// world is one partition on brokers that act on stale images, with writes that land late or never.
type world struct {
	*keyspace
	random  *rand.Rand
	id      kafka.PartitionID
	brokers []*broker
	// controllers run side by side, each on its own stale image.
	controllers [2]struct {
		*Controller
		seen int
	}
	inFlight  []model.Txn
	committed []record
	records   int
	lossEpoch kafka.LeaderEpoch
	fault     string
	reached   map[string]bool
}

type record struct {
	epoch  kafka.LeaderEpoch
	serial int
}

type broker struct {
	model.Registration
	epoch   int64
	running bool
	seen    int
	log     []record
	damaged bool
	// unconfessed says that it has lost records, which the keyspace will learn at its next registration or report.
	unconfessed bool

	// As a leader:
	leading  kafka.LeaderEpoch
	start    int
	progress map[kafka.NodeID]int
	epochs   map[kafka.NodeID]int64
	// asked holds the members that it has asked to add to the partition at that revision.
	asked   []kafka.NodeID
	askedAt int64
}

func newWorld(t *testing.T, seed uint64, fault string, reached map[string]bool) *world {
	w := &world{keyspace: newKeyspace(t, "", "", "", ""), random: rand.New(rand.NewPCG(seed, 0)), fault: fault, reached: reached}
	w.id = w.create("t", []kafka.NodeID{1, 2, 3}[:1+w.random.IntN(3)]).ID()
	for _, b := range w.Image().Brokers() {
		w.brokers = append(w.brokers, &broker{Registration: b.Registration, epoch: b.Epoch, running: true, seen: len(w.images) - 1, leading: -1})
	}
	for i := range w.controllers {
		w.controllers[i].Controller, w.controllers[i].seen = New(testConfig(), w.now), len(w.images)-1
	}
	return w
}

func (w *world) send(txn model.Txn, err error) {
	if err == nil && !txn.Empty() {
		w.inFlight = append(w.inFlight, txn)
	}
}

func (w *world) deliver() {
	if len(w.inFlight) > 0 {
		i := w.random.IntN(len(w.inFlight))
		if err := w.try(w.inFlight[i]); !errors.Is(err, model.ErrConflict) {
			require.NoError(w.t, err)
		}
		w.inFlight = slices.Delete(w.inFlight, i, i+1)
	}
}

func (w *world) later(seen int) int { return min(len(w.images)-1, seen+w.random.IntN(4)) }

func (w *world) control(i int) {
	c := &w.controllers[i]
	for next := w.later(c.seen); c.seen < next; c.seen++ {
		c.Observe(w.changes[c.seen+1])
	}
	w.now = w.now.Add(time.Second)
	w.inFlight = append(w.inFlight, c.Plan(w.images[c.seen], w.now)...)
}

// view returns nil unless the broker may act.
func (w *world) view(b *broker) (*model.Image, *model.Partition) {
	image := w.images[b.seen]
	if own := image.Broker(b.ID); !b.running || own.Epoch != b.epoch || own.State == model.Joining {
		return image, nil
	}
	return image, image.Partition(w.id)
}

func (w *world) work(b *broker) {
	if w.random.IntN(2) == 0 {
		b.seen = w.later(b.seen)
	}
	image, p := w.view(b)
	switch {
	case p == nil:
	case !slices.Contains(p.Replicas, b.ID):
		b.log, b.damaged, b.leading = nil, false, -1
	case b.damaged && !slices.Contains(p.Offline, b.ID):
		w.send(model.ReportOffline(image, w.id, b.ID, b.epoch))
	case slices.Contains(p.Offline, b.ID):
		b.log, b.damaged, b.leading = nil, false, -1
		w.send(model.ReportRebuilding(image, w.id, b.ID, b.epoch))
	case p.Leader == b.ID:
		w.lead(b, image, p)
	case p.Leader != kafka.NoNode:
		w.fetch(b, p)
	case model.NeedsReport(p, image.Broker(b.ID)):
		report := model.Report{Node: b.ID, BrokerEpoch: b.epoch, LastEpoch: kafka.NoEpoch, End: kafka.Offset(len(b.log))}
		if len(b.log) > 0 {
			report.LastEpoch = b.log[len(b.log)-1].epoch
		}
		w.send(model.ReportLogEnd(image, w.id, p.LeaderEpoch, report))
	}
}

func shared(a, b []record) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func (w *world) fetch(b *broker, p *model.Partition) {
	leader := w.brokers[p.Leader-1]
	if _, led := w.view(leader); led != nil && led.LeaderEpoch == p.LeaderEpoch && leader.leading == p.LeaderEpoch && !leader.damaged {
		have := shared(b.log, leader.log)
		b.log = slices.Clone(leader.log[:have+w.random.IntN(len(leader.log)-have+1)])
		leader.progress[b.ID], leader.epochs[b.ID] = len(b.log), b.epoch
	}
}

func (w *world) lead(b *broker, image *model.Image, p *model.Partition) {
	if b.leading != p.LeaderEpoch {
		b.leading, b.start, b.progress, b.epochs = p.LeaderEpoch, len(b.log), map[kafka.NodeID]int{}, map[kafka.NodeID]int64{}
	}
	if b.askedAt != p.Revision || w.fault == "no maximal ISR" {
		b.asked, b.askedAt = nil, p.Revision
	}
	if w.random.IntN(3) == 0 {
		w.records++
		b.log = append(slices.Clone(b.log), record{p.LeaderEpoch, w.records})
	}
	b.progress[b.ID] = len(b.log)
	mark := len(b.log)
	for _, node := range slices.Concat(p.ISR, b.asked) {
		mark = min(mark, b.progress[node])
	}
	// A leader from before an admitted loss is cut off from what counts as committed.
	if (len(p.ISR) >= p.MinISR || w.fault == "no minimum ISR") && p.LeaderEpoch >= w.lossEpoch {
		if mark > len(w.committed) && shared(w.committed, b.log) == len(w.committed) {
			w.committed = slices.Clone(b.log[:mark])
		}
		b.start = max(b.start, mark)
	}
	for _, node := range slices.Sorted(maps.Keys(b.epochs)) {
		if !slices.Contains(p.ISR, node) && b.progress[node] >= b.start {
			txn, err := model.ChangeISR(image, p, append(slices.Clone(p.ISR), node), b.epochs)
			if w.send(txn, err); err == nil {
				b.asked = append(b.asked, node)
			}
		}
	}
}

func (w *world) restart(b *broker) {
	txn, epoch, err := model.Register(w.Image(), b.Registration)
	if err != nil {
		w.expire(b.ID)
		return
	}
	w.commit(txn, nil)
	b.epoch, b.running, b.seen, b.leading, b.unconfessed = epoch, true, len(w.images)-1, -1, false
}

func (w *world) disturb(b *broker) {
	image, p := w.view(b)
	if !b.running {
		w.restart(b)
		return
	}
	switch w.random.IntN(12) {
	case 0:
		b.running, b.CleanEpoch = false, b.epoch
	case 1, 2:
		b.running, b.unconfessed, b.log = false, true, b.log[:w.random.IntN(len(b.log)+1)]
		if w.fault == "a false clean stop" {
			b.CleanEpoch = b.epoch
		}
	case 3:
		b.running, b.unconfessed, b.log, b.damaged, b.FolderID = false, true, nil, false, fmt.Sprint(w.random.Int())
	case 4:
		w.expire(b.ID)
	case 5:
		w.send(model.Revive(image, b.ID, b.epoch))
	case 6:
		w.send(model.MarkStopping(image, b.ID, b.epoch))
	case 7:
		b.damaged = true
	case 8:
		var target []kafka.NodeID
		for _, i := range w.random.Perm(len(w.brokers))[:w.random.IntN(4)] {
			target = append(target, w.brokers[i].ID)
		}
		w.send(model.Reassign(image, w.id, target))
	case 9:
		config := map[string]string{"min": strconv.Itoa(w.random.IntN(4)), "unclean": strconv.FormatBool(w.random.IntN(4) == 0)}
		w.send(model.SetTopicConfig(image.Topic("t"), config))
	default:
		if p != nil && p.Leader == b.ID {
			w.send(model.ChangeISR(image, p, model.Without(p.ISR, w.brokers[w.random.IntN(len(w.brokers))].ID), nil))
		}
	}
}

func (w *world) step() {
	b := w.brokers[w.random.IntN(len(w.brokers))]
	switch roll := w.random.IntN(20); {
	case roll < 11:
		w.work(b)
	case roll < 14:
		w.control(w.random.IntN(len(w.controllers)))
	default:
		w.deliver()
	}
}

// check returns the first rule that the newest image breaks.
func (w *world) check(before *model.Partition) error {
	image := w.Image()
	p := image.Partition(w.id)
	if p.Leader != before.Leader && p.Leader != kafka.NoNode {
		w.reached["election from the ELR"] = w.reached["election from the ELR"] || slices.Contains(before.ELR, p.Leader)
		if !image.Usable(p.Leader) {
			return fmt.Errorf("elected %d, which is not usable", p.Leader)
		}
		risky := p.Risk != nil && p.Risk.LeaderEpoch == p.LeaderEpoch
		if risky {
			w.reached[string(p.Risk.Reason)] = true
		}
		// A sole replica's own crash is not an election's doing.
		if risky || len(p.Replicas) == 1 && slices.Contains(before.LastKnown, p.Leader) {
			w.lossEpoch = p.LeaderEpoch
			w.committed = w.committed[:shared(w.committed, w.brokers[p.Leader-1].log)]
		}
	}
	w.reached["reassignment"] = w.reached["reassignment"] || len(before.Removing) > 0 && !slices.Contains(p.Replicas, before.Removing[0])
	switch {
	case p.LeaderEpoch < before.LeaderEpoch || p.Leader != before.Leader && p.LeaderEpoch == before.LeaderEpoch:
		return errors.New("the leader changed without a new epoch")
	case p.Leader != kafka.NoNode && !slices.Contains(p.ISR, p.Leader):
		return errors.New("the leader is not in the ISR")
	case len(model.Without(slices.Concat(p.ISR, p.ELR, p.LastKnown), p.Replicas...)) > 0:
		return errors.New("a stranger is eligible")
	case len(p.ELR) > 0 && len(p.ISR) >= p.MinISR:
		return errors.New("there is an ELR although the high watermark can move")
	}
	for _, node := range slices.Concat(p.ISR, p.ELR) {
		b := w.brokers[node-1]
		if !b.unconfessed && image.Broker(node).Lost == model.LostNothing && shared(w.committed, b.log) < len(w.committed) {
			return fmt.Errorf("broker %d is eligible with %v, but %v is committed: %+v", node, b.log, w.committed, p)
		}
	}
	return nil
}

func (w *world) healthy() bool {
	p := w.Image().Partition(w.id)
	return p.Leader == p.Replicas[0] && len(p.ISR) == len(p.Replicas) && !p.Reassigning()
}

// run disturbs the cluster, then heals it.
func (w *world) run() error {
	for step := 0; step < 600 || !w.healthy(); step++ {
		before := w.Image().Partition(w.id)
		b := w.brokers[w.random.IntN(len(w.brokers))]
		switch {
		case step > 20_000:
			return fmt.Errorf("no convergence: %+v", before)
		case step < 600 && w.random.IntN(12) == 0:
			w.disturb(b)
		case step >= 600 && (!b.running || w.Image().Live(b.ID) == nil || w.Image().Broker(b.ID).State == model.Stopping):
			w.restart(b)
		default:
			w.step()
		}
		if err := w.check(before); err != nil {
			return err
		}
	}
	return nil
}

func TestEligibleReplicasHoldEveryCommittedRecord(t *testing.T) {
	reached := map[string]bool{}
	for seed := range *seeds {
		require.NoError(t, newWorld(t, seed, "", reached).run(), "seed %d", seed)
	}
	for _, branch := range []string{"election from the ELR", "reassignment", "crashed", "wiped", "unclean"} {
		require.True(t, reached[branch], branch)
	}
}

func TestTheCheckCatchesPlantedFaults(t *testing.T) {
	for _, fault := range []string{"no maximal ISR", "no minimum ISR", "a false clean stop"} {
		var err error
		for seed := uint64(0); seed < 1000 && err == nil; seed++ {
			err = newWorld(t, seed, fault, map[string]bool{}).run()
		}
		require.ErrorContains(t, err, "is committed", fault)
	}
}

func TestOneSeedGivesOneKeyspace(t *testing.T) {
	a, b := newWorld(t, 7, "", map[string]bool{}), newWorld(t, 7, "", map[string]bool{})
	require.NoError(t, errors.Join(a.run(), b.run()))
	require.Equal(t, a.Keys(), b.Keys())
}
