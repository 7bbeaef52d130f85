package sim

import (
	"slices"

	"varve/broker/replica"
	"varve/metadata/controller"
	"varve/metadata/model"
	"varve/wire/kafka"
)

// auditor sees every step of every node, of the store and of the bucket, and keeps the ledgers.
type auditor struct {
	w       *world
	ledgers map[kafka.PartitionID]*ledger
	// all lists the ledgers, oldest first.
	all          []*ledger
	uncleanAsked map[kafka.PartitionID]bool
	// policies holds each topic's by the revision of its settings, which are slow to work out.
	policies map[int64]controller.Policy
	// reading says that the disk calls are the auditor's own, which no fault may hit.
	reading bool
	bucketAudit
}

func newAuditor(w *world) *auditor {
	objects := newBucketAudit()
	if w.predecessor != nil {
		objects = w.predecessor.auditor.bucketAudit
	}
	return &auditor{w: w, ledgers: map[kafka.PartitionID]*ledger{}, uncleanAsked: map[kafka.PartitionID]bool{},
		policies: map[int64]controller.Policy{}, bucketAudit: objects}
}

func (a *auditor) policy(_ *model.Image, topic *model.Topic) controller.Policy {
	policy, known := a.policies[topic.Revision]
	if !known || topic.Revision == 0 {
		t := a.w.scenario.settings.Topic(topic.Name, topic.Config, a.w.scenario.nodes)
		policy = controller.Policy{MinISR: t.MinInsyncReplicas, Unclean: t.UncleanLeaderElection}
		a.policies[topic.Revision] = policy
	}
	return policy
}

// committed takes in one revision of the store.
func (a *auditor) committed(writer *process, before, image *model.Image, change model.Change) {
	w := a.w
	for _, n := range w.nodes {
		switch broker := image.Broker(n.id); {
		case broker != before.Broker(n.id):
			w.say("meta", "%s is %s at broker epoch %d", n.name, broker.State, broker.Epoch)
		case image.Live(n.id) == nil && before.Live(n.id) != nil:
			w.say("meta", "%s is taken for dead", n.name)
		case image.Live(n.id) != before.Live(n.id):
			w.say("meta", "%s is live again", n.name)
		}
	}
	if cluster := before.Cluster(); cluster != nil && cluster.Restoring != "" && image.Cluster().Restoring == "" {
		w.checkRestored(image)
	}
	for _, id := range change.Partitions {
		switch l, state := a.ledgers[id], image.Partition(id); {
		case state == nil:
			l.deleted = true
			w.say("meta", "%s is deleted", l)
		case l == nil:
			topic := image.TopicByID(id.Topic)
			l = newLedger(w, state, w.scenario.settings.Topic(topic.Name, topic.Config, w.scenario.nodes))
			a.ledgers[id], a.all = l, append(a.all, l)
			w.say("meta", "%s is created as %s with %v: %s", l, id, topic.Config, shownPartition{state})
			if state.Cut != nil {
				l.inherit(image.Archive(id))
			}
		case state != l.state:
			l.changed(writer, before, state)
		default:
			l.archiveMoved(writer, image.Archive(id).Pointer)
		}
	}
}

// refused takes in a transaction whose compares failed.
func (a *auditor) refused(writer *process, txn model.Txn) {
	if !writes(txn, archiveKeys) {
		return
	}
	for _, l := range a.all {
		if !l.deleted && l.state.Leader != writer.node.id && l.archiveKey() == txn.Puts[0].Key {
			a.w.Reached[fencedCommit]++
			a.w.say("meta", "%s: refuses the archive commit of %s, which no longer leads", l, writer.node.name)
		}
	}
}

// probe watches one replica.
type probe struct {
	partition *replica.Partition
	changed   bool
	// epoch is the last that the replica was seen to lead, and next how far it has been read under that.
	epoch kafka.LeaderEpoch
	next  kafka.Offset
}

// Changed implements [replica.Watcher].
func (pr *probe) Changed() chan<- struct{} {
	pr.changed = true
	return nil
}

// inspect follows a step of a process.
func (a *auditor) inspect(p *process) {
	for _, partition := range p.set.Partitions() {
		i := slices.IndexFunc(p.probes, func(pr *probe) bool { return pr.partition == partition })
		if i < 0 {
			i, p.probes = len(p.probes), append(p.probes, &probe{partition: partition, changed: true, epoch: kafka.NoEpoch})
			partition.Watch(p.probes[i], false)
		}
		if pr := p.probes[i]; pr.changed {
			pr.changed = false
			if _, leads := partition.Position(p.node.id); leads {
				a.inspectLeader(p, pr)
			}
		}
	}
}

// inspectLeader reads at once whatever a leader has committed, as the quickest of consumers could.
func (a *auditor) inspectLeader(p *process, pr *probe) {
	s, l := pr.partition.Status(), a.ledgers[pr.partition.ID()]
	if !s.Leading {
		return
	}
	epoch := s.State.LeaderEpoch
	e := l.eraOf(epoch)
	if pr.epoch != epoch {
		pr.epoch, pr.next = epoch, e.committed-recheckedRecords
		p.say("%s: leads epoch %d with [%d, %d) on disk, committed up to %d", l, epoch, s.LocalStart, s.End, s.HighWatermark)
		if epoch >= e.committedBy && s.End < e.committed {
			a.w.violate(Lost, "%s: %s leads epoch %d with a log that ends at %d, but the high watermark had reached %d",
				l, p.node.name, epoch, s.End, e.committed)
		}
	}
	l.commit(epoch, s.HighWatermark)
	e.checkStart(p.node.name, s.Start)
	if len(l.eras) == 1 && s.LocalStart > max(e.start, l.recordedEnd) && !e.expired(s.LocalStart) {
		a.w.violate(Archive, "%s: %s has dropped its copy up to offset %d, but the bucket has a record only up to %d",
			l, p.node.name, s.LocalStart, l.recordedEnd)
	}
	a.reading = true
	from := max(pr.next, s.Start, s.LocalStart, l.pointer.CleanedTo)
	pr.next, _ = l.consumeUntil(p, pr.partition, from, s.HighWatermark, new([]kafka.Offset)) // consume judges errors
	a.reading = false
}

func (l *ledger) consumeUntil(server *process, partition *replica.Partition, from, until kafka.Offset, shown *[]kafka.Offset) (kafka.Offset, error) {
	for from < until && l.w.Violation == nil {
		next, err := l.consume(server, partition, from, shown)
		if err != nil {
			return next, err
		}
		if next == from {
			l.w.violate(Lost, "%s: %s serves nothing at offset %d, below its high watermark of %d", l, server.node.name, from, until)
		}
		from = next
	}
	return from, nil
}
