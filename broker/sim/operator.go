package sim

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"strconv"
	"time"

	"varve/broker/commitlog"
	"varve/metadata/controller"
	"varve/metadata/model"
	"varve/wire/kafka"
)

// administer has a node make an operator's change. It may be refused or lost, as any request may.
func (w *world) administer(n *node, build func(*model.Image) (model.Txn, error)) {
	if p := n.process; p.open() {
		p.spawn(func() {
			if err := p.update(build); err != nil {
				p.say("cannot do as the operator asks: %v", err)
			}
		})
	}
}

// createTopics makes the topics that are missing: at the start, and again after a deletion.
func (w *world) createTopics() {
	for _, spec := range w.scenario.topics {
		if w.store.image().Topic(spec.name) != nil {
			continue
		}
		topic := model.Topic{Name: spec.name, Config: spec.config}
		binary.BigEndian.PutUint64(topic.ID[1:], w.random.Uint64())
		w.administer(oneOf(w, w.nodes...), func(image *model.Image) (model.Txn, error) {
			assignment, err := controller.Place(image, topic.ID, spec.partitions, spec.replicas)
			if err != nil {
				return model.Txn{}, err
			}
			return model.CreateTopic(image, topic, assignment, w.auditor.policy(image, &topic).MinISR)
		})
	}
}

// changeTopic changes the topic of a ledger, if the node still knows that.
func (w *world) changeTopic(n *node, l *ledger, change func(*model.Topic) (model.Txn, error)) {
	w.administer(n, func(image *model.Image) (model.Txn, error) {
		if topic := image.TopicByID(l.id.Topic); topic != nil {
			return change(topic)
		}
		return model.Txn{}, errUnknownPartition
	})
}

func (w *world) deleteTopic(n *node, _ time.Duration) {
	if l := w.anyPartition(); l != nil && w.chance(50) {
		w.say("admin", "deletes the topic %s", l.state.Topic)
		w.changeTopic(n, l, func(topic *model.Topic) (model.Txn, error) { return model.DeleteTopic(topic, w.clock()), nil })
	}
}

func (w *world) changeMinISR(n *node, _ time.Duration) {
	if l := w.anyPartition(); l != nil {
		minISR := strconv.Itoa(oneOf(w, 1, 2, 2, 3))
		w.say("admin", "sets min.insync.replicas of %s to %s", l.state.Topic, minISR)
		w.changeTopic(n, l, func(topic *model.Topic) (model.Txn, error) {
			config := maps.Clone(topic.Config)
			config["min.insync.replicas"] = minISR
			return model.SetTopicConfig(topic, config)
		})
	}
}

func (w *world) reassign(n *node, _ time.Duration) {
	l := w.anyPartition()
	if l == nil {
		return
	}
	var target []kafka.NodeID
	if l.state.Reassigning() && w.chance(50) {
		w.say("admin", "cancels the move of %s", l)
	} else {
		target = w.scenario.nodeIDs()
		w.random.Shuffle(len(target), func(i, j int) { target[i], target[j] = target[j], target[i] })
		target = target[:min(max(len(l.state.Target())+oneOf(w, -1, 0, 0, 0, 1), 1), len(target))]
		w.say("admin", "moves %s to %v", l, target)
	}
	w.administer(n, func(image *model.Image) (model.Txn, error) { return model.Reassign(image, l.id, target) })
}

func (w *world) deleteRecords(n *node, _ time.Duration) {
	l, p := w.anyPartition(), n.process
	if l == nil || !p.open() {
		return
	}
	before := oneOf(w, kafka.NoOffset, kafka.Offset(w.random.Int64N(int64(l.present().committed)+1)))
	w.say("admin", "asks %s to delete the records of %s before offset %d", n.name, l, before)
	p.spawn(func() {
		if partition, err := p.replica(l.id); err == nil {
			_, _ = partition.DeleteRecords(context.Background(), before) // the store shows whether it happened
		}
	})
}

func (w *world) electLeader(n *node, _ time.Duration) {
	switch l := w.anyPartition(); {
	case l == nil:
	case l.state.Leader == kafka.NoNode && w.scenario.reckless:
		w.electUnclean(n, l)
	default:
		w.say("admin", "asks for the preferred leader of %s", l)
		w.elect(n, l, controller.ElectPreferred)
	}
}

func (w *world) electUnclean(n *node, l *ledger) {
	w.say("admin", "asks for an unclean election in %s", l)
	w.auditor.uncleanAsked[l.id] = true
	w.elect(n, l, func(image *model.Image, p *model.Partition) (model.Txn, error) {
		return controller.ElectUnclean(image, p, w.clock())
	})
}

func (w *world) elect(n *node, l *ledger, election func(*model.Image, *model.Partition) (model.Txn, error)) {
	w.administer(n, func(image *model.Image) (model.Txn, error) {
		if state := image.Partition(l.id); state != nil {
			return election(image, state)
		}
		return model.Txn{}, errUnknownPartition
	})
}

// repair does what the manual asks of an operator, and only for disks that failed or were damaged: it restarts a
// node whose disk failed, and ends the wait for a damaged log that nothing can rebuild.
func (w *world) repair() {
	for _, l := range w.partitions() {
		var damaged []*node
		for _, id := range l.state.Offline {
			switch n := w.node(id); {
			case n.status(l.id).Failure == nil:
			case isDamage(n.status(l.id).Failure):
				damaged = append(damaged, n)
			case !n.process.stopping:
				w.say("admin", "restarts %s, whose disk has failed", n.name)
				n.process.stop(0)
			}
		}
		switch {
		case l.state.Leader != kafka.NoNode || len(damaged) == 0:
		case len(damaged) == len(l.state.Replicas):
			w.say("admin", "replaces the disk of %s, because every log of %s is damaged", damaged[0].name, l)
			w.replaceDisk(damaged[0], 0)
		case len(l.state.Reports)+len(damaged) >= len(l.state.Replicas):
			w.electUnclean(damaged[0], l)
		}
	}
}

func isDamage(failure error) bool {
	_, damage := errors.AsType[*commitlog.DamageError](failure)
	return damage
}
