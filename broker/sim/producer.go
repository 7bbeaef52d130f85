package sim

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/replica"
	"varve/metadata/settings"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// client is what producers and consumers share: one partition, known by name, and a guess at who leads it.
type client struct {
	w     *world
	topic string
	index int32
	// id changes when the topic is made again. It is zero until the client has heard of the topic.
	id       kafka.PartitionID
	leader   kafka.NodeID
	replicas []kafka.NodeID
}

func (w *world) startClients() {
	for _, topic := range w.scenario.topics {
		for index := range int32(topic.partitions) {
			c := client{w: w, topic: topic.name, index: index, leader: kafka.NoNode}
			for _, all := range []bool{true, w.chance(40)} {
				w.producers++
				p := &producer{client: c, last: value{producer: w.producers}, all: all, pace: oneOf(w, 400*time.Millisecond, time.Second)}
				w.clients = append(w.clients, &p.client)
				w.after(0, p.produce)
			}
			reader := &consumer{client: c}
			w.clients = append(w.clients, &reader.client)
			w.after(0, reader.poll)
		}
	}
}

// refresh asks some node for metadata, which may be stale. It reports whether the topic turned out to be a new one.
func (c *client) refresh() (replaced bool) {
	p := oneOf(c.w, c.w.nodes...).process
	if !p.open() || p.image.Topic(c.topic) == nil {
		return false
	}
	state := p.image.Partition(kafka.PartitionID{Topic: p.image.Topic(c.topic).ID, Index: c.index})
	replaced = state.ID() != c.id
	c.id, c.leader, c.replicas = state.ID(), state.Leader, state.Replicas
	return replaced
}

// request has serve run on a node, and returns false if that is known to be down.
func (c *client) request(id kafka.NodeID, serve func(*process)) bool {
	if id == kafka.NoNode {
		return false
	}
	server := c.w.node(id).process
	if !server.open() {
		return false
	}
	c.w.send(clientAddress, server.address(), server, func() { serve(server) })
	return true
}

// producer is idempotent, and repeats a batch until it is acknowledged or its sequence is refused.
type producer struct {
	client
	all      bool
	pace     time.Duration
	last     value
	epoch    int16
	sequence int32
	// window runs from the oldest batch that is not acknowledged.
	window []*outgoing
}

type outgoing struct {
	id     kafka.PartitionID
	batch  batch.Batch
	values []value
	// attempt counts the tries that have ended, so that each is followed by only one more.
	attempt int
	done    bool
}

func (p *producer) produce() {
	w := p.w
	if w.quiet {
		return
	}
	w.after(w.between(0, p.pace), p.produce)
	if w.muted || p.id == (kafka.PartitionID{}) && !p.refresh() {
		return
	}
	for range min(oneOf(w, 1, 1, 1, maxInFlight), maxInFlight-len(p.window)) {
		o := p.build()
		p.window = append(p.window, o)
		p.send(o)
	}
}

func (p *producer) build() *outgoing {
	w := p.w
	o := &outgoing{id: p.id}
	records := make([]batch.Record, oneOf(w, 1, 1, 2, 3))
	for i := range records {
		p.last.serial++
		data := make([]byte, valueSize+w.random.IntN(60))
		binary.BigEndian.PutUint32(data, uint32(p.last.producer))
		binary.BigEndian.PutUint32(data[4:], uint32(p.last.serial))
		if p.last.isTombstone() {
			data, w.tombstones[sending{kafka.Producer{ID: int64(p.last.producer), Epoch: p.epoch}, p.sequence + int32(i)}] = nil, p.last
		}
		records[i], o.values = batch.Record{Timestamp: w.clock().UnixMilli(), Key: []byte{p.last.key()}, Value: data}, append(o.values, p.last)
	}
	o.batch = batch.Build(records...)
	o.batch.SetProducer(int64(p.last.producer), p.epoch, p.sequence)
	p.sequence += int32(len(records))
	return o
}

func (p *producer) send(o *outgoing) {
	if o.done || p.w.quiet {
		return
	}
	attempt := o.attempt
	outcome := func(err error) { p.answered(o, attempt, err) }
	if p.request(p.leader, func(server *process) { server.append(o, p.all, outcome) }) {
		p.w.after(requestTimeout, func() { outcome(errTimeout) })
	} else {
		outcome(errUnknownPartition)
	}
}

func (p *producer) answered(o *outgoing, attempt int, err error) {
	if o.done || attempt != o.attempt {
		return
	}
	o.attempt++
	switch {
	case err == nil:
		o.done = true
		for len(p.window) > 0 && p.window[0].done {
			p.window = p.window[1:]
		}
	case errors.Is(err, kerr.OutOfOrderSequenceNumber) && o == p.window[0], p.refresh():
		// What was in flight has an unknown outcome, and is never sent again.
		for _, abandoned := range p.window {
			abandoned.done = true
		}
		p.window, p.epoch, p.sequence = nil, p.epoch+1, 0
	default:
		p.w.after(p.w.between(retryInterval/2, 2*retryInterval), func() { p.send(o) })
	}
}

// write is a batch that a leader has appended and not yet answered.
type write struct {
	*outgoing
	server    *process
	partition *replica.Partition
	receipt   replica.Receipt
	epoch     kafka.LeaderEpoch
	all       bool
	outcome   func(error)
}

func (p *process) append(o *outgoing, all bool, outcome func(error)) {
	l, wr := p.w.auditor.ledgers[o.id], &write{outgoing: o, server: p, all: all, outcome: outcome}
	var err error
	if wr.partition, err = p.replica(o.id); err == nil {
		before, _ := wr.partition.Position(p.node.id)
		wr.epoch = before.LeaderEpoch
		wr.receipt, err = wr.partition.Produce(slices.Clone(o.batch), all, nil)
		if err == nil && wr.receipt.End <= before.Offset {
			p.w.Reached[deduplicated]++
		}
		if err == nil && p.w.predecessor != nil && o.batch.FirstSequence() > 0 && wr.receipt.Start == before.Offset && l.state.Cut != nil && before.Offset == l.state.Cut.End {
			p.w.Reached[producerWentOn]++
		}
	}
	// After a storage error the batch may be on the disk all the same.
	if err == nil || errors.Is(err, kerr.KafkaStorageError) {
		l.offered(o.values, len(o.batch))
	}
	if err != nil {
		wr.answer(err)
		return
	}
	p.writes = append(p.writes, wr)
}

func (wr *write) answer(err error) { wr.server.send(clientAddress, nil, func() { wr.outcome(err) }) }

func (wr *write) answerIfDecided() bool {
	var err error
	if ack := wr.receipt.Ack; ack != nil {
		var decided bool
		if decided, err = ack.Outcome(); !decided {
			return false
		}
	}
	if err == nil && wr.all {
		l := wr.server.w.auditor.ledgers[wr.id]
		state, policy := wr.partition.Status().State, l.settings.FlushBeforeAck
		flushed := policy == settings.FlushAlways || policy == settings.FlushAuto && state != nil && len(state.ISR) == 1
		l.acknowledged(wr, flushed)
	}
	wr.answer(err)
	return true
}
