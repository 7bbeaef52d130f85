//go:build outside

package differential

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/wire/batch"
)

func codecs() []batch.Codec {
	return []batch.Codec{batch.None, batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd}
}

func producing(c *client) {
	t := c.createTopic("t", 2)
	for _, codec := range codecs() {
		c.ask(fmt.Sprint("the codec is ", codec), t.produce(0, c.compressed(c.records(0, "a=1", "two", "c="), codec)))
	}
	c.ask("a record has headers", t.produce(0, c.withRecords(kmsg.Record{Headers: []kmsg.Header{{Key: "h", Value: []byte("v")}, {Key: "h"}}})))
	c.ask("a record has no time", t.produce(0, batch.Build(batch.Record{Timestamp: -1})))
	c.ask("the batch understates its latest time", t.produce(0, c.forged(func(b *kmsg.RecordBatch) { b.MaxTimestamp = b.FirstTimestamp })))
	c.ask("the batch overstates its latest time", t.produce(0, c.forged(func(b *kmsg.RecordBatch) { b.MaxTimestamp += 500 })))
	c.ask("the batch names a leader epoch", t.produce(0, c.forged(func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = 9 })))
	c.ask("all of that is read", fetch(t.from(0, 0)))

	acks := func(r *kmsg.ProduceRequest, acks int16) *kmsg.ProduceRequest { r.Acks = acks; return r }
	c.ask("acks is 1", acks(t.produce(1, c.records(0, "one")), 1))
	c.send(c.conn, acks(t.produce(1, c.records(0, "two")), 0))
	c.awaitOffset(t, 1, fixture.Latest, 2)
	c.ask("acks is 0 and the write fails", acks(t.produce(2, c.records(0, "lost")), 0))
	c.ask("acks is 2", acks(t.produce(1, c.records(0, "lost")), 2))
	c.ask("acks is 2 and the topic is missing", acks(c.missingTopic().produce(0, c.records(0, "lost")), 2))
	c.ask("the topic is missing", c.missingTopic().produce(0, c.records(0, "lost")))
	c.ask("the partition is negative", t.produce(-1, c.records(0, "lost")))
	c.ask("the topic's name is illegal", topic{name: "a b"}.produce(0, c.records(0, "lost")))
	c.ask("the topic is internal", c.internalTopic("__consumer_offsets").produce(0, c.records(0, "k=lost")))
	c.ask("partitions fare differently", with(t.produce(1, c.records(0, "three")), func(r *kmsg.ProduceRequest) {
		r.Topics = slices.Concat(t.produce(7, c.records(0, "lost")).Topics, r.Topics, c.missingTopic().produce(0, c.records(0, "lost")).Topics)
	}))
	c.ask("the other partition is read", fetch(t.from(1, 0)))

	stamped := c.createTopic("stamped", 1, "message.timestamp.type=LogAppendTime")
	c.ask("the broker gives the time", stamped.produce(0, c.records(0, "one", "two")))
	c.ask("the broker gives the time to a compressed batch", stamped.produce(0, c.compressed(c.records(0, "one", "two"), batch.LZ4)))
	for _, when := range []string{"the broker gives the time to an idempotent batch", "a batch with the broker's time is repeated"} {
		c.ask(when, stamped.produce(0, with(c.records(0, "three"), func(b batch.Batch) { b.SetProducer(1<<40, 0, 0) })))
	}
	c.ask("the batch claims the broker's time", stamped.produce(0, c.forged(func(b *kmsg.RecordBatch) { b.Attributes = 0x08 })))
	c.ask("the broker's times are read", fetch(stamped.from(0, 0)))
	c.ask("the broker's times are searched", stamped.listOffsets(0, c.past+5))

	strict := c.createTopic("strict", 1, "cleanup.policy=compact", "max.message.bytes=200", "message.timestamp.before.max.ms=86400000", "min.insync.replicas=2")
	c.ask("min.insync.replicas exceeds the replicas", strict.produce(0, c.records(0, "k=v")))
	c.ask("a record is refused: it has no key", strict.produce(0, c.records(0, "k=v", "none", "k=w", "none")))
	c.ask("a record is refused: it has no key and is compressed", strict.produce(0, c.compressed(c.records(0, "k=v", "none"), batch.Gzip)))
	c.ask("a record is refused: it is too old", strict.produce(0, c.records(-2*86400000, "k=v")))
	c.ask("a record is refused: it is too new", strict.produce(0, c.records(24*time.Hour.Milliseconds(), "k=v")))
	c.ask("a record is refused: one has no key and a later one is too old", strict.produce(0,
		batch.Build(batch.Record{Timestamp: c.past}, batch.Record{Timestamp: 5, Key: []byte("k")})))
	c.ask("the batch is too large", strict.produce(0, c.records(0, "k="+strings.Repeat("x", 200))))
	c.ask("the batch is small enough when compressed", strict.produce(0, c.compressed(c.records(0, "k="+strings.Repeat("x", 900)), batch.Gzip)))
}

func recompressing(c *client) {
	for _, target := range []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		t := c.createTopic(target, 1, "compression.type="+target, "max.message.bytes=400")
		for i, codec := range codecs() {
			b := c.compressed(c.records(0, "a=1", "two"), codec)
			b.SetProducer(1<<40, 0, int32(2*i))
			c.ask("the topic's codec is "+target, t.produce(0, b))
		}
		c.ask("a batch is too large without a codec, and the topic's is "+target, t.produce(0, c.compressed(c.records(0, strings.Repeat("x", 500)), batch.Gzip)))
		c.ask("the topic's codec is "+target, fetch(t.from(0, 0)))
	}
}

func (c *client) internalTopic(name string) topic {
	described := c.peek(metadata(name)).(*kmsg.MetadataResponse)
	normaliser{client: c}.reply(described) // gives the id its alias
	return topic{name, described.Topics[0].TopicID}
}

func producingTooOld(c *client) {
	t := c.createTopic("t", 1)
	for version := range int16(firstProduce) {
		c.at(kmsg.Produce, version, func() { c.ask("the version is advertised but not served", t.produce(0, c.records(0, "lost"))) })
	}
}

// forged is a batch of three records, changed and then given a true length and checksum.
func (c *client) forged(change func(*kmsg.RecordBatch)) []byte {
	const lengthEnd, checksumEnd = 12, 21
	var b kmsg.RecordBatch
	require.NoError(c.t, b.ReadFrom(c.records(0, "one", "two", "three")))
	change(&b)
	b.Length = int32(len(b.AppendTo(nil)) - lengthEnd)
	b.CRC = int32(batch.Checksum(b.AppendTo(nil)[checksumEnd:]))
	return b.AppendTo(nil)
}

func (c *client) withRecords(records ...kmsg.Record) []byte {
	return c.forged(func(b *kmsg.RecordBatch) {
		b.Records, b.NumRecords, b.LastOffsetDelta, b.MaxTimestamp = nil, int32(len(records)), int32(len(records)-1), b.FirstTimestamp
		for _, r := range records {
			r.Length = int32(len(r.AppendTo(nil)) - 1)
			b.Records = r.AppendTo(b.Records)
		}
	})
}

func badBatches(c *client) {
	t := c.createTopic("t", 1)
	good := c.records(0, "one", "two", "three")
	send := func(when string, records []byte) { c.ask(when, t.produce(0, records)) }
	forge := func(when string, change func(*kmsg.RecordBatch)) { send(when, c.forged(change)) }
	claiming := func(length int) []byte {
		return with(slices.Clone(good), func(b batch.Batch) { binary.BigEndian.PutUint32(b[8:], uint32(length)) })
	}
	send("a batch is fine", good)
	send("the checksum is wrong", with(slices.Clone(good), func(b batch.Batch) { b[len(b)-2] ^= 1 }))
	send("the length is too large", claiming(len(good)-11))
	send("the length is too small", claiming(len(good)-13))
	send("the length is negative", claiming(-1))
	send("a batch claims a length of 2 GiB", claiming(math.MaxInt32))
	send("there is half a header", good[:30])
	send("there is no batch", []byte{})
	send("there are two batches", twice(good))
	forge("the format is old", func(b *kmsg.RecordBatch) { b.Magic = 1 })
	forge("the format is unknown", func(b *kmsg.RecordBatch) { b.Magic = 3 })
	forge("the first offset is not 0", func(b *kmsg.RecordBatch) { b.FirstOffset = 7 })
	forge("the span differs from the count", func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 9 })
	forge("the count is too high", func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 4, 3 })
	forge("the count is too low", func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 2, 1 })
	forge("the batch is empty", func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil })
	forge("a record's length is wrong", func(b *kmsg.RecordBatch) { b.Records[0] += 2 })
	forge("it is a control batch", func(b *kmsg.RecordBatch) { b.Attributes = 0x20 })
	forge("the batch claims the broker's time", func(b *kmsg.RecordBatch) { b.Attributes = 0x08 })
	forge("the sequence is negative", func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = 1, 0, -5 })
	forge("it is transactional without a transactional id", func(b *kmsg.RecordBatch) {
		b.Attributes, b.ProducerID, b.ProducerEpoch, b.FirstSequence = 0x10, 1, 0, 0
	})
	for _, codec := range []batch.Codec{batch.Gzip, batch.Snappy, batch.LZ4, 6} {
		forge(fmt.Sprint("a batch does not decompress: codec ", codec), func(b *kmsg.RecordBatch) { b.Attributes = int16(codec) })
	}
	c.ask("all that was taken is read", fetch(t.from(0, 0)))
	send("stray bytes follow a batch", append(slices.Clone(good), 1, 2, 3))
	send("offset deltas do not count up from 0", c.withRecords(kmsg.Record{OffsetDelta: 1}, kmsg.Record{OffsetDelta: 1}))
}

func idempotence(c *client) {
	t := c.createTopic("t", 2)
	p := c.initProducer("there is no transactional id", nil)
	send := func(when string, index int32, epoch int16, sequence int32, values ...string) {
		b := c.records(0, values...)
		b.SetProducer(p.id, epoch, sequence)
		c.ask(when, t.produce(index, b))
	}
	send("it is a producer's first batch", 0, 0, 0, "a", "b")
	send("a batch is repeated: the last", 0, 0, 0, "a", "b")
	send("a batch overlaps the last", 0, 0, 1, "b", "c")
	send("a batch is half of the last", 0, 0, 0, "a")
	send("a sequence is skipped", 0, 0, 3, "d")
	for sequence := int32(2); sequence < 7; sequence++ {
		send("the sequence goes on", 0, 0, sequence, "x")
	}
	send("a batch is repeated: the fifth from the end", 0, 0, 2, "x")
	send("the sixth batch from the end is repeated", 0, 0, 0, "a", "b")
	send("a new epoch does not start at 0", 0, 1, 7, "y")
	send("a new epoch starts at 0", 0, 1, 0, "y")
	send("the epoch is old", 0, 0, 7, "z")
	send("a batch of the old epoch is repeated", 0, 0, 6, "x")
	c.ask("an unknown producer writes without an id first", t.produce(1, c.records(0, "plain")))
	send("an unknown producer starts near the last sequence", 1, 3, math.MaxInt32-1, "a", "b", "c")
	send("the sequence has wrapped", 1, 3, 1, "d")
	c.ask("idempotent batches are read", fetch(t.from(0, 0), t.from(1, 0)))
	c.ask("producers are described", t.describeProducers(0, 1))
	c.ask("the partition is missing", t.describeProducers(2, -1))
	c.ask("the topic is missing", c.missingTopic().describeProducers(0))
	c.ask("the topic's name is illegal", topic{name: "a b"}.describeProducers(0))
	c.ask("a thing is named twice", t.describeProducers(2, 2))

	c.ask("all records are deleted", t.deleteRecords(0, -1))
	send("the producer's records are gone", 0, 1, 1, "z")
	send("the producer's records are gone and it skips", 0, 1, 5, "z")
	fresh := c.createTopic("fresh", 1)
	b := c.records(0, "early")
	b.SetProducer(p.id, 0, 4)
	c.ask("an unknown producer's first batch to an empty log is not at sequence 0", fresh.produce(0, b))

	c.ask("an idempotent producer starts again", &kmsg.InitProducerIDRequest{ProducerID: p.id, ProducerEpoch: 0})
	c.ask("a producer id comes without an epoch", &kmsg.InitProducerIDRequest{ProducerID: p.id, ProducerEpoch: -1})
}
