package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/objectstore"
	"varve/objectstore/file"
	"varve/test/fixture"
	"varve/test/harness"
)

// copyNew copies the objects that one folder store has and another lacks, each before whatever refers to it.
func copyNew(t *testing.T, from, to string) {
	source, err := file.Open(from)
	require.NoError(t, err)
	target, err := file.Open(to)
	require.NoError(t, err)
	for _, prefix := range []string{"owners/", "catalog/", "segments/", "manifests/", "commits/"} {
		for found, err := range source.List(t.Context(), prefix, "") {
			require.NoError(t, err)
			data, err := os.ReadFile(filepath.Join(from, found.Name))
			require.NoError(t, err)
			if err := target.Create(t.Context(), found.Name, data); err != nil {
				require.ErrorIs(t, err, objectstore.ErrExists)
			}
		}
	}
}

// The old cluster lives on and uploads to both partitions. Its writes reach the bucket by way of a copy, so that it
// never sees the marker that would stop it.
func TestItFollowsARestore(t *testing.T) {
	t.Parallel()
	own, dir := t.TempDir(), t.TempDir()
	old := newSite(t, harness.FolderStore(own), nil)
	fixture.CreateTopic(t, old.node, "t", 2, nil)
	old.archive(old.numbered("t", 0, 0, 10)...)
	copyNew(t, own, dir)
	replay := fixture.Start(t, replayOptions(harness.FolderStore(dir)))
	reader := consumer(t, replay, "t")
	require.Equal(t, numbers(0, 10), valuesOf(fixture.Poll(t, reader, 10)))

	restored := newSite(t, replay.Store, harness.Settings{"varve.restore": "1"})
	fixture.Eventually(t, func(t require.TestingT) {
		records, err := filepath.Glob(filepath.Join(dir, "commits", "*", "*", "00000002-*"))
		require.NoError(t, err)
		require.Len(t, records, 2, "the restored cluster's first commits")
	})
	old.archive(append(old.numbered("t", 0, 900, 905), old.numbered("t", 1, 900, 905)...)...)
	copyNew(t, own, dir)
	restored.archive(restored.numbered("t", 0, 10, 13)...)

	require.Equal(t, numbers(10, 13), valuesOf(fixture.Poll(t, reader, 3)))
	require.Equal(t, numbers(0, 13), strings.Fields(restored.output("cat", "t")))
	for _, node := range []*harness.Node{replay, restored.startReplay()} {
		awaitBounds(t, node, [2]int64{0, 13}, [2]int64{0, 0})
	}
	v := restored.verify(t, 0)
	require.Empty(t, v.Orphans)
}

func TestItFollowsCompactionInTheBucket(t *testing.T) {
	t.Parallel()
	const keys, versions = 20, 3
	s := newSite(t, harness.FolderStore(t.TempDir()), harness.Settings{"varve.archive.delete.delay.ms": "1000", "log.cleaner.backoff.ms": "50"})
	fixture.CreateTopic(t, s.node, "t", 1, harness.Settings{"cleanup.policy": "compact", "min.compaction.lag.ms": "86400000", "min.cleanable.dirty.ratio": "0"})
	for version := range versions {
		records := s.numbered("t", 0, version*keys, (version+1)*keys)
		for key, record := range records {
			record.Key = fmt.Append(nil, key)
		}
		s.archive(records...)
	}
	replay := s.startReplay()
	require.Equal(t, numbers(0, versions*keys), valuesOf(fixture.Poll(t, consumer(t, replay, "t"), versions*keys)))

	fixture.AlterTopic(t, s.node, "t", harness.Settings{"min.compaction.lag.ms": "0"})
	latest := numbers((versions-1)*keys, versions*keys)
	fixture.Eventually(t, func(t require.TestingT) {
		require.Equal(t, latest, strings.Fields(s.output("cat", "t")))
		v := s.verify(t, 0)
		require.Empty(t, v.Orphans)
		require.Zero(t, v.Garbage.Objects+v.Undecided.Objects)
	})
	fixture.Eventually(t, func(c require.TestingT) {
		reader := consumer(t, replay, "t", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		defer reader.Close()
		require.Equal(c, latest, valuesOf(fixture.Poll(t, reader, keys)))
	})
}
