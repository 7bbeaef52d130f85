//go:build outside

package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/wire/batch"
)

// smallestSegment is the least segment.bytes that Kafka takes.
const smallestSegment = 1 << 20

// createUncompacted makes a topic that is compacted only once all is written, so that one pass sees all of it.
func (c *client) createUncompacted(settings ...string) topic {
	return c.createTopic("t", 1, append(settings, untiered, fmt.Sprint("segment.bytes=", smallestSegment), "min.cleanable.dirty.ratio=0")...)
}

// seal writes a batch that needs a segment of its own, and returns its offset.
func (c *client) seal(t topic) int64 {
	filler := t.produce(0, c.records(0, "filler="+strings.Repeat("x", smallestSegment-100)))
	return c.peek(filler).(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset
}

// compact waits until the record at an offset has gone.
func (c *client) compact(t topic, doomed int64) {
	c.settled(alterConfigs(kmsg.ConfigResourceTypeTopic, t.name, set("cleanup.policy", "compact")))
	c.await("compaction", func() bool {
		batches := batchesOf(c.peek(fetch(t.from(0, doomed))))
		return len(batches) > 0 && !slices.ContainsFunc(batches, func(b batch.Batch) (found bool) {
			err := b.Records(func(r batch.Record) bool { found = int64(r.Offset) == doomed; return !found })
			return found || err != nil
		})
	})
}

// readAll reads a log in as many fetches as the broker needs, and compares the batches as if one reply held them.
// Those without records are left out, since which of them stay is each broker's own business.
func (c *client) readAll(when string, t topic) {
	var all []byte
	end := c.peekOffset(t, 0, fixture.Latest)
	var first exchange
	for offset := int64(0); offset < end; {
		e := c.exchange(fetchCommitted(t.from(0, offset)))
		if offset == 0 {
			first = e
		}
		batches := batchesOf(e.response)
		require.NotEmpty(c.t, batches, "%s at offset %d", c.broker.name, offset)
		for _, b := range batches {
			if offset = int64(b.End()); b.Count() > 0 {
				all = append(all, b...)
			}
		}
	}
	first.response.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches = all
	c.record(when, first, false)
}

func compaction(c *client) {
	t := c.createUncompacted()
	c.peek(t.produce(0, c.records(0, "a=1", "b=1")))
	c.peek(t.produce(0, c.records(100, "kept=1")))
	for i, codec := range codecs() {
		c.peek(t.produce(0, c.compressed(c.records(200, "a=2", fmt.Sprintf("only%d=1", i), "b=2"), codec)))
	}
	c.peek(t.produce(0, c.records(300, "gone=1", "gone=", "back=", "back=1")))

	idempotent := c.initProducer("a producer starts", nil)
	for sequence := range int32(2) {
		c.peek(t.produce(0, with(c.records(400, "c=1"), func(b batch.Batch) { b.SetProducer(idempotent.id, 0, sequence) })))
	}
	c.peek(t.produce(0, c.records(500, "c=2")))

	p := c.initProducer("a producer starts", new(c.name("txn")))
	c.ask("a transaction writes", p.write(t, 0, "a=3", "d=1"))
	p.end("it commits", true)
	c.ask("a transaction writes", p.write(t, 0, "a=aborted", "e=aborted"))
	p.end("it aborts", false)
	c.ask("a transaction writes", p.write(t, 0, "f=1"))
	p.end("it commits", true)
	c.peek(t.produce(0, c.records(600, "f=2")))

	c.seal(t)
	c.compact(t, 0)
	c.readAll("a compacted log is read", t)
	c.searchTimes("a compacted log is searched", t)
	c.ask("a compacted log's producers are described", t.describeProducers(0))
	c.ask("a batch is repeated: one that compaction emptied", t.produce(0, with(c.records(400, "c=1"), func(b batch.Batch) { b.SetProducer(idempotent.id, 0, 1) })))
}

func expiringTombstones(c *client) {
	t := c.createUncompacted("delete.retention.ms=0")
	c.peek(t.produce(0, c.records(0, "gone=1", "kept=1")))
	c.peek(t.produce(0, c.records(100, "gone=", "other=1")))
	p := c.initProducer("a producer starts", new(c.name("txn")))
	c.ask("a transaction writes", p.write(t, 0, "kept=aborted"))
	p.end("it aborts", false)
	c.ask("a transaction writes", p.write(t, 0, "other=2"))
	p.end("it commits", true)
	// Kafka makes a pass only for new data, and needs one for a transaction's records and two for its marker.
	older, newer := c.seal(t), c.seal(t)
	for range 3 {
		newest := c.seal(t)
		c.compact(t, older)
		older, newer = newer, newest
	}
	for _, offset := range []int64{2, 5} {
		c.compact(t, offset)
	}
	c.readAll("tombstones and markers have expired", t)
}

func compactingWithoutKeys(c *client) {
	t := c.createUncompacted()
	for _, text := range []string{"a=1", "no key", "a=2"} {
		c.peek(t.produce(0, c.records(0, text)))
	}
	c.seal(t)
	c.compact(t, 0)
	c.readAll("a record has no key, from before its topic was compacted", t)
}

// batchesOf returns the batches of a reply's first partition.
func batchesOf(response kmsg.Response) []batch.Batch {
	return wholeBatches(response.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches)
}
