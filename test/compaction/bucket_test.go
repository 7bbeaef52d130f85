package compaction

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// bucket is a folder store from which garbage goes quickly.
type bucket string

func newBucket(t *testing.T) (bucket, harness.Options) {
	dir, options := t.TempDir(), eagerCleaner()
	options.Store, options.Settings["varve.archive.delete.delay.ms"] = harness.FolderStore(dir), "500"
	return bucket(dir), options
}

// size is that of everything but the catalog, and objects counts the segment objects.
func (b bucket) size() (size int64, objects int) {
	for _, area := range []string{"/segments", "/manifests", "/commits"} {
		for name, bytes := range harness.Files(string(b) + area) {
			if size += bytes; strings.Contains(name, "/segments/") {
				objects++
			}
		}
	}
	return size, objects
}

// awaitTidy requires that the bucket comes to hold a sound archive and nothing else.
func (b bucket) awaitTidy(t *testing.T) {
	fixture.Eventually(t, func(c require.TestingT) {
		var report struct {
			Damage, Orphans    []any
			Garbage, Undecided struct{ Objects int }
		}
		out := fixture.Run(t, "", fixture.Binary(t), "archive", "verify", "--store", harness.FolderStore(string(b)), "--json")
		require.NoError(c, json.Unmarshal([]byte(out.Stdout), &report), out.Stderr)
		require.Zero(c, len(report.Damage)+len(report.Orphans)+report.Garbage.Objects+report.Undecided.Objects, out.Stdout)
	})
}

func TestTenVersionsShrinkInTheBucketAndNoDeletedKeyReturns(t *testing.T) {
	t.Parallel()
	const keys, versions = 1000, 10
	store, options := newBucket(t)
	cluster := fixture.StartCluster(t, 3, options)
	// The dirty ratio and local retention are the defaults.
	tb := openTable(t, cluster.Node(1), "table", harness.Settings{"cleanup.policy": "compact", "segment.bytes": "131072",
		"varve.archive.lag.ms": "300", "delete.retention.ms": "0"},
		kgo.SeedBrokers(cluster.Brokers()...), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(32<<10))
	writeVersion := func() {
		var records []*kgo.Record
		for key := range keys {
			r := tb.record(fmt.Sprint("key", key), false)
			r.Value = fmt.Appendf(nil, "%0400d", tb.written)
			records = append(records, r)
		}
		tb.write(records...)
	}
	replicas := tb.awaitInSync(cluster.Node(1), 3).Replicas
	first, away := cluster.Node(replicas[0]), cluster.Node(replicas[2])
	tb.write(tb.record("doomed", false))
	require.NoError(t, away.Stop())
	writeVersion()
	tb.write(tb.record("doomed", true))
	writeVersion()

	// This reader stops with most of its way ahead, until the objects that it was reading have been deleted.
	partition := fixture.Open(t, first, tb.topic, 0)
	fixture.Eventually(t, func(t require.TestingT) {
		require.Greater(t, partition.Offset(t, fixture.EarliestLocal), int64(keys/2))
	})
	reader := fixture.Client(t, first, kgo.ConsumeTopics(tb.topic), kgo.FetchMaxPartitionBytes(1024), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()))
	replayed := fixture.Poll(t, reader, 1)
	for range versions - 2 {
		writeVersion()
	}
	tb.write(tb.record(lastKey, false))

	var live int64
	for _, r := range tb.compacted(false) {
		live += int64(len(r.Key) + len(r.Value))
	}
	fixture.Eventually(t, func(c require.TestingT) {
		require.Equal(c, tb.latest[lastKey].Offset, partition.Offset(c, fixture.LatestTiered))
		size, _ := store.size()
		require.LessOrEqual(c, float64(size), 1.3*float64(live))
		require.False(c, slices.ContainsFunc(tb.read(c, first), func(r row) bool { return r.Key == "doomed" }), "the tombstone does not wait for the replica")
	})
	size, objects := store.size()
	t.Logf("the bucket holds %.2f times the live data, in %d objects", float64(size)/float64(live), objects)

	for ctx := fixture.Context(t); string(replayed[len(replayed)-1].Key) != lastKey; {
		fetches := reader.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		replayed = append(replayed, fetches.Records()...)
	}
	got := table{latest: map[string]row{}}
	for i, r := range replayed {
		require.True(t, i == 0 || r.Offset > replayed[i-1].Offset, "offset %d comes again", r.Offset)
		got.latest[string(r.Key)] = rowOf(r)
	}
	delete(got.latest, "doomed") // its pause was longer than delete.retention.ms
	require.Equal(t, tb.compacted(false), got.compacted(false))

	require.NoError(t, away.Start())
	tb.awaitInSync(first, 3)
	tb.moveTo(first, away)
	tb.requireLatest(away)
	store.awaitTidy(t)
}

func TestSmallObjectsMergeAndAnArchiveBecomesCompactedAndBack(t *testing.T) {
	t.Parallel()
	store, options := newBucket(t)
	options.Settings["varve.archive.compression"] = "zstd"
	node := fixture.Start(t, options)
	settings := harness.Settings{"min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0", "retention.ms": "-1"}
	maps.Copy(settings, fixture.Evicting())
	settings["varve.archive.lag.ms"] = "1"
	tb := openTable(t, node, "table", settings, kgo.ProducerBatchCompression(kgo.NoCompression()))
	partition := fixture.Open(t, node, tb.topic, 0)
	const uploads = 10
	for range uploads {
		tb.churn(40)
		fixture.Eventually(t, func(t require.TestingT) {
			require.Equal(t, int64(tb.written-1), partition.Offset(t, fixture.LatestTiered))
		})
	}
	fixture.Eventually(t, func(t require.TestingT) {
		_, objects := store.size()
		require.Less(t, objects, uploads-1)
	})
	partition.AwaitEviction(t)
	require.Len(t, tb.read(t, node), tb.written)

	fixture.AlterTopic(t, node, tb.topic, harness.Settings{"cleanup.policy": "compact"})
	tb.awaitCompacted(node, false)
	want := tb.compacted(false)
	fixture.AlterTopic(t, node, tb.topic, harness.Settings{"cleanup.policy": "delete"})
	for range 2 {
		tb.write(tb.record(lastKey, false))
		want = append(want, tb.latest[lastKey])
	}
	node.Kill()
	require.NoError(t, node.Start())
	fixture.Open(t, node, tb.topic, 0).AwaitEviction(t)
	store.awaitTidy(t)
	require.Equal(t, want, tb.read(t, node))
}

func TestKillsDuringRewritesLoseNothingAndLeaveNothing(t *testing.T) {
	t.Parallel()
	store, options := newBucket(t)
	options.Settings["varve.archive.rewrite.bytes.per.second"] = "2000000"
	node := fixture.Start(t, options)
	tb := newTable(t, node, "table", 0, true)
	for range 3 {
		tb.churn(1000)
		partition := fixture.Open(t, node, tb.topic, 0)
		cleaned := partition.Offset(t, fixture.EarliestLocal)
		fixture.Eventually(t, func(t require.TestingT) { require.Greater(t, partition.Offset(t, fixture.EarliestLocal), cleaned) })
		node.Kill()
		require.NoError(t, node.Start())
		tb.requireLatest(node)
	}
	tb.awaitCompacted(node, false)
	store.awaitTidy(t)
}
