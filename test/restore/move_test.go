package restore

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
)

// copyTo copies the objects under a prefix, as a tool that syncs buckets does.
func (b bucket) copyTo(t *testing.T, to bucket, prefix string) {
	for _, name := range b.names(prefix) {
		data, err := os.ReadFile(filepath.Join(string(b), name))
		require.NoError(t, err)
		path := filepath.Join(string(to), name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, data, 0o644))
	}
}

func TestAClusterMovesToACopyOfItsBucket(t *testing.T) {
	t.Parallel()
	b, moved := newBucket(t), newBucket(t)
	node := fixture.Start(t, b.options())
	fixture.CreateTopic(t, node, "events", 1, fixture.Evicting())
	archive(t, node, "events", "first")
	b.copyTo(t, moved, "segments")
	archive(t, node, "events", "second")
	require.NoError(t, node.Stop())
	b.copyTo(t, moved, "")
	require.NoError(t, os.RemoveAll(string(b)))

	node.Store = moved.options().Store
	require.NoError(t, node.Start())
	fixture.CreateTopic(t, node, "later", 1, fixture.Evicting())
	archive(t, node, "events", "third")
	archive(t, node, "later", "only")
	require.Equal(t, []string{"first", "second", "third"}, read(t, node, "events"))
	destroy(t, node)

	node = restoreOne(t, 1, moved.options())
	require.Equal(t, []string{"first", "second", "third"}, read(t, node, "events"))
	require.Equal(t, []string{"only"}, read(t, node, "later"))
}

func TestACopyOfABucketInUseCanBeRestored(t *testing.T) {
	t.Parallel()
	b, copied := newBucket(t), newBucket(t)
	live := fixture.Start(t, b.options())
	fixture.CreateTopic(t, live, "events", 1, fixture.Evicting())
	for _, prefix := range []string{"commits", "catalog", "manifests", "segments", "owners"} {
		archive(t, live, "events", "before "+prefix)
		b.copyTo(t, copied, prefix)
	}

	node := restoreOne(t, 1, copied.options())
	require.Equal(t, []string{"before commits"}, read(t, node, "events"))
	require.Len(t, b.names("owners"), 1)
	archive(t, live, "events", "after")
}
