package compaction

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// lastKey is written after everything else, so that a reader knows when it has reached the end.
const lastKey = "last"

func eagerCleaner() harness.Options {
	return harness.Options{Settings: harness.Settings{"log.cleaner.backoff.ms": "0"}}
}

func codecs() map[string]kgo.CompressionCodec {
	return map[string]kgo.CompressionCodec{"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()}
}

// row is all that a client sees of a record.
type row struct {
	Offset, Time       int64
	Key, Value, Header string
	Tombstone          bool
}

func rowOf(r *kgo.Record) row {
	return row{r.Offset, r.Timestamp.UnixMilli(), string(r.Key), string(r.Value), string(r.Headers[0].Value), r.Value == nil}
}

// table is a compacted topic of one partition, and the latest record that was acknowledged for each key.
type table struct {
	t        *testing.T
	topic    string
	producer *kgo.Client
	latest   map[string]row
	written  int
}

// newTable makes a table that is compacted eagerly, in the bucket if it is tiered and otherwise on each replica.
func newTable(t *testing.T, node *harness.Node, topic string, deleteRetention time.Duration, tiered bool, options ...kgo.Opt) *table {
	return openTable(t, node, topic, harness.Settings{"cleanup.policy": "compact", "segment.bytes": "8192", "segment.ms": "200",
		"min.cleanable.dirty.ratio": "0", "delete.retention.ms": fmt.Sprint(deleteRetention.Milliseconds()),
		"remote.storage.enable": fmt.Sprint(tiered)}, options...)
}

func openTable(t *testing.T, node *harness.Node, topic string, settings harness.Settings, options ...kgo.Opt) *table {
	fixture.CreateTopic(t, node, topic, 1, settings)
	options = append([]kgo.Opt{kgo.DefaultProduceTopic(topic), kgo.ProducerBatchMaxBytes(4096), kgo.MetadataMinAge(50 * time.Millisecond)}, options...)
	return &table{t: t, topic: topic, producer: fixture.Client(t, node, options...), latest: map[string]row{}}
}

func (tb *table) awaitInSync(ask *harness.Node, count int) (p kadm.PartitionDetail) {
	fixture.Eventually(tb.t, func(t require.TestingT) {
		topics, err := fixture.Admin(tb.t, ask).ListTopics(fixture.Context(tb.t), tb.topic)
		require.NoError(t, err)
		p = topics[tb.topic].Partitions[0]
		require.True(t, p.Leader > 0 && len(p.ISR) == count, "%+v", p)
	})
	return p
}

// moveTo makes a node the only replica.
func (tb *table) moveTo(ask, node *harness.Node) {
	moves := kadm.AlterPartitionAssignmentsReq{}
	moves.Assign(tb.topic, 0, []int32{node.ID})
	moved, err := fixture.Admin(tb.t, ask).AlterPartitionAssignments(fixture.Context(tb.t), moves)
	require.NoError(tb.t, err)
	require.NoError(tb.t, moved.Error())
	fixture.Eventually(tb.t, func(t require.TestingT) { require.Equal(t, node.ID, tb.awaitInSync(node, 1).Leader) })
}

func (tb *table) record(key string, tombstone bool) *kgo.Record {
	tb.written++
	r := &kgo.Record{Key: []byte(key), Timestamp: time.UnixMilli(1.7e12 + int64(tb.written*7919%1000)),
		Headers: []kgo.RecordHeader{{Key: "n", Value: fmt.Append(nil, tb.written)}}}
	if !tombstone {
		r.Value = fmt.Appendf(nil, "%040d", tb.written)
	}
	return r
}

func (tb *table) write(records ...*kgo.Record) {
	require.NoError(tb.t, tb.producer.ProduceSync(fixture.Context(tb.t), records...).FirstErr())
	for _, r := range records {
		tb.latest[string(r.Key)] = rowOf(r)
	}
}

// churn writes and deletes a few keys many times over, among some that are written once.
func (tb *table) churn(count int) {
	var records []*kgo.Record
	for range count {
		key := fmt.Sprint("hot", tb.written*31%47)
		if tb.written%29 == 0 {
			key = fmt.Sprint("once", tb.written)
		}
		records = append(records, tb.record(key, tb.written%5 == 0))
	}
	tb.write(records...)
	tb.write(tb.record(lastKey, false)) // on its own, since tombstones in the last batch stay
}

// compacted is what must be left in the end.
func (tb *table) compacted(withTombstones bool) []row {
	rows := slices.SortedFunc(maps.Values(tb.latest), func(a, b row) int { return int(a.Offset - b.Offset) })
	return slices.DeleteFunc(rows, func(r row) bool { return r.Tombstone && !withTombstones })
}

// read returns the topic's records from its start to its end, as a new consumer gets them.
func (tb *table) read(t require.TestingT, node *harness.Node) (rows []row) {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(node.Broker()), kgo.ConsumeTopics(tb.topic), kgo.FetchMaxPartitionBytes(1024),
		kgo.MetadataMinAge(50*time.Millisecond))
	require.NoError(t, err)
	defer consumer.Close()
	for ctx := fixture.Context(tb.t); len(rows) == 0 || rows[len(rows)-1] != tb.latest[lastKey]; {
		fetches := consumer.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			rows = append(rows, rowOf(r))
		}
	}
	return rows
}

func (tb *table) awaitCompacted(node *harness.Node, withTombstones bool) {
	tb.t.Helper()
	fixture.Eventually(tb.t, func(t require.TestingT) { require.Equal(t, tb.compacted(withTombstones), tb.read(t, node)) })
}

// requireLatest holds at any stage of compaction: reading the topic gives each key's latest value, and no deleted key.
func (tb *table) requireLatest(node *harness.Node) {
	tb.t.Helper()
	reader := table{latest: map[string]row{}}
	for _, r := range tb.read(tb.t, node) {
		reader.latest[r.Key] = r
	}
	require.Equal(tb.t, tb.compacted(false), reader.compacted(false))
}
