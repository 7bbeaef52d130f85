//go:build outside

package tiers

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"varve/test/fixture"
	"varve/test/harness"
)

// It mounts a filesystem, which takes root.
func TestARealDiskFillsWithTheBucketDown(t *testing.T) {
	t.Parallel()
	const blocks = 80
	bucket, dir := fixture.Bucket(t), t.TempDir()
	require.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", blocks*blockBytes)))
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	node := fixture.Prepare(t, harness.Options{Store: bucket.URL(),
		Settings: harness.Settings{"metadata.log.dir": t.TempDir(), "varve.cache.bytes": segmentBytes}})
	node.DataDir = dir
	require.NoError(t, node.Start())
	outlastOutage(t, node, bucket, blocks)
	require.NotContains(t, node.Log(), "no space left")
}
