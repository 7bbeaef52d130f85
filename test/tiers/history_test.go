package tiers

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
	"varve/wire/kafka"
)

const (
	segmentBytes = "1048576"
	// blockBytes is the size of a record that gets a segment to itself.
	blockBytes = 600_000
)

// history is a partition together with what it must hold.
type history struct {
	fixture.Partition
	node       *harness.Node
	epoch      kafka.LeaderEpoch
	batches    []batch.Batch // as the broker must serve them, deleted ones included
	start, end int64
}

// newHistory makes a topic of one partition, with small segments.
func newHistory(t *testing.T, node *harness.Node, topic string, settings harness.Settings) *history {
	all := harness.Settings{"segment.bytes": segmentBytes}
	maps.Copy(all, settings)
	fixture.CreateTopic(t, node, topic, 1, all)
	h := &history{Partition: fixture.Partition{Topic: topic}, node: node}
	h.reconnect(t)
	return h
}

func (h *history) reconnect(t *testing.T) {
	h.Partition = fixture.Open(t, h.node, h.Topic, 0)
	h.epoch = kafka.LeaderEpoch(h.Find(t, fixture.Latest).LeaderEpoch)
}

func (h *history) restart(t *testing.T) {
	require.NoError(t, h.node.Restart())
	h.reconnect(t)
}

func (h *history) crash(t *testing.T) {
	h.node.Kill()
	require.NoError(t, h.node.Start())
	h.reconnect(t)
}

// write appends a batch, which it leaves as it is.
func (h *history) write(t *testing.T, b batch.Batch) { h.took(t, b, h.Append(t, b)) }

// took notes a batch that the broker has acknowledged.
func (h *history) took(t *testing.T, b batch.Batch, offset int64) {
	require.Equal(t, h.end, offset, "the offset of a new batch")
	stored := slices.Clone(b)
	stored.Place(kafka.Offset(h.end), h.epoch)
	h.batches, h.end = append(h.batches, stored), int64(stored.End())
}

// writeBlocks appends records of blockBytes that do not compress.
func (h *history) writeBlocks(t *testing.T, count int, age time.Duration) {
	for range count {
		value := make([]byte, blockBytes)
		_, _ = rand.NewChaCha8([32]byte{byte(h.end)}).Read(value)
		h.write(t, batch.Build(batch.Record{Timestamp: time.Now().Add(-age).UnixMilli(), Value: value}))
	}
}

// from returns the batch that holds an offset, and all later ones.
func (h *history) from(offset int64) []batch.Batch {
	return h.batches[sort.Search(len(h.batches), func(i int) bool { return int64(h.batches[i].End()) > offset }):]
}

// requireFetch fetches until it gets data, which must be the right bytes, and returns the offset to go on from.
func (h *history) requireFetch(t *testing.T, offset int64, maxBytes int32) int64 {
	var got []byte
	for deadline := time.Now().Add(harness.Patience); len(got) == 0; {
		require.True(t, time.Now().Before(deadline), "fetches at %d stay empty", offset)
		answer := h.Fetch(t, offset, maxBytes)
		require.NoError(t, kerr.ErrorForCode(answer.ErrorCode), "fetching at %d", offset)
		require.Equal(t, []int64{h.start, h.end}, []int64{answer.LogStartOffset, answer.HighWatermark}, "a fetch's start and end")
		got = answer.RecordBatches
	}
	want := h.from(offset)
	require.GreaterOrEqual(t, len(got), len(want[0]), "a fetch at %d must hold a whole batch", offset)
	require.LessOrEqual(t, len(got), max(len(want[0]), int(maxBytes)), "a fetch at %d must keep to its limit", offset)
	for _, b := range want {
		// As in Kafka, a response may end in the middle of a batch.
		size := min(len(b), len(got))
		require.True(t, bytes.Equal(b[:size], got[:size]), "the batch at %d, of epoch %d, differs", b.Start(), b.LeaderEpoch())
		if got = got[size:]; size < len(b) {
			break
		}
		offset = int64(b.End())
	}
	require.Empty(t, got, "bytes after the end of the log")
	return offset
}

// requireContent reads the whole partition, and checks both its ends.
func (h *history) requireContent(t *testing.T) {
	require.Equal(t, h.start, h.Offset(t, fixture.Earliest), "the earliest offset")
	require.Equal(t, h.end, h.Offset(t, fixture.Latest), "the latest offset")
	for offset := h.start; offset < h.end; {
		offset = h.requireFetch(t, offset, 1<<20)
	}
	require.ErrorIs(t, kerr.ErrorForCode(h.Fetch(t, h.start-1, 1<<20).ErrorCode), kerr.OffsetOutOfRange)
	require.ErrorIs(t, kerr.ErrorForCode(h.Fetch(t, h.end+1, 1<<20).ErrorCode), kerr.OffsetOutOfRange)
}

func total(sizes map[string]int64) (sum int64) {
	for _, size := range sizes {
		sum += size
	}
	return sum
}
