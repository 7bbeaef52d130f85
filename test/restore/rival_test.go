package restore

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

func ofFirstGeneration(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, "/00000001-") })
}

// An old cluster that deletes nothing and has no news for its catalog does not read the markers for a minute.
func TestAnOldClustersLateCommitsCountForNothing(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	old := fixture.Start(t, b.options())
	for _, topic := range []string{"events", "idle", "empty"} {
		fixture.CreateTopic(t, old, topic, 1, fixture.Evicting())
	}
	archive(t, old, "events", "shared")
	archive(t, old, "idle", "shared")
	commit(t, old, "readers", "events", 0)
	b.awaitCatalog(t, "offsets", `"readers"`)
	old.Settings["varve.catalog.interval.ms"] = "3600000"
	require.NoError(t, old.Restart())
	lateProducer := producer(t, old)
	send(t, lateProducer, "events", 0, "shared too")
	fixture.Open(t, old, "events", 0).AwaitEviction(t)
	b.awaitCatalog(t, "cluster", `"next_producer_id":2000`)
	shared := b.names("segments")

	node := restoreOne(t, 1, b.options("varve.archive.delete.delay.ms=0"))
	require.Zero(t, committed(t, node, "readers", "events").At)
	for _, topic := range []string{"events", "idle", "empty"} {
		send(t, lateProducer, topic, 0, "late")
		fixture.Open(t, old, topic, 0).AwaitEviction(t)
	}
	require.Len(t, ofFirstGeneration(b.names("segments")), len(shared)+3)
	archive(t, node, "events", "restored")
	fixture.Eventually(t, func(t require.TestingT) {
		adopted := map[string]bool{}
		for _, name := range b.names("commits") {
			adopted[path.Dir(name)] = strings.HasPrefix(path.Base(name), "00000002-")
		}
		require.Equal(t, []bool{true, true, true}, slices.Collect(maps.Values(adopted)), "each partition's newest record must be the restored cluster's")
	})
	destroy(t, node)

	third := restoreOne(t, 2, b.options("varve.archive.delete.delay.ms=0"))
	require.Equal(t, []string{"shared", "shared too", "restored"}, read(t, third, "events"))
	require.Equal(t, []string{"shared"}, read(t, third, "idle"))
	require.Empty(t, read(t, third, "empty"))
	require.Zero(t, committed(t, third, "readers", "events").At)

	old.Kill()
	require.Zero(t, resumeRetention(t, third, "--yes").Status)
	fixture.Eventually(t, func(t require.TestingT) {
		require.Equal(t, shared, ofFirstGeneration(b.names("segments")), "the sweep must take the late objects, and only those")
	})
}

func TestAnOldClusterDeletesNothing(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	old := fixture.Start(t, b.options("varve.archive.delete.delay.ms=0"))
	for _, topic := range []string{"expired", "deleted"} {
		fixture.CreateTopic(t, old, topic, 1, fixture.Evicting())
		archive(t, old, topic, "shared")
	}
	node := restoreOne(t, 1, b.options())
	records := b.names("segments")

	fixture.AlterTopic(t, old, "expired", harness.Settings{"retention.ms": "1"})
	deleteTopic(t, old, "deleted")
	fixture.Eventually(t, func(t require.TestingT) {
		require.Contains(t, old.Log(), "a restored cluster has taken over the store")
	})
	require.NoError(t, old.Restart())
	fixture.Eventually(t, func(t require.TestingT) { require.Contains(t, old.Log(), "uploads and deletions are stopped") })
	require.Subset(t, b.names("segments"), records)
	require.Equal(t, []string{"shared"}, read(t, node, "expired"))
	require.Equal(t, []string{"shared"}, read(t, node, "deleted"))
}
