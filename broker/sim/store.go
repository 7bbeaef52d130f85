package sim

import (
	"errors"
	"slices"
	"time"

	"varve/metadata/model"
	"varve/wire/kafka"
)

// store stands for the raft group: one linearizable keyspace with leases, which can lose its quorum.
type store struct {
	w    *world
	keys *model.Memory
	// history holds every revision, for the watches.
	history []revision
	leases  [maxNodes + 1]lease
	// quorumAt is when a lost quorum comes back.
	quorumAt time.Duration
}

type revision struct {
	image  *model.Image
	change model.Change
}

type lease struct {
	holder *process
	until  time.Duration
}

// openStore gives the world a keyspace with a cluster's identity in it.
func (w *world) openStore() {
	s := &store{w: w, keys: model.NewMemory(), history: []revision{{image: model.NewImage()}}}
	w.store = s
	must(s, s.commit(nil, model.CreateCluster(s.image(), w.clusterID(), w.scenario.nodeIDs())))
	if w.predecessor == nil {
		must(s, s.commit(nil, model.ClaimStore(s.image())))
	}
	w.every(renewInterval/3, s.expireLeases)
}

func (s *store) image() *model.Image { return s.history[len(s.history)-1].image }

// whenQuorate serves a request at once. Without a quorum it drops it, or serves it when the quorum is back.
func (s *store) whenQuorate(serve func()) {
	if w := s.w; s.quorumAt <= w.now {
		serve()
	} else if w.chance(50) {
		w.after(s.quorumAt-w.now+w.between(0, 100*time.Millisecond), func() { s.whenQuorate(serve) })
	}
}

// commit applies a transaction. writer is nil for the store's own.
func (s *store) commit(writer *process, txn model.Txn) error {
	events, err := s.keys.Commit(txn)
	if errors.Is(err, model.ErrConflict) {
		s.w.auditor.refused(writer, txn)
		return err
	}
	if len(must(events, err)) == 0 {
		return nil
	}
	if slices.ContainsFunc(txn.Puts, func(put model.Put) bool { return put.Leased }) {
		s.leases[writer.node.id] = lease{writer, s.w.now + leaseTTL}
	}
	before := s.image()
	image, change, err := before.Apply(events)
	s.history = append(s.history, revision{must(image, err), change})
	s.w.auditor.committed(writer, before, image, change)
	for _, n := range s.w.nodes {
		if n.process != nil {
			n.process.watch()
		}
	}
	return nil
}

func (s *store) renew(p *process) {
	if l := &s.leases[p.node.id]; l.holder == p {
		l.until = s.w.now + leaseTTL
	}
}

// revoke ends a process's lease, if it still has one.
func (s *store) revoke(p *process) {
	if id := p.node.id; s.leases[id].holder == p {
		s.leases[id] = lease{}
		_ = s.commit(nil, model.Txn{Deletes: []model.Delete{{Key: model.LiveKey(id)}}}) // it compares nothing
	}
}

// expireLeases starts every lease afresh after a lost quorum, as etcd does.
func (s *store) expireLeases() {
	for _, l := range s.leases {
		if l.holder != nil && max(l.until, s.quorumAt+leaseTTL) < s.w.now {
			s.revoke(l.holder)
		}
	}
}

// view is a process's lagging copy of the keyspace.
type view struct {
	// image is nil until it is first loaded. It changes a moment before the replicas are told, which applied follows.
	image   *model.Image
	applied int64
	// watching says that changes are on their way.
	watching bool
	waiters  []func() (done bool)
}

func (p *process) loadImage() error {
	s := p.w.store
	var loaded *model.Image
	err := p.call(metadataAddress, func(answer func(error)) {
		s.whenQuorate(func() {
			loaded = s.image()
			answer(nil)
		})
	})
	if err == nil {
		p.image, p.applied = loaded, loaded.Revision()
		p.watch()
	}
	return err
}

// watch sends the process what it lacks.
func (p *process) watch() {
	w := p.w
	newest := w.store.image().Revision()
	if p.watching || p.image == nil || p.applied == newest {
		return
	}
	p.watching = true
	delay, arrives := w.transit(metadataAddress, p.address())
	switch {
	case !arrives:
		p.after(retryInterval, p.watchAgain)
	case newest > p.applied+1 && w.chance(20): // the history that it needs has been compacted
		w.Reached[reloadedImage]++
		image := must(model.Load(newest, w.store.keys.Keys()))
		p.after(delay, func() { p.take(image, model.Change{Full: true}, p.watchAgain) })
	default:
		p.after(delay, func() { p.catchUp(newest) })
	}
}

func (p *process) watchAgain() {
	p.watching = false
	p.watch()
}

// catchUp takes in revisions in order, sometimes several as one.
func (p *process) catchUp(until int64) {
	if p.applied == until {
		p.watchAgain()
		return
	}
	history := p.w.store.history
	to := oneOf(p.w, p.applied+1, until)
	p.take(history[to].image, coalesce(history[p.applied+1:to+1]), func() { p.catchUp(until) })
}

func coalesce(revisions []revision) (all model.Change) {
	for _, r := range revisions {
		c := r.change
		all.Brokers, all.Configs, all.Cluster = all.Brokers || c.Brokers, all.Configs || c.Configs, all.Cluster || c.Cluster
		all.Partitions, all.Topics = append(all.Partitions, c.Partitions...), append(all.Topics, c.Topics...)
	}
	slices.SortFunc(all.Partitions, kafka.PartitionID.Compare)
	slices.SortFunc(all.Topics, func(a, b kafka.TopicID) int { return slices.Compare(a[:], b[:]) })
	all.Partitions, all.Topics = slices.Compact(all.Partitions), slices.Compact(all.Topics)
	return all
}

func (p *process) take(image *model.Image, change model.Change, then func()) {
	p.image = image
	p.after(p.w.between(0, 500*time.Microsecond), func() {
		p.applied = image.Revision()
		if p.serving {
			p.appliedImage = image
			p.set.Apply(p.shown(image), change)
		}
		p.observe(change)
		waiters := p.waiters
		p.waiters = nil
		for _, done := range waiters {
			if !done() {
				p.waiters = append(p.waiters, done)
			}
		}
		then()
	})
}

// awaitImage suspends the running task until the process has taken in an image that meets the condition.
func (p *process) awaitImage(condition func(*model.Image) bool) error {
	met := func() bool { return condition(p.w.store.history[p.applied].image) }
	if met() {
		return nil
	}
	return p.await(requestTimeout, func(finish func(error)) {
		gaveUp := p.w.now + requestTimeout
		p.waiters = append(p.waiters, func() bool {
			if !met() {
				return p.w.now > gaveUp
			}
			p.after(0, func() { finish(nil) })
			return true
		})
	})
}

// commit keeps the contract of a real node's: a definite answer comes only once the image has caught up with it.
func (p *process) commit(txn model.Txn) error {
	if txn.Empty() {
		return nil
	}
	s := p.w.store
	var answeredAt int64
	err := p.call(metadataAddress, func(answer func(error)) {
		s.whenQuorate(func() {
			err := s.commit(p, txn)
			answeredAt = s.image().Revision()
			answer(err)
		})
	})
	if err != nil && !errors.Is(err, model.ErrConflict) {
		return err
	}
	if err := p.awaitImage(func(image *model.Image) bool { return image.Revision() >= answeredAt }); err != nil {
		return err
	}
	return err
}

func (p *process) update(build func(*model.Image) (model.Txn, error)) error {
	for {
		txn, err := build(p.image)
		if err != nil {
			return err
		}
		if err := p.commit(txn); !errors.Is(err, model.ErrConflict) {
			return err
		}
	}
}
