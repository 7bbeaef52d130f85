package badinput

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/wire/batch"
)

// forged is a batch of three records, changed and then given a true length and checksum.
func forged(t *testing.T, change func(*kmsg.RecordBatch)) []byte {
	var b kmsg.RecordBatch
	require.NoError(t, b.ReadFrom(batchOf("one", "two", "three")))
	change(&b)
	b.Length = int32(len(b.AppendTo(nil)) - 12)
	b.CRC = int32(batch.Checksum(b.AppendTo(nil)[checksumAt+4:]))
	return b.AppendTo(nil)
}

// claiming is a good batch with another length in its header.
func claiming(length func(actual int32) int32) []byte {
	b := batchOf("one", "two", "three")
	binary.BigEndian.PutUint32(b[8:], uint32(length(int32(len(b)-12))))
	return b
}

func flipped(data []byte, at int) []byte {
	data = slices.Clone(data)
	data[(at+len(data))%len(data)] ^= 1
	return data
}

func compressed(t *testing.T, b batch.Batch, codec batch.Codec) batch.Batch {
	b, err := b.WithCodec(codec)
	require.NoError(t, err)
	return b
}

// The codes are those that Apache Kafka 4.4.0 gave to the same bytes, except where a comment says otherwise.
func TestBadBatchesGetKafkasCodesAndLeaveNothing(t *testing.T) {
	t.Parallel()
	node, bystander := startBeside(t, "batches", 1)
	sender := fixture.Open(t, node, "batches", 0)
	good := batchOf("one", "two", "three")
	garbageAs := func(codec batch.Codec) []byte {
		return forged(t, func(b *kmsg.RecordBatch) { b.Attributes = int16(codec) })
	}

	for _, c := range []struct {
		name    string
		records []byte
		want    *kerr.Error
	}{
		{"wrong checksum", flipped(good, checksumAt), kerr.CorruptMessage},
		{"damaged value", flipped(good, -2), kerr.CorruptMessage},
		{"length too large", claiming(func(n int32) int32 { return n + 1 }), kerr.InvalidRecord},
		{"length too small", claiming(func(n int32) int32 { return n - 1 }), kerr.CorruptMessage},
		{"negative length", claiming(func(int32) int32 { return -1 }), kerr.CorruptMessage},
		{"half a header", good[:30], kerr.InvalidRecord},
		{"no batch", []byte{}, kerr.InvalidRecord},
		{"two batches", slices.Concat(good, good), kerr.InvalidRecord},
		{"old format", forged(t, func(b *kmsg.RecordBatch) { b.Magic = 1 }), kerr.InvalidRecord},
		{"unknown format", forged(t, func(b *kmsg.RecordBatch) { b.Magic = 3 }), kerr.CorruptMessage},
		{"first offset is not 0", forged(t, func(b *kmsg.RecordBatch) { b.FirstOffset = 7 }), kerr.InvalidRecord},
		{"span differs from count", forged(t, func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 9 }), kerr.InvalidRecord},
		{"counts too many", forged(t, func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 4, 3 }), kerr.InvalidRecord},
		{"counts too few", forged(t, func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 2, 1 }), kerr.InvalidRecord},
		{"counts billions", forged(t, func(b *kmsg.RecordBatch) {
			b.NumRecords, b.LastOffsetDelta = math.MaxInt32, math.MaxInt32-1
		}), kerr.InvalidRecord},
		{"no records", forged(t, func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil }), kerr.InvalidRecord},
		{"record's length lies", forged(t, func(b *kmsg.RecordBatch) { b.Records[0] += 2 }), kerr.InvalidRecord},
		{"control batch", forged(t, func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }), kerr.InvalidRecord},
		{"negative sequence", forged(t, func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = 1, 0, -5 }), kerr.InvalidRecord},
		{"a day ahead", batch.Build(batch.Record{Timestamp: time.Now().Add(24 * time.Hour).UnixMilli()}), kerr.InvalidTimestamp},
		{"over max.message.bytes", batchOf(strings.Repeat("x", 2<<20)), kerr.MessageTooLarge},
		// Kafka answers the rest with UNKNOWN_SERVER_ERROR.
		{"length of 2 GiB", claiming(func(int32) int32 { return math.MaxInt32 }), kerr.InvalidRecord},
		{"unknown codec", garbageAs(6), kerr.CorruptMessage},
		{"not gzip", garbageAs(batch.Gzip), kerr.CorruptMessage},
		{"not snappy", garbageAs(batch.Snappy), kerr.CorruptMessage},
		{"not lz4", garbageAs(batch.LZ4), kerr.CorruptMessage},
		{"not zstd", garbageAs(batch.Zstd), kerr.CorruptMessage},
	} {
		bystander.run(t, c.name, func(t *testing.T) {
			answer := sender.Produce(t, c.records)
			requireCode(t, c.want, answer.ErrorCode)
			require.NotEmpty(t, answer.ErrorMessage, "the reason")
		})
	}

	bystander.run(t, "zstd before Produce v7", func(t *testing.T) {
		response := fixture.Do[*kmsg.ProduceResponse](t, sender.Conn, 6, sender.ProduceRequest(compressed(t, good, batch.Zstd)))
		requireCode(t, kerr.UnsupportedCompressionType, response.Topics[0].Partitions[0].ErrorCode)
	})
	bystander.run(t, "acks=2", func(t *testing.T) {
		request := sender.ProduceRequest(good)
		request.Acks = 2
		response := fixture.Do[*kmsg.ProduceResponse](t, sender.Conn, fixture.ProduceVersion, request)
		requireCode(t, kerr.InvalidRequiredAcks, response.Topics[0].Partitions[0].ErrorCode)
	})
	bystander.run(t, "an error with acks=0 hangs up", func(t *testing.T) {
		conn, request := fixture.Dial(t, node), sender.ProduceRequest(flipped(good, -2))
		request.Acks = 0
		_, err := conn.Send(request)
		require.NoError(t, err)
		require.NoError(t, conn.AwaitClose())
	})

	node.Kill()
	require.NoError(t, node.Start())
	require.Equal(t, bystander.end, fixture.Open(t, node, "batches", 0).Offset(t, fixture.Latest), "the end after recovery")
}

func TestDecompressionBombsAreRefused(t *testing.T) {
	t.Parallel()
	node, bystander := startBeside(t, "bombs", 1)
	sender := fixture.Open(t, node, "bombs", 0)
	huge := batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: make([]byte, batch.MaxDecompressedBytes+1)})

	for name, bomb := range map[string][]byte{
		"gzip": compressed(t, huge, batch.Gzip),
		"lz4":  compressed(t, huge, batch.LZ4),
		"zstd": compressed(t, huge, batch.Zstd),
		// Snappy cannot shrink data enough, but a block opens with the size to allocate.
		"snappy": forged(t, func(b *kmsg.RecordBatch) {
			b.Attributes, b.Records = int16(batch.Snappy), append(binary.AppendUvarint(nil, math.MaxInt32), b.Records...)
		}),
	} {
		bystander.run(t, name, func(t *testing.T) {
			require.Less(t, len(bomb), 1<<20, "it must pass max.message.bytes")
			requireCode(t, kerr.MessageTooLarge, sender.Produce(t, bomb).ErrorCode)
		})
	}
}

func TestOnePartitionsErrorSparesTheOthersInARequest(t *testing.T) {
	t.Parallel()
	node, bystander := startBeside(t, "mixed", 2)
	sender := fixture.Open(t, node, "mixed", 1)
	good := batchOf("one")

	bystander.run(t, "damaged, good, unknown and negative", func(t *testing.T) {
		request := sender.ProduceRequest(nil)
		request.Topics[0].Partitions = []kmsg.ProduceRequestTopicPartition{
			{Partition: 0, Records: flipped(good, -2)}, {Partition: 1, Records: good},
			{Partition: 2, Records: good}, {Partition: -1, Records: good},
		}
		got := map[int32]error{}
		for _, p := range fixture.Do[*kmsg.ProduceResponse](t, sender.Conn, fixture.ProduceVersion, request).Topics[0].Partitions {
			got[p.Partition] = kerr.ErrorForCode(p.ErrorCode)
		}
		require.Equal(t, map[int32]error{
			0: kerr.CorruptMessage, 1: nil, 2: kerr.UnknownTopicOrPartition, -1: kerr.UnknownTopicOrPartition,
		}, got)
		require.EqualValues(t, 1, sender.Offset(t, fixture.Latest))
	})
	bystander.run(t, "fetches out of range", func(t *testing.T) {
		for _, offset := range []int64{-7, 2, math.MaxInt64} {
			requireCode(t, kerr.OffsetOutOfRange, sender.Fetch(t, offset, 1<<20).ErrorCode)
		}
	})
}
