package sim

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"varve/broker/replica"
	"varve/wire/kafka"
)

// heal ends the faults, and takes the cluster through the stages of its recovery.
func (w *world) heal() {
	if w.successor != nil {
		return
	}
	w.healed, w.network = true, network{}
	w.store.quorumAt, w.bucket.downUntil = min(w.store.quorumAt, w.now), 0
	for _, n := range w.nodes {
		if n.diskFaults = (diskFaults{}); n.process != nil {
			n.process.pausedUntil = 0
		}
		n.start()
	}
	w.every(time.Second, w.repair)
	if w.muted {
		w.say("sim", "the faults end")
		w.after(maxDelay, w.sweepUnaided)
		return
	}
	if cluster := w.store.image().Cluster(); w.chance(70) || !cluster.StoreClaimed || cluster.Restoring != "" {
		w.say("sim", "the faults end")
		w.recover()
		return
	}
	w.say("sim", "the faults end, but the bucket goes down")
	w.bucket.downUntil = math.MaxInt64
	since := w.now
	w.require("with the bucket down", func() string { return w.unavailable(since) }, func() {
		w.say("sim", "the bucket is back")
		w.Reached[recoveredWithoutBucket]++
		w.bucket.downUntil = 0
		w.recover()
	})
}

// sweepUnaided requires the orphans to go although no new write leads to a commit.
func (w *world) sweepUnaided() {
	w.require("without a write", w.littered, func() {
		w.say("sim", "the producers go on")
		w.muted = false
		w.recover()
	})
}

func (w *world) littered() string {
	if orphan := w.auditor.orphan(); orphan != "" {
		return "the bucket holds the orphan " + orphan
	}
	return w.uncatalogued()
}

func (w *world) recover() {
	since := w.now + maxDelay
	w.require("after the faults", func() string { return w.unavailable(since) }, func() {
		w.say("sim", "the clients stop")
		w.quiet = true
		w.require("after the last write", w.restless, func() {
			w.checkHistories()
			if w.finished = true; w.Violation == nil {
				w.say("sim", "the cluster has converged")
			}
		})
	})
}

// require waits until lacking names nothing, and then goes on.
func (w *world) require(stage string, lacking func() string, then func()) {
	deadline := w.now + convergeTime
	var look func()
	look = func() {
		switch lack := lacking(); {
		case lack == "":
			then()
		case w.now > deadline:
			w.violate(Stuck, "%s %s, %s", convergeTime, stage, lack)
		default:
			w.after(time.Second, look)
		}
	}
	look()
}

// unavailable says what keeps the cluster from full service: a full ISR, and a write acknowledged after since.
func (w *world) unavailable(since time.Duration) string {
	image := w.store.image()
	for _, n := range w.nodes {
		if !n.process.open() || n.process.stopping || !image.Usable(n.id) {
			return n.name + " is not serving"
		}
	}
	if image.TopicCount() < len(w.scenario.topics) {
		return "a topic is missing"
	}
	for _, l := range w.partitions() {
		switch s := l.state; {
		case w.bucket.downUntil > w.now && l.awaitsRestore():
		case s.Reassigning() || len(s.ISR) < len(s.Replicas):
			return fmt.Sprintf("%s is at %s", l, shownPartition{s})
		case l.ackedAt <= since:
			return fmt.Sprintf("%s acknowledges no write", l)
		}
	}
	return ""
}

// awaitsRestore reports whether every log was lost, so that the leader cannot go on without the bucket.
func (l *ledger) awaitsRestore() bool {
	return len(l.eras) > 1 && l.pointer.Root != "" && l.state.Leader != kafka.NoNode && !l.w.node(l.state.Leader).status(l.id).Leading
}

// restless says what an idle cluster has yet to finish, or holds that it should not.
func (w *world) restless() string {
	if lack := w.unavailable(0); lack != "" {
		return lack
	}
	for _, l := range w.partitions() {
		if lack := l.restless(); lack != "" {
			return fmt.Sprintf("%s %s", l, lack)
		}
	}
	for _, n := range w.nodes {
		if lack := n.leftovers(); lack != "" {
			return lack
		}
	}
	// Besides two keys for each partition, there are only two for each node, one for each topic and four for the cluster.
	if keys, most := len(w.store.keys.Keys()), 2*len(w.partitions())+2*len(w.nodes)+len(w.scenario.topics)+4; keys > most || len(w.store.image().Tombstones()) > 0 {
		return fmt.Sprintf("the metadata store has %d keys, %d of them tombstones", keys, len(w.store.image().Tombstones()))
	}
	return w.littered()
}

func (l *ledger) restless() string {
	leader := l.w.node(l.state.Leader).status(l.id)
	for _, id := range l.state.Replicas {
		switch s := l.w.node(id).status(l.id); {
		case s.State == nil || s.Failure != nil || s.State.Revision != l.state.Revision:
			return fmt.Sprintf("is not in service on n%d", id)
		case s.Start != leader.Start || s.End != leader.End || s.HighWatermark != s.End:
			return fmt.Sprintf("is [%d, %d) on its leader, but [%d, %d) and committed up to %d on n%d", leader.Start, leader.End, s.Start, s.End, s.HighWatermark, id)
		case !l.servesConsumers(id, s.End):
			return fmt.Sprintf("is not served to consumers by n%d", id)
		case s.Tiered && max(s.Archived, s.Start) < s.End:
			return fmt.Sprintf("is archived only up to %d of %d", s.Archived, s.End)
		case s.Tiered && s.LocalBytes > 0:
			return fmt.Sprintf("keeps %d archived bytes on n%d", s.LocalBytes, id)
		}
	}
	if p := l.pointer; p.Active > 0 || p.Root != "" && (!p.Recorded || p.Garbage > 0 || p.Start < min(leader.Start, p.End)) {
		return fmt.Sprintf("starts at %d and has the archive %s", leader.Start, shownPointer{&p})
	}
	return l.unrewritten()
}

func (l *ledger) servesConsumers(id kafka.NodeID, end kafka.Offset) bool {
	p := l.w.node(id).process
	_, err := l.consume(p, must(p.replica(l.id)), end, new([]kafka.Offset))
	return err == nil
}

// leftovers names a log that the node should have removed.
func (n *node) leftovers() string {
	assigned := slices.DeleteFunc(n.w.partitions(), func(l *ledger) bool { return !slices.Contains(l.state.Replicas, n.id) })
	if held := len(n.process.set.Partitions()); held != len(assigned) {
		return fmt.Sprintf("%s holds %d replicas and is assigned %d", n.name, held, len(assigned))
	}
	for _, name := range must(n.disk.List(logDir)) {
		kept := strings.HasPrefix(name, "identity") || strings.HasSuffix(name, ".damaged")
		if !kept && !slices.ContainsFunc(assigned, func(l *ledger) bool { return l.id.String() == name }) {
			return fmt.Sprintf("%s still has the folder %s", n.name, name)
		}
	}
	return ""
}

// checkHistories reads every partition from every replica, through both tiers.
func (w *world) checkHistories() {
	for _, l := range w.partitions() {
		for _, id := range l.state.Replicas {
			p := w.node(id).process
			partition := must(p.replica(l.id))
			s := partition.Status()
			if s.End != l.present().committed {
				w.violate(Lost, "%s: ends at %d on n%d, but the high watermark had reached %d", l, s.End, id, l.present().committed)
			}
			// A follower may have expired more, while it led, than its leader has yet. It sends those readers there.
			from := s.Start
			if !s.Leading && s.LocalStart > max(from, l.pointer.End) && l.present().expired(s.LocalStart) {
				from = s.LocalStart
			}
			switch shown, err := l.readTable(p, partition, from); {
			case l.replicas[id].damaged:
			case err != nil:
				w.violate(Lost, "%s: n%d cannot serve more than %d records from offset %d: %v", l, id, len(shown), from, err)
			case s.Leading:
				l.checkLookups(partition, shown)
			}
		}
	}
	for _, l := range w.auditor.all {
		for _, e := range l.eras {
			e.checkOrder()
		}
	}
}

// checkLookups requires look-ups by time and by epoch to answer as one plain log would, whichever tier has the record.
// shown lists the offsets that have one.
func (l *ledger) checkLookups(leader *replica.Partition, shown []kafka.Offset) {
	w, e, s := l.w, l.present(), leader.Status()
	if len(shown) == 0 || w.Violation != nil {
		return
	}
	facts := make([]fact, len(shown))
	for i, offset := range shown {
		facts[i] = e.at(offset)
	}
	firstWith := func(match func(fact) bool) kafka.Offset {
		if i := slices.IndexFunc(facts, match); i >= 0 {
			return shown[i]
		}
		return s.End
	}
	lookUp := func(timestamp int64, want kafka.Offset) {
		found, err := leader.Lookup(context.Background(), replica.Lookup{Timestamp: timestamp, LeaderEpoch: kafka.NoEpoch, WithEpoch: true})
		if err != nil || found.Offset != want || found.Epoch != e.at(want).epoch {
			w.violate(Lookup, "%s: the time %d gives %+v (error: %v), and not offset %d of epoch %d", l, timestamp, found, err, want, e.at(want).epoch)
		}
	}
	asked := oneOf(w, facts...)
	latest := slices.MaxFunc(facts, func(a, b fact) int { return cmp.Compare(a.timestamp, b.timestamp) })
	lookUp(replica.Earliest, s.Start)
	lookUp(asked.timestamp, firstWith(func(f fact) bool { return f.timestamp >= asked.timestamp }))
	lookUp(replica.MaxTimestamp, firstWith(func(f fact) bool { return f.timestamp == latest.timestamp }))

	want := s.End // an epoch's end stays where it was, whatever compaction removes
	if i := slices.IndexFunc(e.facts[s.Start:], func(f fact) bool { return f.epoch > asked.epoch }); i >= 0 {
		want = s.Start + kafka.Offset(i)
	}
	if epoch, end, err := leader.EndOfEpoch(context.Background(), kafka.NoEpoch, asked.epoch); err != nil || epoch != asked.epoch || end != want {
		w.violate(Lookup, "%s: epoch %d is said to end at %d as epoch %d (error: %v), and not at %d", l, asked.epoch, end, epoch, err, want)
	}
}
