package sim

import (
	"fmt"
	"slices"
	"time"

	"varve/metadata/model"
	"varve/metadata/settings"
	"varve/tiering/layout"
	"varve/wire/kafka"
)

// ledger is the truth about one partition, as an observer who sees everything knows it.
type ledger struct {
	w  *world
	id kafka.PartitionID
	// state is the partition in the store. It stays the last known once the topic is deleted.
	state    *model.Partition
	settings settings.Topic
	deleted  bool

	// accepted holds what some leader may have appended.
	accepted     map[value]bool
	offeredBytes int64
	ackedAt      time.Duration
	eras         []*era
	replicas     [maxNodes + 1]holding
	archiveLedger
}

// holding is what the promises say that one node has, given the faults that it has had.
type holding struct {
	// It has the committed records below held, and those below flushed survive a power cut.
	held, flushed kafka.Offset
	// damaged says that its files were changed behind its back, which it may not have noticed.
	damaged bool
}

func newLedger(w *world, state *model.Partition, topic settings.Topic) *ledger {
	l := &ledger{w: w, id: state.ID(), state: state, settings: topic, accepted: map[value]bool{}}
	l.eras, l.roots, l.records = []*era{{ledger: l}}, map[string]contents{}, map[layout.Serial][]kafka.Offset{}
	return l
}

func (l *ledger) String() string { return fmt.Sprintf("%s/%d", l.state.Topic, l.id.Index) }

func (l *ledger) present() *era { return l.eras[len(l.eras)-1] }

// eraOf returns the history that a node acting under a leader epoch is part of.
func (l *ledger) eraOf(epoch kafka.LeaderEpoch) *era {
	for _, e := range slices.Backward(l.eras) {
		if e.first <= epoch {
			return e
		}
	}
	return l.eras[0]
}

func (l *ledger) offered(values []value, bytes int) {
	if l.offeredBytes += int64(bytes); l.accepted[values[0]] {
		return
	}
	for _, v := range values {
		l.accepted[v] = true
	}
}

// acknowledged takes in an answer to acks=all. flushed says that the topic's policy promised the leader's disk.
func (l *ledger) acknowledged(wr *write, flushed bool) {
	n, e := wr.server.node, l.eraOf(wr.epoch)
	l.w.say(n.name, "%s: acknowledges [%d, %d)", l, wr.receipt.Start, wr.receipt.End)
	l.w.Reached[acknowledged]++
	l.ackedAt = l.w.now
	l.commit(wr.epoch, wr.receipt.End)
	for i, v := range wr.values {
		e.witness(n.name+"'s acknowledgement", wr.receipt.Start+kafka.Offset(i), fact{value: v, epoch: kafka.NoEpoch})
	}
	if h := &l.replicas[n.id]; flushed && e == l.present() && !h.damaged && slices.Contains(l.state.Replicas, n.id) {
		h.held, h.flushed = max(h.held, wr.receipt.End), max(h.flushed, wr.receipt.End)
	}
}

// commit takes in the high watermark of a leader, who may have been deposed.
func (l *ledger) commit(epoch kafka.LeaderEpoch, highWatermark kafka.Offset) {
	if e := l.eraOf(epoch); highWatermark > e.committed {
		e.committed, e.committedBy = highWatermark, max(e.committedBy, epoch)
		l.checkEligible()
	}
}

// sound reports whether the cluster knows of every harm that a replica has come to.
func (l *ledger) sound(id kafka.NodeID) bool {
	broker := l.w.store.image().Broker(id)
	return broker.State != model.Joining && slices.Contains(l.w.node(id).unharmed, broker.PeerAddress) && !l.replicas[id].damaged
}

// checkEligible requires every replica that could be elected without risk to have all that is committed.
func (l *ledger) checkEligible() {
	e := l.present()
	for _, id := range slices.Concat(l.state.ISR, l.state.ELR) {
		if l.deleted || !l.sound(id) {
			continue
		}
		l.replicas[id].held = e.committed
		// What is archived or deleted can be had back by a leader that lacks it.
		s := l.w.node(id).status(l.id)
		if s.State != nil && s.Failure == nil && max(s.End, l.restorable()) < e.committed {
			l.w.violate(Lost, "%s: n%d may be elected, but its log ends at %d and the high watermark has reached %d", l, id, s.End, e.committed)
		}
	}
}

func (l *ledger) restorable() kafka.Offset {
	if len(l.eras) == 1 {
		return 0
	}
	return max(l.pointer.End, l.state.DeleteBefore)
}

// restarting takes in that a follower is about to drop its log, and start at a later offset.
func (l *ledger) restarting(id kafka.NodeID, end, leaderStart kafka.Offset) {
	l.replicas[id].held, l.replicas[id].flushed = 0, 0
	if l.pointer.End > max(end, leaderStart) {
		l.w.Reached[restartedFromArchive]++
	}
}

// changed takes in a new value of the partition. before is the image that it replaced.
func (l *ledger) changed(writer *process, before *model.Image, state *model.Partition) {
	w, old := l.w, l.state
	l.state = state
	w.say("meta", "%s: %s", l, shownPartition{state})
	for _, id := range model.Without(old.Replicas, state.Replicas...) {
		l.replicas[id].held, l.replicas[id].flushed = 0, 0
	}
	for _, id := range model.Without(old.Offline, state.Offline...) {
		if writer.node.id == id && before.Usable(id) && slices.Contains(state.Replicas, id) {
			w.Reached[rebuilt]++
			l.replicas[id] = holding{}
		}
	}
	if len(state.Offline) > len(old.Offline) {
		w.Reached[wentOffline]++
	}
	if len(old.Removing) > 0 && len(model.Without(old.Removing, state.Replicas...)) == len(old.Removing) {
		w.Reached[reassigned]++
	}
	switch {
	case state.Leader == kafka.NoNode:
	case state.Risk != nil && state.Risk.LeaderEpoch > old.LeaderEpoch:
		l.electedAtRisk(before, old)
	case state.Leader == old.Leader && len(state.ISR) > len(old.ISR):
		w.Reached[isrGrown]++
	case state.Leader == old.Leader:
		if len(state.ISR) < len(old.ISR) && writer.node.id == state.Leader {
			w.Reached[isrShrunk]++
		}
	case slices.Contains(old.ISR, state.Leader):
		w.Reached[electedFromISR]++
	case slices.Contains(old.ELR, state.Leader):
		w.Reached[electedFromELR]++
	case len(state.Replicas) == 1:
		// A sole replica that has crashed leads again without a recorded risk.
		l.permitLoss(state.Replicas)
	default:
		w.violate(Lost, "%s: n%d was elected from outside the ISR and the ELR, and no risk is recorded", l, state.Leader)
	}
	l.checkEligible()
}

func (l *ledger) electedAtRisk(before *model.Image, old *model.Partition) {
	candidates := l.state.Replicas
	switch l.state.Risk.Reason {
	case model.RiskCrashed:
		l.w.Reached[electedByReports]++
	case model.RiskWiped:
		l.w.Reached[electedAfterWipe]++
	case model.RiskUnclean:
		l.w.Reached[electedUnclean]++
		if !l.settings.UncleanLeaderElection && !l.w.auditor.uncleanAsked[l.id] {
			l.w.violate(Lost, "%s: an unclean election was held that nobody allowed", l)
		}
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(id kafka.NodeID) bool {
			_, reported := old.Report(before.Broker(id))
			return !reported || !before.Usable(id)
		})
	}
	l.permitLoss(candidates)
}

// permitLoss begins an era that keeps what is archived, and whatever the promises say that a candidate still has.
func (l *ledger) permitLoss(candidates []kafka.NodeID) {
	old := l.present()
	var kept kafka.Offset
	for _, id := range candidates {
		kept = max(kept, l.replicas[id].held)
	}
	// After an unclean election a deposed leader may go on committing, so that always parts two histories.
	if unclean := l.state.Risk != nil && l.state.Risk.LeaderEpoch == l.state.LeaderEpoch && l.state.Risk.Reason == model.RiskUnclean; !unclean && kept >= old.committed {
		return
	}
	kept = max(kept, l.pointer.End)
	if kept < old.committed {
		l.w.Reached[permittedLoss]++
		l.w.say("check", "%s: the faults allow this election to lose [%d, %d)", l, kept, old.committed)
	}
	e := &era{ledger: l, first: l.state.LeaderEpoch, committed: kept, committedBy: l.state.LeaderEpoch, start: old.start}
	e.facts = slices.Clone(old.facts[:min(int(kept), len(old.facts))])
	// A log may forget the producers of what it no longer has, and then takes their repeats as new.
	clear(e.facts[:min(int(max(l.pointer.Start, l.state.DeleteBefore, old.start)), len(e.facts))])
	l.eras = append(l.eras, e)
	for id := range l.replicas {
		h := &l.replicas[id]
		h.held, h.flushed = min(h.held, kept), min(h.flushed, kept)
	}
}
