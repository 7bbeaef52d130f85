package restore

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestWhatComesBackAndWhatIsCut(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	old := fixture.Start(t, b.options())
	id := fixture.CreateTopic(t, old, "events", 1, fixture.Evicting())
	archive(t, old, "events", numbered("old", 10)...)
	fixture.AlterTopic(t, old, "events", harness.Settings{"varve.archive.lag.ms": "3600000", "max.message.bytes": "4321"})
	oldProducer := producer(t, old)
	send(t, oldProducer, "events", 0, numbered("lost", 5)...)
	fixture.CreateTopic(t, old, "local", 2, harness.Settings{"remote.storage.enable": "false"})
	send(t, oldProducer, "local", 0, "lost")
	gone := fixture.CreateTopic(t, old, "gone", 1, fixture.Evicting())
	archive(t, old, "gone", "deleted")
	deleteTopic(t, old, "gone")
	commit(t, old, "behind", "events", 4)
	commit(t, old, "ahead", "events", 15)
	_, err := fixture.Admin(t, old).AlterBrokerConfigs(fixture.Context(t), []kadm.AlterConfig{{Name: "leader.replication.throttled.rate", Value: new("98765")}})
	require.NoError(t, err)
	b.awaitCatalog(t, "cluster", "98765")
	b.awaitCatalog(t, "offsets", `"ahead"`)
	b.awaitCatalog(t, "offsets", `"behind"`)
	oldID, _, err := oldProducer.ProducerID(fixture.Context(t))
	require.NoError(t, err)
	destroy(t, old)

	node := restoreOne(t, 1, b.options("varve.archive.delete.delay.ms=0"))
	require.Contains(t, node.Log(), "partition=events/0 start=0 end=10")
	require.Contains(t, node.Log(), "partition=local/1 start=0 end=0")
	require.Equal(t, []string{"events", "local"}, topicNames(t, node))
	newProducer := producer(t, node)
	send(t, newProducer, "events", 0, numbered("new", 10)...)
	require.Equal(t, append(numbered("old", 10), numbered("new", 10)...), read(t, node, "events"))
	require.Empty(t, read(t, node, "local"))
	require.Equal(t, kadm.Offset{Topic: "events", TopicID: id, At: 4, LeaderEpoch: -1, Metadata: "of behind"}, committed(t, node, "behind", "events"))
	require.EqualValues(t, 10, committed(t, node, "ahead", "events").At, "the group would skip the new records")

	newID, _, err := newProducer.ProducerID(fixture.Context(t))
	require.NoError(t, err)
	require.Greater(t, newID, oldID+1_000_000)
	admin := fixture.Admin(t, node)
	var ask kadm.OffsetForLeaderEpochRequest
	ask.Add("events", 0, 0)
	ends, err := admin.OffsetForLeaderEpoch(fixture.Context(t), ask)
	require.NoError(t, err)
	require.EqualValues(t, 10, ends["events"][0].EndOffset, "a consumer that read the lost tail must learn where the log was cut")
	topicSettings, err := admin.DescribeTopicConfigs(fixture.Context(t), "events")
	require.NoError(t, err)
	require.Equal(t, "4321", valueOf(topicSettings, "max.message.bytes"))
	clusterSettings, err := admin.DescribeBrokerConfigs(fixture.Context(t))
	require.NoError(t, err)
	require.Equal(t, "98765", valueOf(clusterSettings, "leader.replication.throttled.rate"))

	goneObjects := "segments/" + base64.RawURLEncoding.EncodeToString(gone[:])
	require.NotEmpty(t, b.names(goneObjects))
	require.Zero(t, resumeRetention(t, node, "--yes").Status)
	fixture.Eventually(t, func(t require.TestingT) {
		require.Empty(t, b.names(goneObjects), "the purge that the old cluster owed")
		require.Len(t, b.names("catalog/cluster"), 1)
		require.LessOrEqual(t, len(b.names("catalog/offsets")), 2)
	})
}

func valueOf(described kadm.ResourceConfigs, name string) string {
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	return ""
}

func TestMarkersThatWereNotArchivedAreWrittenAgain(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	old := fixture.Start(t, b.options())
	fixture.CreateTopic(t, old, "ledger", 1, harness.Settings{"segment.bytes": "1048576", "local.retention.ms": "1"})
	kept, dropped := producer(t, old, kgo.TransactionalID("kept")), producer(t, old, kgo.TransactionalID("dropped"))
	require.NoError(t, kept.BeginTransaction())
	require.NoError(t, dropped.BeginTransaction())
	send(t, kept, "ledger", 0, "committed")
	send(t, dropped, "ledger", 0, "aborted")
	// The second of these begins a segment, which gets the markers and is never sealed.
	filler := strings.Repeat("x", 600_000)
	send(t, dropped, "ledger", 0, filler)
	send(t, dropped, "ledger", 0, filler)
	require.NoError(t, kept.EndTransaction(fixture.Context(t), kgo.TryCommit))
	require.NoError(t, dropped.EndTransaction(fixture.Context(t), kgo.TryAbort))
	ledger := fixture.Open(t, old, "ledger", 0)
	fixture.Eventually(t, func(t require.TestingT) { require.EqualValues(t, 3, ledger.Offset(t, fixture.EarliestLocal)) })
	destroy(t, old)

	node := restoreOne(t, 1, b.options())
	require.Contains(t, node.Log(), "partition=ledger/0 start=0 end=3")
	require.Equal(t, []string{"committed"}, read(t, node, "ledger"))
	again := producer(t, node, kgo.TransactionalID("dropped"))
	require.NoError(t, again.BeginTransaction())
	send(t, again, "ledger", 0, "later")
	require.NoError(t, again.EndTransaction(fixture.Context(t), kgo.TryCommit))
	require.Equal(t, []string{"committed", "later"}, read(t, node, "ledger"))
}

func TestOnlyTheBucketsOwnGenerationIsTakenOver(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	refused := func(node *harness.Node, cause string) {
		t.Helper()
		before := b.names("")
		require.NoError(t, node.Launch())
		require.EqualError(t, node.Wait(fixture.Context(t)), "exit status 1")
		require.Contains(t, node.Log(), cause)
		require.Equal(t, before, b.names(""))
	}
	refused(fixture.Prepare(t, fixture.Restoring(b.options(), 1)), "holds no cluster to restore")
	old := fixture.Start(t, b.options())
	fixture.CreateTopic(t, old, "events", 1, fixture.Evicting())
	archive(t, old, "events", "first")
	destroy(t, old)

	node := fixture.Prepare(t, b.options())
	refused(node, "pass --restore 1")
	node.Flags = []string{"--restore", "2"}
	refused(node, "the store is at generation 1, not 2")
	node.Flags = []string{"--restore", "1"}
	require.NoError(t, node.Start())
	archive(t, node, "events", "second")
	require.NoError(t, node.Restart())
	require.Equal(t, []string{"first", "second"}, read(t, node, "events"))
	require.Len(t, b.names("owners"), 2)

	destroy(t, node)
	refused(node, "the store is at generation 2, not 1")
	node.Flags = []string{"--restore", "2"}
	require.NoError(t, node.Start())
	require.Equal(t, []string{"first", "second"}, read(t, node, "events"))
}

func TestARestoreGoesOnAfterACrashAndDownloadsNoRecords(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	old := fixture.StartCluster(t, 1, b.options()).Nodes[0]
	ids := map[string]string{}
	for _, topic := range []string{"a", "b", "c"} {
		id := fixture.CreateTopic(t, old, topic, 1, fixture.Evicting())
		ids[topic] = base64.RawURLEncoding.EncodeToString(id[:])
		archive(t, old, topic, topic+"1")
		archive(t, old, topic, topic+"2")
	}
	commit(t, old, "readers", "c", 1)
	b.awaitCatalog(t, "offsets", `"readers"`)
	destroy(t, old)
	hide := func(name string) (show func()) {
		hidden, path := filepath.Join(t.TempDir(), "hidden"), filepath.Join(string(b), name)
		require.NoError(t, os.Rename(path, hidden))
		return func() { require.NoError(t, os.Rename(hidden, path)) }
	}
	showRoots, showRecords := hide("manifests/"+ids["b"]), hide(b.names("segments/" + ids["a"])[0])

	cluster, err := harness.NewCluster(fixture.Binary(t), t.TempDir(), 3, fixture.Restoring(b.options(), 1))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	for _, node := range cluster.Nodes {
		require.NoError(t, node.Launch())
	}
	fixture.Eventually(t, func(t require.TestingT) {
		require.Contains(t, fmt.Sprint(cluster.Nodes[0].Log(), cluster.Nodes[1].Log(), cluster.Nodes[2].Log()), "manifests/"+ids["b"])
	})
	cluster.Close()
	for _, node := range cluster.Nodes {
		require.NotContains(t, node.Log(), "msg=ready", "a cluster that lacks a topic must not serve")
		node.Flags = node.Flags[2:] // the metadata alone says that a restore is under way
	}
	require.Equal(t, b.names("catalog/cluster"), ofFirstGeneration(b.names("catalog/cluster")), "a catalog that lacks a topic must not be written")
	showRoots()
	require.NoError(t, cluster.Start())
	node := cluster.Nodes[0]
	send(t, producer(t, node), "a", 0, "a3")
	showRecords()
	require.Equal(t, []string{"a1", "a2", "a3"}, read(t, node, "a"))
	require.Equal(t, []string{"b1", "b2"}, read(t, node, "b"))
	require.Equal(t, []string{"c1", "c2"}, read(t, node, "c"))
	require.EqualValues(t, 1, committed(t, node, "readers", "c").At)
	require.Len(t, b.names("owners"), 2)
}

func TestRetentionWaitsForTheOperator(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	old := fixture.Start(t, b.options())
	fixture.CreateTopic(t, old, "events", 1, fixture.Evicting())
	archive(t, old, "events", "old")
	destroy(t, old)
	before := b.names("")

	// Under these defaults all that was restored has expired.
	node := restoreOne(t, 1, b.options("log.retention.ms=1", "varve.archive.delete.delay.ms=0"))
	archive(t, node, "events", "new")
	require.NoError(t, node.Restart())
	archive(t, node, "events", "newer")
	require.Contains(t, fixture.Output(t, "", fixture.Binary(t), "cluster", "status", "--brokers", node.Broker()), "Retention is paused")
	require.Contains(t, resumeRetention(t, node).Stderr, "pass --yes")
	require.Equal(t, "Would resume retention.\n", resumeRetention(t, node, "--dry-run").Stdout)
	require.Equal(t, []string{"old", "new", "newer"}, read(t, node, "events"))
	require.Subset(t, b.names(""), before)

	require.JSONEq(t, `{"was_paused":true,"dry_run":false}`, resumeRetention(t, node, "--yes", "--json").Stdout)
	events := fixture.Open(t, node, "events", 0)
	fixture.Eventually(t, func(t require.TestingT) {
		require.EqualValues(t, 4, events.Offset(t, fixture.Earliest))
		require.Empty(t, b.names("segments"))
	})
	require.Equal(t, "Retention is not paused.\n", resumeRetention(t, node).Stdout)
}

func TestACoordinatorThatLostItsLogReloadsOffsets(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	node := fixture.Start(t, b.options("metadata.log.dir="+t.TempDir()))
	fixture.CreateTopic(t, node, "events", 1, fixture.Evicting())
	archive(t, node, "events", numbered("old", 10)...)
	fixture.AlterTopic(t, node, "events", harness.Settings{"varve.archive.lag.ms": "3600000"})
	send(t, producer(t, node), "events", 0, numbered("lost", 5)...)
	commit(t, node, "behind", "events", 4)
	commit(t, node, "ahead", "events", 15)
	b.awaitCatalog(t, "offsets", `"ahead"`)
	b.awaitCatalog(t, "offsets", `"behind"`)

	destroy(t, node)
	require.NoError(t, node.Start())
	send(t, producer(t, node), "events", 0, numbered("new", 10)...)
	require.EqualValues(t, 4, committed(t, node, "behind", "events").At)
	require.EqualValues(t, 10, committed(t, node, "ahead", "events").At)

	// The catalog is read once, and does not come back over later commits.
	node.Settings["varve.catalog.interval.ms"] = "3600000"
	require.NoError(t, node.Restart())
	_, err := fixture.Admin(t, node).DeleteGroup(fixture.Context(t), "behind")
	require.NoError(t, err)
	node.Kill()
	require.NoError(t, node.Start())
	require.Zero(t, committed(t, node, "behind", "events"))
}
