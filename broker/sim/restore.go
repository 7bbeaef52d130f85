package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	"varve/broker/catalog"
	"varve/metadata/model"
	"varve/metadata/settings"
	"varve/tiering/layout"
	"varve/wire/kafka"
)

// lineage is a cluster's place among those that have owned the bucket. Each is a world of its own, and they share the
// clock, the bucket's objects and the result.
type lineage struct {
	generation             int
	predecessor, successor *world
	// owed holds, for each partition, the newest root that was recorded when this cluster's marker landed.
	owed map[kafka.PartitionID]string
	// destroyed says that every node is gone for good.
	destroyed bool
	clients   []*client
}

func (w *world) clusterID() string { return fmt.Sprint("simulated-", w.generation) }

// disaster has the operator give the cluster up and restore it on new nodes. Half of the time it is not really gone.
func (w *world) disaster() {
	if w.healed || !w.store.image().Cluster().StoreClaimed || len(w.bucket.names(catalog.Prefix)) == 0 {
		return
	}
	if w.predecessor != nil {
		w.Reached[restoredAgain]++
		w.predecessor.destroy()
	}
	next := &world{Options: w.Options, Result: w.Result, scheduler: w.scheduler, random: rand.New(rand.NewPCG(w.random.Uint64(), 0)),
		scenario: w.scenario, tombstones: w.tombstones, lineage: lineage{generation: w.generation + 1, predecessor: w, clients: w.clients}}
	s := &next.scenario
	s.nodes, s.storm, s.topics = oneOf(w, 1, 2, 3, 3, 4, 5), w.between(4*time.Second, 12*time.Second), slices.Clone(s.topics)
	for i := range s.topics {
		s.topics[i].replicas = min(s.topics[i].replicas, s.nodes)
	}
	w.successor, w.healed, w.clients = next, true, nil
	for _, c := range next.clients {
		c.w, c.leader, c.replicas = next, kafka.NoNode, nil
	}

	var lingers time.Duration
	if w.chance(50) {
		lingers = w.between(time.Second, 8*time.Second)
		w.say("sim", "the cluster is given up, but runs on for %.0f s as \"old\"; %d new nodes restore it", lingers.Seconds(), s.nodes)
		w.startClients()
	} else {
		w.say("sim", "every node is destroyed; %d new ones restore the cluster", s.nodes)
	}
	w.after(lingers, w.destroy)
	next.found(0)
	// The manual has the operator resume once the old cluster is gone.
	next.after(lingers+maxDelay+w.between(0, 5*time.Second), func() { next.every(time.Second, next.resumeRetention) })
	if next.generation == 2 && w.chance(25) {
		next.after(w.between(0, oneOf(w, time.Second, s.storm)), next.disaster)
	}
}

func (w *world) destroy() {
	w.destroyed, w.quiet = true, true
	for _, n := range w.nodes {
		if n.process != nil {
			n.process.die()
		}
	}
}

func (w *world) resumeRetention() {
	if w.successor != nil || !w.store.image().RetentionPaused() {
		return
	}
	w.administer(oneOf(w, w.nodes...), func(image *model.Image) (model.Txn, error) {
		w.say("admin", "resumes retention")
		return model.SetBrokerConfig(image, kafka.NoNode, nil)
	})
}

// open reports whether the process takes requests from clients and operators.
func (p *process) open() bool { return p != nil && p.serving && p.image.Cluster().Restoring == "" }

func (p *process) restorer() catalog.Restorer {
	s := &p.w.scenario
	return catalog.Restorer{
		Store: remoteBucket{p}, Image: func() *model.Image { return p.image }, Workers: 1, Logger: slog.New(logHandler{process: p}),
		Update: func(_ context.Context, build func(*model.Image) (model.Txn, error)) error { return p.update(build) },
		Settings: func(_ *model.Image, topic *model.Topic) settings.Topic {
			return s.settings.Topic(topic.Name, topic.Config, s.nodes)
		},
	}
}

// takeOver lets every node try at once, which is more than real ones do. It returns false if the process stops first.
func (p *process) takeOver() bool {
	if cluster := p.image.Cluster(); cluster.StoreClaimed {
		if cluster.Restoring != "" && len(p.node.lives) > 1 {
			p.w.Reached[diedInRestore]++
		}
		return true
	}
	return p.insist(func() error {
		err := p.restorer().TakeOver(context.Background(), p.w.generation-1)
		if _, refused := errors.AsType[catalog.Refusal](err); refused && p.w.successor == nil {
			p.w.violate(Stuck, "the restore is refused: %v", err)
		}
		return err
	})
}

// tendCatalog is the controller's part in the catalog and in a restore, once the bucket is known to be the cluster's.
func (p *process) tendCatalog() {
	ctx := context.Background()
	var written *catalog.Catalog
	var lookedAt time.Duration
	for p.sleep(catalogPoll) {
		now := catalog.Of(p.image)
		switch {
		case p.decider == nil:
			written = nil
		case p.image.Cluster().Restoring != "":
			// A real node's two loops run side by side.
			if err := errors.Join(p.keeper.Publish(ctx), p.restorer().Rebuild(ctx)); err != nil {
				p.say("cannot finish the restore: %v", err)
			}
		case written == nil || !reflect.DeepEqual(*written, now) || p.w.now > lookedAt+catalogInterval:
			if written, lookedAt = nil, p.w.now; p.keeper.Publish(ctx) == nil {
				written = &now
			}
		case !p.image.RetentionPaused():
			_ = p.keeper.Prune(ctx, p.w.clock()) // it is tried again
		}
	}
}

// uncatalogued says how the bucket's catalog differs from the cluster.
func (w *world) uncatalogued() string {
	ctx, image := context.Background(), w.store.image()
	found := must(catalog.Read(ctx, w.bucket.Store, must(catalog.Newest(ctx, w.bucket.Store))))
	if want := catalog.Of(image); !reflect.DeepEqual(found.Topics, want.Topics) || len(found.Tombstones) > 0 {
		return fmt.Sprintf("the catalog is %+v and not %+v", found, want)
	}
	return ""
}

// markerLanding notes what the restore must bring back.
func (w *world) markerLanding() {
	if w.owed != nil {
		return
	}
	w.owed = map[kafka.PartitionID]string{}
	maps.Copy(w.owed, w.predecessor.owed)
	for _, l := range w.predecessor.auditor.all {
		if l.recordedRoot != "" {
			w.owed[l.id] = l.recordedRoot
		}
	}
}

// ancestors returns the partition's ledgers in earlier clusters, by their generation.
func (w *world) ancestors(id kafka.PartitionID) map[int]*ledger {
	found := map[int]*ledger{}
	for old := w.predecessor; old != nil; old = old.predecessor {
		if l := old.auditor.ledgers[id]; l != nil {
			found[old.generation] = l
		}
	}
	return found
}

// checkRestored requires every partition that had a commit record to be back, unless its topic was deleted.
func (w *world) checkRestored(image *model.Image) {
	w.Reached[clusterRestored]++
	for _, id := range slices.SortedFunc(maps.Keys(w.owed), kafka.PartitionID.Compare) {
		deleted := slices.ContainsFunc(slices.Collect(maps.Values(w.ancestors(id))), func(l *ledger) bool { return l.deleted })
		if image.Partition(id) == nil && !deleted {
			w.violate(Lost, "the partition %s has records in the bucket, and was not restored", id)
		}
	}
}

// inherit starts the ledger of a restored partition with the history of the cluster that wrote its root.
func (l *ledger) inherit(archive *model.Archive) {
	w, ancestors := l.w, l.w.ancestors(l.id)
	if archive != nil {
		l.pointer = archive.Pointer
	}
	root, e := l.pointer.Root, &era{ledger: l, first: l.state.LeaderEpoch, committed: l.pointer.End, committedBy: l.state.LeaderEpoch, start: l.pointer.Start}
	l.eras = append(l.eras, e)
	w.say("meta", "%s is restored with the archive %s", l, shownPointer{&l.pointer})
	if root < w.owed[l.id] {
		w.violate(Lost, "%s: restored from root %q, but %s was recorded before the marker", l, root, w.owed[l.id])
	}
	for _, generation := range slices.Sorted(maps.Keys(ancestors)) {
		old := ancestors[generation]
		l.settings, l.offeredBytes = old.settings, l.offeredBytes+old.offeredBytes
		if old.state.LeaderEpoch >= l.state.LeaderEpoch {
			w.violate(Forked, "%s: restored at leader epoch %d, which generation %d had reached", l, l.state.LeaderEpoch, generation)
		}
	}
	if root == "" {
		return
	}
	old := ancestors[int(must(layout.ParseSerial(root)).Generation)]
	if old == nil || old.roots[root].root == nil {
		w.violate(Phantom, "%s: restored from root %s, which was never committed", l, root)
		return
	}
	l.accepted, l.roots, l.records = maps.Clone(old.accepted), maps.Clone(old.roots), maps.Clone(old.records)
	l.current, l.recorded, l.recordedRoot, l.recordedEnd = l.roots[root], l.roots[root], root, l.pointer.End
	l.recorded.names = append(slices.Clip(l.current.names), layout.Commits.Partition(l.id)+root)
	facts := old.present().facts
	e.facts = slices.Clone(facts[:min(int(e.committed), len(facts))])
	clear(e.facts[:min(int(e.start), len(e.facts))])
	for _, name := range l.recorded.names {
		if _, err := w.bucket.read(name); err != nil {
			w.violate(Archive, "%s: the restored root refers to %s: %v", l, name, err)
		}
	}
	if old.present().committed > e.committed {
		w.Reached[lostTail]++
	}
}

// acrossGenerations comes before objects are deleted. No cluster may take what a later one uses, and a restored one
// nothing at all until retention is resumed.
func (w *world) acrossGenerations(names []string) {
	if w.store.image().RetentionPaused() {
		w.violate(Archive, "the object %s was deleted while retention is paused", names[0])
	}
	for later := w.successor; later != nil; later = later.successor {
		later.auditor.deleting(names)
	}
	for _, l := range w.partitions() {
		if w.successor != nil && slices.Contains(names, layout.Manifests.Partition(l.id)+w.successor.owed[l.id]) {
			w.violate(Archive, "%s: the old cluster deleted the root that was current when its successor's marker landed", l)
		}
	}
	for _, name := range names {
		switch {
		case catalog.Owns(name):
			w.Reached[prunedCatalog]++
		case w.auditor.superseded[name] && w.successor == nil:
			w.Reached[sweptOldCluster]++
		}
	}
}

// landing notes an object that a cluster writes after its successor's marker.
func (w *world) landing(name string) {
	if w.successor != nil && w.successor.owed != nil {
		w.auditor.superseded[name] = true
		if strings.HasPrefix(name, string(layout.Commits)) {
			w.Reached[supersededCommit]++
		}
	}
}

// disowned reports whether an object is of a topic that only an earlier cluster knew, which no sweep looks for.
func (w *world) disowned(name string) bool {
	for old := w.predecessor; old != nil; old = old.predecessor {
		for _, l := range old.auditor.all {
			if strings.Contains(name, l.id.Topic.String()) && w.auditor.ledgers[l.id] == nil && w.auditor.superseded[name] {
				return true
			}
		}
	}
	return false
}
