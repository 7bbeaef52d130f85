package compaction

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// compactedInEveryCodec returns topics that have been compacted, with their tombstones and without, and in either tier.
func compactedInEveryCodec(t *testing.T, node *harness.Node) map[*table][]row {
	tables := map[*table][]row{}
	for name, codec := range codecs() {
		for _, retention := range []time.Duration{0, time.Hour} {
			for _, tiered := range []bool{false, true} {
				tb := newTable(t, node, fmt.Sprintf("%s-%s-%t", name, retention, tiered), retention, tiered, kgo.ProducerBatchCompression(codec))
				tb.churn(750)
				tables[tb] = tb.compacted(retention > 0)
			}
		}
	}
	for tb, want := range tables {
		fixture.Eventually(t, func(t require.TestingT) { require.Equal(t, want, tb.read(t, node), tb.topic) })
	}
	return tables
}

func TestEveryCodecKeepsEachKeysLatestRecord(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, eagerCleaner())
	for tb, want := range compactedInEveryCodec(t, node) {
		partition := fixture.Open(t, node, tb.topic, 0)
		require.Zero(t, partition.Offset(t, fixture.Earliest))
		latest := slices.MaxFunc(want, func(a, b row) int { return int(a.Time - b.Time) })
		require.Equal(t, latest.Offset, partition.Offset(t, fixture.MaxTimestamp))
		require.Equal(t, want[0].Offset, partition.Offset(t, 0))
	}
}

func TestKillsDuringCompactionLoseNothing(t *testing.T) {
	t.Parallel()
	options := eagerCleaner()
	options.Settings["log.cleaner.dedupe.buffer.size"] = "4096"
	node := fixture.Start(t, options)
	tb := newTable(t, node, "table", 0, false)
	drafts := func() int {
		return len(slices.DeleteFunc(slices.Collect(maps.Keys(harness.Files(node.DataDir+"/log"))), func(name string) bool { return !strings.HasSuffix(name, ".draft") }))
	}
	for caught := 0; caught < 3; {
		tb.churn(1000)
		for until := time.Now().Add(2 * time.Second); drafts() == 0 && time.Now().Before(until); {
			continue
		}
		node.Kill()
		caught += drafts()
		require.Less(t, tb.written, 30_000, "no kill fell within a pass")
		require.NoError(t, node.Start())
		tb.requireLatest(node)
	}
	tb.awaitCompacted(node, false)
}

func TestDeletedKeysDoNotReturnFromAFollowerThatWasAway(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartCluster(t, 3, eagerCleaner())
	tb := newTable(t, cluster.Node(1), "table", 0, false, kgo.SeedBrokers(cluster.Brokers()...))
	replicas := tb.awaitInSync(cluster.Node(1), 3).Replicas
	first, second, away := cluster.Node(replicas[0]), cluster.Node(replicas[1]), cluster.Node(replicas[2])
	tb.write(tb.record("doomed", false))
	require.NoError(t, away.Stop())
	tb.write(tb.record("doomed", true))
	for range 2 { // the passes of the second round come after every horizon of the first
		tb.churn(500)
		tb.awaitCompacted(first, true)
	}

	require.NoError(t, away.Start())
	tb.awaitCompacted(first, false)
	tb.awaitInSync(second, 3)
	tb.moveTo(second, away)
	tb.awaitCompacted(away, false)

	// An empty replica copies the compacted log, and the producer goes on there with its next sequence number.
	tb.moveTo(second, first)
	tb.requireLatest(first)
	tb.churn(100)
	tb.awaitCompacted(first, false)
}

func TestGroupOffsetsSurviveCompactionOfTheirTopic(t *testing.T) {
	t.Parallel()
	options := eagerCleaner()
	maps.Copy(options.Settings, harness.Settings{"offsets.topic.num.partitions": "1", "offsets.topic.segment.bytes": "2048", "log.cleaner.delete.retention.ms": "0"})
	node := fixture.Start(t, options)
	fixture.CreateTopic(t, node, "orders", 2, nil)
	admin := fixture.Admin(t, node)
	commit := func(group string, partition int32, at int64) {
		offsets := kadm.Offsets{}
		offsets.AddOffset("orders", partition, at, -1)
		require.NoError(t, admin.CommitAllOffsets(fixture.Context(t), group, offsets))
	}
	commit("quiet", 0, 7)
	commit("deleted", 0, 8)
	deleted, err := admin.DeleteGroup(fixture.Context(t), "deleted")
	require.NoError(t, err)
	require.NoError(t, deleted.Err)
	for i := range int64(200) {
		commit("busy", int32(i%2), i)
	}
	fixture.Eventually(t, func(t require.TestingT) {
		var size int64
		for _, bytes := range node.Segments() {
			size += bytes
		}
		require.Less(t, size, int64(5000), "of over 20,000 written")
	})

	node.Kill()
	require.NoError(t, node.Start())
	for group, want := range map[string]map[int32]int64{"quiet": {0: 7}, "busy": {0: 198, 1: 199}, "deleted": {}} {
		fetched, err := fixture.Admin(t, node).FetchOffsets(fixture.Context(t), group)
		require.NoError(t, err)
		got := map[int32]int64{}
		fetched.Each(func(o kadm.OffsetResponse) { got[o.Partition] = o.At })
		require.Equal(t, want, got, group)
	}
}
