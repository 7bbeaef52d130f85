//go:build outside

package differential

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/wire/batch"
)

type fetchPartition = kmsg.FetchRequestTopicPartition

func waiting(r *kmsg.FetchRequest) *kmsg.FetchRequest {
	r.MinBytes, r.MaxWaitMillis = 1, patientMillis
	return r
}

func fetching(c *client) {
	t := c.createTopic("t", 3)
	b := c.records(0, "a", "b", "c")
	for range 3 {
		c.peek(t.produce(0, b))
		c.peek(t.produce(1, b))
	}
	for _, offset := range []int64{0, 1, 3, 8, 9, 10, -1, math.MaxInt64} {
		c.ask(fmt.Sprint("the offset is ", offset), fetch(t.from(0, offset)))
	}
	c.ask("the partition is empty", fetch(t.from(2, 0)))
	c.ask("only committed records are wanted", fetchCommitted(t.from(0, 0), t.from(1, 9), t.from(2, 0)))
	c.ask("a read of committed records fails", fetchCommitted(t.from(0, 99), t.from(5, 0)))
	c.ask("partitions are missing", waiting(fetch(t.from(3, 0), t.from(-1, 0), c.missingTopic().from(0, 0), t.from(0, 6))))
	c.ask("no partition is named", fetch())
	c.ask("a partition is named twice", fetch(t.from(0, 0), t.from(0, 6)))
	c.ask("the client names its rack", with(fetch(t.from(0, 6)), func(r *kmsg.FetchRequest) { r.Rack = "somewhere" }))

	atMost := func(bytes int) func(*fetchPartition) {
		return func(p *fetchPartition) { p.PartitionMaxBytes = int32(bytes) }
	}
	inAll := func(bytes int) *kmsg.FetchRequest {
		return with(fetch(t.from(1, 0), t.from(0, 0)), func(r *kmsg.FetchRequest) { r.MaxBytes = int32(bytes) })
	}
	c.ask("a partition's limit is two batches", fetch(t.from(0, 0, atMost(2*len(b)))))
	c.ask("a partition's limit is 0", fetch(t.from(0, 0, atMost(0)), t.from(1, 0, atMost(0))))
	c.ask("a limit falls inside a batch: the first", fetch(t.from(0, 0, atMost(1)), t.from(1, 0, atMost(1))))
	c.ask("a limit falls inside a batch: the second", fetch(t.from(0, 0, atMost(len(b)+70))))
	c.ask("the reply's limit is four batches", inAll(4*len(b)))
	c.ask("the reply's limit is 1 byte", inAll(1))
	c.ask("the reply's limit is 0", inAll(0))

	for _, epoch := range []int32{0, 1, -2} {
		c.ask(fmt.Sprint("the current leader epoch is ", epoch), fetch(t.from(0, 6, func(p *fetchPartition) { p.CurrentLeaderEpoch = epoch })))
	}
	for _, offset := range []int64{6, 9, 12} {
		for _, epoch := range []int32{0, 1} {
			c.ask(fmt.Sprintf("the last fetched epoch is %d at offset %d", epoch, offset),
				fetch(t.from(0, offset, func(p *fetchPartition) { p.LastFetchedEpoch = epoch })))
		}
	}
	c.ask("a client claims to be a replica", with(fetch(t.from(0, 6)), func(r *kmsg.FetchRequest) {
		if r.ReplicaID = 7; c.versions[kmsg.Fetch] >= 15 {
			r.ReplicaState.ID = 7
		}
	}))

	c.ask("the wait runs out", with(fetch(t.from(0, 6)), func(r *kmsg.FetchRequest) { r.MinBytes, r.MaxWaitMillis = 1<<20, 20 }))
	woken := c.begin("a write ends the wait", waiting(fetch(t.from(2, 0))))
	c.peek(t.produce(2, b))
	woken()
	c.peek(t.produce(2, c.compressed(b, batch.Zstd)))
	c.ask("a batch is in zstd", fetch(t.from(2, 3)))

	c.peek(t.deleteRecords(0, 4))
	c.ask("the offset has been deleted", fetch(t.from(0, 3)))
	c.ask("the log starts inside a batch", fetch(t.from(0, 4)))

	inZstd := c.createTopic("zstd", 1, "compression.type=zstd")
	c.peek(inZstd.produce(0, b))
	c.ask("the topic is in zstd", fetch(inZstd.from(0, 0)))
}

func fetchSessions(c *client) {
	const firstWithSessions, lastByName = 7, 12
	if c.versions[kmsg.Fetch] < firstWithSessions {
		return
	}
	t := c.createTopic("t", 3)
	c.peek(t.produce(0, c.records(0, "a")))
	var id int32
	in := func(epoch int32, topics ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
		return with(fetch(topics...), func(r *kmsg.FetchRequest) { r.SessionID, r.SessionEpoch = id, epoch })
	}
	forgetting := func(r *kmsg.FetchRequest, indexes ...int32) *kmsg.FetchRequest {
		r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: t.name, TopicID: t.id, Partitions: indexes}}
		return r
	}
	open := func(when string, topics ...kmsg.FetchRequestTopic) {
		id = c.ask(when, in(0, topics...)).(*kmsg.FetchResponse).SessionID
	}

	open("a session opens", t.from(0, 0), t.from(1, 0))
	c.ask("the reader has not moved", in(1))
	c.ask("the reader has caught up", in(2, t.from(0, 1)))
	c.ask("the epoch is repeated", in(2))
	c.ask("an epoch is skipped", in(9))
	c.peek(t.produce(1, c.records(0, "b")))
	c.ask("another partition has records", in(3))
	c.ask("a partition is added and one forgotten", forgetting(in(4, t.from(2, 0)), 1))
	c.peek(t.deleteRecords(0, 1))
	c.ask("the log's start has moved", in(5))
	c.ask("a partition fails", in(6, t.from(2, 50)))
	c.ask("a partition goes on failing", in(7))
	c.ask("a partition has recovered", in(8, t.from(2, 0)))
	c.ask("a missing partition is added", in(9, t.from(8, 0)))
	c.ask("every partition is forgotten", forgetting(in(10), 0, 2, 8))
	c.ask("the session was emptied", in(11))

	open("a session opens with a missing topic", t.from(0, 1), c.missingTopic().from(0, 0))
	c.ask("the topic is still missing", in(1))
	old := id
	open("a session is replaced", t.from(0, 1))
	c.ask("the replaced session is used", with(in(2), func(r *kmsg.FetchRequest) { r.SessionID = old }))
	other := int16(lastByName)
	if c.versions[kmsg.Fetch] <= lastByName {
		other++
	}
	c.at(kmsg.Fetch, other, func() { c.ask("names and ids are mixed", in(1)) })
	c.ask("a session closes", in(-1, t.from(0, 1)))
	c.ask("the closed session is used", in(1))
	open("a session opens with no partitions")

	open("a session opens before its topic is deleted", t.from(0, 1))
	c.settled(deleteTopics(t.name))
	c.ask("the session's topic is deleted", in(1))
}

// writeTimes leaves eleven records whose times do not rise with their offsets.
func (c *client) writeTimes(t topic) {
	c.peek(t.produce(0, c.records(100, "a", "b", "c")))
	c.peek(t.produce(0, c.compressed(c.records(500, "d", "e", "f"), batch.Gzip)))
	c.peek(t.produce(0, c.records(200, "g", "h")))
	c.peek(t.produce(0, c.records(510, "i", "j")))
	c.peek(t.produce(0, c.records(300, "k")))
}

func (c *client) searchTimes(when string, t topic) {
	for _, at := range []int64{0, 100, 101, 120, 121, 205, 510, 520, 521} {
		c.ask(fmt.Sprintf("%s: past+%d", when, at), t.listOffsets(0, c.past+at))
	}
	for _, timestamp := range []int64{0, fixture.Latest, fixture.Earliest} {
		c.ask(fmt.Sprintf("%s: timestamp %d", when, timestamp), t.listOffsets(0, timestamp))
	}
}

func lookingUpOffsets(c *client) {
	t := c.createTopic("t", 2, untiered)
	c.writeTimes(t)
	c.searchTimes("times are searched", t)
	for timestamp := int64(-7); timestamp <= 0; timestamp++ {
		c.ask(fmt.Sprint("the timestamp is ", timestamp), t.listOffsets(0, timestamp))
		c.ask(fmt.Sprint("the log is empty and the timestamp is ", timestamp), t.listCommitted(1, timestamp))
	}
	c.ask("the partition is missing", t.listOffsets(2, fixture.Latest))
	c.ask("the topic is missing", c.missingTopic().listOffsets(0, fixture.Latest))
	c.ask("a partition is named twice", with(t.listOffsets(0, 0), func(r *kmsg.ListOffsetsRequest) { r.Topics = twice(r.Topics) }))
	for _, current := range []int32{-1, 0, 1} {
		c.ask(fmt.Sprint("the current epoch is ", current),
			with(t.listOffsets(0, fixture.Latest), func(r *kmsg.ListOffsetsRequest) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = current }))
		for _, epoch := range []int32{-1, 0, 1} {
			c.ask(fmt.Sprintf("epoch %d is sought in epoch %d", epoch, current), t.endOfEpoch(0, current, epoch))
		}
	}
	c.ask("the log is empty", t.endOfEpoch(1, 0, 0))
	c.ask("the partition is missing", t.endOfEpoch(2, 0, 0))
	c.ask("the topic is missing", c.missingTopic().endOfEpoch(0, 0, 0))

	for _, offset := range []int64{0, 1, 0, 12, -2} {
		c.ask(fmt.Sprint("the offset is ", offset), t.deleteRecords(0, offset))
	}
	c.searchTimes("the log starts inside a batch", t)
	c.ask("the log is empty", t.deleteRecords(1, -1))
	c.ask("the partition is missing", t.deleteRecords(2, 0))
	c.ask("the topic is missing", c.missingTopic().deleteRecords(0, 0))
	c.ask("the topic is internal", topic{name: "__consumer_offsets"}.deleteRecords(0, 0))
	c.ask("the topic is compacted", c.createTopic("compacted", 1, "cleanup.policy=compact").deleteRecords(0, 0))
	c.ask("all but one record go", t.deleteRecords(0, 10))
	if c.versions[kmsg.ListOffsets] >= 7 {
		c.ask("the record with the largest timestamp has been deleted", t.listOffsets(0, fixture.MaxTimestamp))
	}
	c.ask("every record goes", t.deleteRecords(0, -1))
	c.searchTimes("every record has gone", t)
	c.ask("every record has gone", t.endOfEpoch(0, 0, 0))
}

// readingFromTheBucket compares what Varve reads from its bucket with what Kafka reads from its disk.
func readingFromTheBucket(c *client) {
	t := c.createTopic("t", 1)
	c.writeTimes(t)
	aborter, committer := c.initProducer("a producer starts", new(c.name("aborter"))), c.initProducer("a producer starts", new(c.name("committer")))
	c.ask("a transaction begins", aborter.write(t, 0, "aborted"))
	c.ask("a transaction begins", committer.write(t, 0, "committed"))
	c.ask("a transaction goes on", aborter.write(t, 0, "aborted too"))
	aborter.end("a transaction aborts", false)
	committer.end("a transaction commits", true)
	end := c.peekOffset(t, 0, fixture.Latest)
	if c.broker.tiered {
		var evicting []change
		for name, value := range fixture.Evicting() {
			evicting = append(evicting, set(name, value))
		}
		c.peek(alterConfigs(kmsg.ConfigResourceTypeTopic, t.name, evicting...))
		c.awaitOffset(t, 0, fixture.EarliestLocal, end)
	}
	for offset := range end {
		c.ask(fmt.Sprint("the bucket is read from offset ", offset), waiting(fetchCommitted(t.from(0, offset))))
	}
	c.searchTimes("the bucket is searched", t)
	c.ask("the bucket is searched", t.endOfEpoch(0, 0, 0))
	c.ask("producers' records are in the bucket", t.describeProducers(0))
}
