//go:build outside

package differential

import (
	"fmt"
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

// The last versions of the old flow, in which a client adds partitions itself.
const (
	lastOldProduce = 11
	lastOldCommit  = 4
	lastOldEnd     = 4
)

type producer struct {
	*client
	transactionalID *string
	id              int64
	epoch           int16
	// sequences holds the next sequence number of each partition. Scripts write to one topic.
	sequences map[int32]int32
}

func (c *client) initProducer(when string, transactionalID *string) *producer {
	p := &producer{client: c, transactionalID: transactionalID, id: -1, epoch: -1}
	p.initialise(when, 5*patientMillis)
	return p
}

func (p *producer) initialise(when string, timeoutMillis int32) {
	r := p.ask(when, &kmsg.InitProducerIDRequest{
		TransactionalID: p.transactionalID, TransactionTimeoutMillis: timeoutMillis, ProducerID: p.id, ProducerEpoch: p.epoch,
	}).(*kmsg.InitProducerIDResponse)
	if r.ErrorCode == 0 {
		p.id, p.epoch, p.sequences = r.ProducerID, r.ProducerEpoch, map[int32]int32{}
	}
}

// but returns a copy of the producer after a change.
func (p *producer) but(change func(*producer)) *producer {
	other := *p
	other.sequences = map[int32]int32{}
	maps.Copy(other.sequences, p.sequences)
	return with(&other, change)
}

func (p *producer) copy() *producer { return p.but(func(*producer) {}) }

// write uses up sequence numbers, so a write that is meant to fail is made by a copy of the producer.
func (p *producer) write(t topic, index int32, texts ...string) *kmsg.ProduceRequest {
	b := p.records(700, texts...)
	b.SetTransaction(p.id, p.epoch, p.sequences[index])
	p.sequences[index] += int32(len(texts))
	return with(t.produce(index, b), func(r *kmsg.ProduceRequest) { r.TransactionID = p.transactionalID })
}

func (p *producer) adding(t topic, indexes ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{TransactionalID: *p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: t.name, Partitions: indexes}}}
}

func (p *producer) addingGroup(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: *p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group}
}

func (p *producer) committing(m *member, t topic, index int32, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: *p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch,
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: index, Offset: offset, LeaderEpoch: 3, Metadata: new("note")},
		}}},
	}
}

func (p *producer) describing() *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{*p.transactionalID}}
}

func (p *producer) described() kmsg.DescribeTransactionsResponseTransactionState {
	return p.peek(p.describing()).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
}

// end returns once the markers are written.
func (p *producer) end(when string, commit bool) {
	if commit && p.versions[kmsg.EndTxn] > lastOldEnd {
		if now := p.described(); now.State == "CompleteAbort" && now.ProducerID == p.id && now.ProducerEpoch == p.epoch+1 {
			when = "a commit of version 2 follows the abort or timeout that ended its epoch: " + when
		}
	}
	r := p.ask(when, &kmsg.EndTxnRequest{TransactionalID: *p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}).(*kmsg.EndTxnResponse)
	if r.ErrorCode == 0 && r.Version > lastOldEnd {
		p.id, p.epoch, p.sequences = r.ProducerID, r.ProducerEpoch, map[int32]int32{}
	}
	p.await("the markers", func() bool { return !strings.HasPrefix(p.described().State, "Prepare") })
}

// observe compares all that can be seen of a transaction and of the first two partitions of a topic.
func (p *producer) observe(when string, t topic) {
	p.ask(when, p.describing())
	p.ask(when, t.describeProducers(0, 1))
	p.ask(when, fetchCommitted(t.from(0, 0), t.from(1, 0)))
	p.ask(when, t.listCommitted(0, fixture.Latest))
	p.ask(when, t.listCommitted(0, p.past+700))
}

// tryEverything is for a producer that the coordinator should refuse.
func (p *producer) tryEverything(when string, t topic) {
	p.ask(when, p.adding(t, 0))
	p.ask(when, p.addingGroup(p.name("g")))
	p.ask(when, p.copy().write(t, 1, "refused"))
	p.ask(when, p.committing(p.member("g"), t, 0, 1))
	p.copy().end(when+": commit", true)
	p.copy().end(when+": abort", false)
}

func (c *client) useOldFlow() {
	for key, last := range map[kmsg.Key]int16{kmsg.Produce: lastOldProduce, kmsg.TxnOffsetCommit: lastOldCommit, kmsg.EndTxn: lastOldEnd} {
		c.versions[key] = min(c.versions[key], last)
	}
}

// useFlowOf makes the flow that of one request's version.
func (c *client) useFlowOf(key kmsg.Key, lastOld int16) (old bool) {
	if old = c.versions[key] <= lastOld; old {
		c.useOldFlow()
	}
	return old
}

func oldTransactions(c *client) {
	c.useOldFlow()
	t := c.createTopic("t", 2)
	p := c.initProducer("a transactional id is new", new(c.name("txn")))
	p.observe("no transaction has begun", t)
	p.end("no transaction has begun: commit", true)
	p.end("no transaction has begun: abort", false)
	c.ask("one partition is missing", p.adding(t, 0, 2))
	c.ask("the topic is missing", p.adding(c.missingTopic(), 0))
	c.ask("a partition is added", p.adding(t, 0))
	c.ask("partitions are added again", p.adding(t, 0, 1))
	c.ask("a transaction writes", p.write(t, 0, "a", "b"))
	c.ask("another producer writes in between", t.produce(0, c.records(800, "plain")))
	c.ask("a group is added", p.addingGroup(c.name("g")))
	p.observe("a transaction is open", t)
	c.ask("uncommitted records are read", fetch(t.from(0, 0)))
	c.ask("a read starts beyond the last stable offset", fetchCommitted(t.from(0, 2)))
	p.end("a transaction commits", true)
	p.end("a commit is repeated", true)
	p.end("an abort follows a commit", false)
	p.observe("a transaction has committed", t)

	c.ask("the next transaction begins", p.adding(t, 0))
	c.ask("the next transaction writes", p.write(t, 0, "c"))
	p.end("a transaction aborts", false)
	p.end("an abort is repeated", false)
	p.end("a commit follows an abort", true)
	p.observe("a transaction has aborted", t)
	c.ask("a read starts after the aborted records", fetchCommitted(t.from(0, 5)))
	c.ask("a read ends before the aborted records", fetchCommitted(t.from(0, 0, func(p *fetchPartition) { p.PartitionMaxBytes = 1 })))
	c.ask("no partition is added", p.adding(t))
	c.ask("no partition has been added", p.describing())
}

func newTransactions(c *client) {
	t := c.createTopic("t", 2)
	p := c.initProducer("a transactional id is new", new(c.name("txn")))
	p.end("no transaction has begun: commit", true)
	before := p.copy()
	p.end("no transaction has begun: abort", false)
	c.ask("nothing has been aborted", p.describing())
	before.copy().end("an empty abort is repeated", false)
	before.copy().end("a commit follows an empty abort", true)
	for _, commit := range []bool{true, false} {
		when := fmt.Sprintf("commit is %t and ", commit)
		c.ask(when+"a first write skips a sequence", p.but(func(p *producer) { p.sequences[0] = 1 }).write(t, 0, "refused"))
		c.ask(when+"a transaction writes", p.write(t, 0, "a", "b"))
		c.ask(when+"it writes to another partition", p.write(t, 1, "c"))
		p.observe(when+"a transaction is open", t)
		before = p.copy()
		p.end(when+"it ends", commit)
		p.observe(when+"it has ended", t)
		before.copy().end(when+"the end is repeated", commit)
		before.copy().end(when+"the end is contradicted", !commit)
		c.ask(when+"a write comes late", before.copy().write(t, 0, "late"))
		p.copy().end(when+"nothing is committed at the new epoch", true)
		c.ask(when+"the next transaction writes", p.write(t, 0, "d"))
		before.copy().end(when+"the end is delayed into the next transaction", commit)
		p.end(when+"the next transaction ends", commit)
		p.end(when+"nothing is aborted at the new epoch", false)
		p.observe(when+"nothing has been aborted", t)
	}
	before = p.copy()
	p.initialise("the producer raises its own epoch", patientMillis)
	before.initialise("it repeats that", patientMillis)
	p.observe("the epoch has been raised", t)
}

func fencing(c *client) {
	old := c.useFlowOf(kmsg.EndTxn, lastOldEnd)
	t := c.createTopic("t", 2)
	id := new(c.name("txn"))
	c.initProducer("the transactional id is empty", new(""))
	for _, timeout := range []int32{0, -1, 900001} {
		(&producer{client: c, transactionalID: id, id: -1, epoch: -1}).initialise(fmt.Sprint("the timeout is ", timeout), timeout)
	}
	first := c.initProducer("a transactional id is new", id)
	first.but(func(p *producer) { p.transactionalID = new(c.name("missing")) }).tryEverything("the transactional id is unknown", t)
	first.but(func(p *producer) { p.transactionalID = new("") }).tryEverything("the transactional id is empty", t)
	first.but(func(p *producer) { p.id += 1 << 40 }).tryEverything("the producer id is wrong", t)
	first.but(func(p *producer) { p.epoch += 5 }).tryEverything("the epoch is ahead", t)
	c.ask("ids are missing and empty", &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{c.name("missing"), ""}})
	c.ask("a thing is named twice", &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{*id, *id}})

	if old {
		c.ask("a partition is added", first.adding(t, 0))
	}
	c.ask("a transaction writes", first.write(t, 0, "doomed"))
	second := c.initProducer("a new producer finds a transaction open", id)
	second.observe("a transaction has been aborted by a new producer", t)
	first.tryEverything("the producer is fenced", t)
	c.ask("a fenced producer writes where it wrote before", first.copy().write(t, 0, "refused"))
	if c.versions[kmsg.InitProducerID] < 3 {
		return
	}
	first.copy().initialise("a fenced producer tries to raise its epoch", patientMillis)
	second.but(func(p *producer) { p.id += 1 << 40 }).initialise("the producer id is wrong", patientMillis)
	before := second.copy()
	second.initialise("a producer raises its own epoch", patientMillis)
	before.initialise("it repeats that", patientMillis)
	c.ask("a partition is added", second.adding(t, 0))
	c.ask("the successor writes", second.write(t, 0, "doomed too"))
	second.initialise("a producer raises its own epoch in a transaction", patientMillis)
	second.observe("a producer has raised its own epoch in a transaction", t)
	second.but(func(p *producer) { p.transactionalID = new(c.name("forgotten")) }).initialise("a producer's transactional id is unknown", patientMillis)

	third := c.initProducer("a third producer starts", id)
	c.ask("a partition is added", third.adding(t, 0))
	first.copy().initialise("a fenced producer tries to raise its epoch in its successor's transaction", patientMillis)
	c.ask("a fenced producer has tried to raise its epoch in its successor's transaction", third.describing())
}

func transactionalWrites(c *client) {
	old := c.useFlowOf(kmsg.Produce, lastOldProduce)
	t := c.createTopic("t", 2)
	p := c.initProducer("a producer starts", new(c.name("txn")))
	if old {
		c.ask("no transaction has begun", p.copy().write(t, 0, "refused"))
		c.ask("a partition is added", p.adding(t, 0))
		c.ask("the partition was not added", p.copy().write(t, 1, "refused"))
	}
	repeat := p.copy()
	c.ask("a transaction writes", p.write(t, 0, "a"))
	c.ask("a batch is repeated: in a transaction", repeat.copy().write(t, 0, "a"))
	c.ask("a sequence is skipped", p.but(func(p *producer) { p.sequences[0]++ }).write(t, 0, "refused"))
	c.ask("the topic is missing", p.copy().write(c.missingTopic(), 0, "refused"))
	c.ask("the transactional id is left out", p.but(func(p *producer) { p.transactionalID = nil }).write(t, 0, "refused"))
	c.ask("a write is not part of the open transaction", with(t.produce(0, nil), func(r *kmsg.ProduceRequest) {
		b := c.records(0, "refused")
		b.SetProducer(p.id, p.epoch, 1)
		r.Topics[0].Partitions[0].Records = b
	}))
	c.ask("a plain batch comes with a transactional id", with(t.produce(1, c.records(0, "plain")), func(r *kmsg.ProduceRequest) { r.TransactionID = p.transactionalID }))
	late := p.copy()
	p.end("the transaction commits", true)
	c.ask("a write comes after the commit", late.write(t, 0, "refused"))
	c.ask("a batch is repeated: after the commit", repeat.write(t, 0, "a"))
	p.observe("writes have been refused", t)
}

func lateWrites(c *client) {
	c.useOldFlow()
	t, p := c.createTopic("t", 1), c.initProducer("a producer starts", new(c.name("txn")))
	late := p.copy()
	c.ask("a transaction begins", p.adding(t, 0))
	c.ask("a transaction writes", p.write(t, 0, "a", "b"))
	p.end("it commits", true)
	c.ask("the next begins", p.adding(t, 0))
	c.ask("a write is late", late.write(t, 0, "a"))
	c.ask("a transaction's first write follows a late one", p.write(t, 0, "c"))
	p.end("it aborts", false)
}

func transactionalOffsets(c *client) {
	old := c.useFlowOf(kmsg.TxnOffsetCommit, lastOldCommit)
	t := c.createTopic("t", 2)
	p, m := c.initProducer("a producer starts", new(c.name("txn"))), c.member("g", t.name)
	outsider := *m
	begin := func() {
		if old {
			c.ask("a group is added", p.addingGroup(m.group))
		}
	}
	read := func(when string) {
		c.ask(when, fetchOffsets(m.group, t, 0, 1))
		c.ask(when+": all", fetchOffsets(m.group, t))
		c.ask(when+": stable", with(fetchOffsets(m.group, t, 0, 1), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true }))
		c.ask(when+": all stable", with(fetchOffsets(m.group, t), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true }))
	}
	if old {
		c.ask("the group was not added", p.committing(m, t, 0, 1))
	}
	begin()
	c.ask("the topic is missing", p.committing(m, c.missingTopic(), 0, 1))
	c.ask("the partition is missing", p.committing(m, t, 2, 1))
	c.ask("the group is missing and a generation is named", p.committing(m.but(func(m *member) { m.id, m.generation = "stranger", 1 }), t, 0, 1))
	c.ask("the metadata is too long", with(p.committing(m, t, 0, 1), func(r *kmsg.TxnOffsetCommitRequest) {
		r.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4097))
	}))
	c.ask("an offset is committed in a transaction", p.committing(m, t, 0, 5))
	c.ask("an offset is pending", p.describing())
	read("an offset is pending")
	p.end("the transaction commits", true)
	read("an offset has been committed")

	begin()
	c.ask("offsets are committed in a transaction", p.committing(m, t, 0, 6))
	c.ask("offsets are committed in a transaction", p.committing(m, t, 1, 6))
	read("an offset is pending over another")
	p.end("the transaction aborts", false)
	read("offsets have been aborted")

	begin()
	c.ask("an offset is committed in a transaction", p.committing(m, t, 0, 7))
	c.ask("a plain commit overtakes a transaction", m.committing(t, 0, 8))
	c.ask("an offset is committed in a transaction", p.committing(m, t, 1, 7))
	read("a pending offset has been overtaken")
	c.ask("a pending offset is deleted", deleteOffsets(m.group, t, 1))
	p.end("the overtaken transaction commits", true)
	read("a transaction has been overtaken")

	m.join("a member joins", "range")
	begin()
	c.ask("an assignment is awaited", p.committing(m, t, 0, 9))
	c.ask("the leader assigns", m.syncing(m))
	c.ask("a member commits", p.committing(m, t, 0, 10))
	c.ask("an outsider commits to a group with members", p.committing(&outsider, t, 1, 11))
	c.ask("the generation is wrong", p.committing(m.but(func(m *member) { m.generation++ }), t, 0, 12))
	c.ask("the member is unknown", p.committing(m.but(func(m *member) { m.id = "stranger" }), t, 0, 13))
	c.ask("the member leaves", m.leaving())
	c.ask("a group with pending offsets is deleted", &kmsg.DeleteGroupsRequest{Groups: []string{m.group}})
	p.end("the transaction commits after its group was deleted", true)
	read("the group was deleted under a transaction")
}

func transactionTimeouts(c *client) {
	c.useFlowOf(kmsg.EndTxn, lastOldEnd)
	t := c.createTopic("t", 2)
	p := &producer{client: c, transactionalID: new(c.name("txn")), id: -1, epoch: -1}
	p.initialise("the timeout is short", 1)
	c.ask("a partition is added", p.adding(t, 0))
	c.await("the timeout", func() bool { return p.described().State == "CompleteAbort" })
	p.observe("a transaction has timed out", t)
	p.tryEverything("the transaction has timed out", t)
	p.initialise("the producer goes on after a timeout", patientMillis)
	c.ask("the producer has gone on after a timeout", p.describing())
}

func listingTransactions(c *client) {
	t := c.createTopic("t", 1)
	idle, open, done := c.initProducer("one starts", new(c.name("idle"))), c.initProducer("one starts", new(c.name("open"))), c.initProducer("one starts", new(c.name("done")))
	c.ask("one writes", open.write(t, 0, "a"))
	c.ask("one writes", done.write(t, 0, "b"))
	done.end("one commits", true)
	list := func(when string, change func(*kmsg.ListTransactionsRequest)) {
		c.list(when, with(kmsg.NewPtrListTransactionsRequest(), change))
	}
	for _, states := range [][]string{nil, {"Ongoing"}, {"Empty", "CompleteCommit"}, {"ongoing"}, {"nonsense", "Ongoing"}, {"Dead", "PrepareEpochFence"}} {
		list(fmt.Sprint("the states are ", states), func(r *kmsg.ListTransactionsRequest) { r.StateFilters = states })
	}
	list("producers are named", func(r *kmsg.ListTransactionsRequest) { r.ProducerIDFilters = []int64{idle.id, done.id, -1} })
	list("only long transactions are wanted", func(r *kmsg.ListTransactionsRequest) { r.DurationFilterMillis = 3_600_000 })
	for _, pattern := range []string{"", ".*(open|idle)", "open", "("} {
		list("the pattern is "+pattern, func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = &pattern })
	}
}

// abortingByHand sends what kafka-transactions.sh does.
func abortingByHand(c *client) {
	t := c.createTopic("t", 2)
	p := c.initProducer("a producer starts", new(c.name("txn")))
	p.end("it moves to its next epoch", false)
	c.ask("a transaction writes", p.write(t, 0, "a"))
	mark := func(when string, p *producer, t topic, index int32, commit bool) {
		c.ask(when, &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: p.id, ProducerEpoch: p.epoch, Committed: commit, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: t.name, Partitions: []int32{index}}},
		}}})
	}
	mark("the topic is missing", p, c.missingTopic(), 0, false)
	mark("the partition is missing", p, t, 2, false)
	mark("the epoch is old", p.but(func(p *producer) { p.epoch-- }), t, 0, false)
	mark("a transaction is aborted by hand", p, t, 0, false)
	p.observe("a transaction has been aborted by hand", t)
	mark("no transaction is open in the partition", p, t, 0, false)
	c.ask("a transaction writes", p.write(t, 1, "b"))
	mark("the marker is a commit", p, t, 1, true)
}
