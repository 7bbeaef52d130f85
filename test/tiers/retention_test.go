package tiers

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/objectstore/s3/s3test"
	"varve/test/fixture"
	"varve/test/harness"
)

// overheadBytes is more than indexes, footers and manifests take in these tests, and far less than a block.
const overheadBytes = 100_000

// startDeleting starts a node that deletes objects without the usual grace, and returns its bucket's folder.
func startDeleting(t *testing.T) (*harness.Node, string) {
	bucket := t.TempDir()
	return fixture.Start(t, harness.Options{
		Store: harness.FolderStore(bucket), Settings: harness.Settings{"varve.archive.delete.delay.ms": "0"},
	}), bucket
}

func TestRetentionFreesDiskAndBucket(t *testing.T) {
	t.Parallel()
	for tier, settings := range map[string]harness.Settings{
		"local": {"remote.storage.enable": "false"}, "bucket": fixture.Evicting(),
	} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			node, bucket := startDeleting(t)
			h := newHistory(t, node, "retention", settings)
			for _, hours := range []time.Duration{9, 9, 1, 1, 1, 1} {
				h.writeBlocks(t, 1, hours*time.Hour)
				if tier == "bucket" {
					h.AwaitEviction(t) // an object for each block
				}
			}
			requireKeeps := func(blocks int64, limit harness.Settings) {
				fixture.AlterTopic(t, node, h.Topic, limit)
				h.start = h.end - blocks
				fixture.Eventually(t, func(t require.TestingT) {
					require.Equal(t, h.start, h.Offset(t, fixture.Earliest), "the start under %v", limit)
					require.InDelta(t, blocks*blockBytes, total(node.Segments())+total(harness.Files(bucket)), overheadBytes)
				})
				h.requireContent(t)
			}

			requireKeeps(4, harness.Settings{"retention.ms": strconv.Itoa(5 * 3_600_000)})
			// As in Kafka, a segment goes only if the log stays above the limit without it.
			requireKeeps(2, harness.Settings{"retention.bytes": strconv.Itoa(blockBytes * 3 / 2)})
			requireKeeps(0, harness.Settings{"retention.ms": "60000"})

			fixture.AlterTopic(t, node, h.Topic, harness.Settings{"retention.ms": "-1", "retention.bytes": "-1"})
			h.crash(t)
			h.writeBlocks(t, 1, 0)
			h.requireContent(t)
		})
	}
}

func TestDeletingATopicEmptiesDiskAndBucket(t *testing.T) {
	t.Parallel()
	node, bucket := startDeleting(t)
	kept := newHistory(t, node, "kept", fixture.Evicting())
	kept.writeBlocks(t, 1, 0)
	kept.AwaitEviction(t)
	objects, segments := harness.Files(bucket), node.Segments()

	doomed := newHistory(t, node, "doomed", harness.Settings{"varve.archive.lag.ms": "100"})
	doomed.writeBlocks(t, 3, 0)
	doomed.awaitUpload(t)
	require.Greater(t, total(node.Segments()), int64(3*blockBytes))
	require.Greater(t, total(harness.Files(bucket)), int64(4*blockBytes))

	_, err := fixture.Admin(t, node).DeleteTopic(fixture.Context(t), doomed.Topic)
	require.NoError(t, err)
	successor := newHistory(t, node, doomed.Topic, harness.Settings{"remote.storage.enable": "false"})
	successor.requireContent(t)
	fixture.Eventually(t, func(t require.TestingT) {
		require.Equal(t, total(segments), total(node.Segments()), "the bytes in local segments")
		left := harness.Files(bucket)
		maps.DeleteFunc(left, func(path string, _ int64) bool { return strings.Contains(path, "/catalog/") })
		require.Subset(t, objects, left, "the objects")
	})
	kept.requireContent(t)
}

func TestDeletingATopicFinishesAfterAnOutageAndACrash(t *testing.T) {
	t.Parallel()
	bucket := fixture.Bucket(t)
	node := fixture.Start(t, harness.Options{Store: bucket.URL(), Settings: harness.Settings{"varve.archive.delete.delay.ms": "0"}})
	doomed := newHistory(t, node, "doomed", fixture.Evicting())
	doomed.writeBlocks(t, 3, 0)
	doomed.AwaitEviction(t)
	left := func(t require.TestingT) (areas []string) {
		objects, err := bucket.Objects()
		require.NoError(t, err)
		for _, object := range objects {
			if area, _, _ := strings.Cut(object.Name, "/"); slices.Contains([]string{"commits", "manifests", "segments"}, area) {
				areas = append(areas, area)
			}
		}
		return slices.Compact(areas)
	}

	bucket.SetOutage(s3test.Refuse)
	_, err := fixture.Admin(t, node).DeleteTopic(fixture.Context(t), doomed.Topic)
	require.NoError(t, err)
	node.Kill()
	require.NoError(t, node.Start())

	// The second crash comes in the middle of the deletion, which gets no further than the segments.
	bucket.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.URL.Query().Get("prefix"), "segments/") {
			return false
		}
		w.WriteHeader(http.StatusForbidden)
		return true
	})
	bucket.SetOutage(s3test.Up)
	fixture.Eventually(t, func(t require.TestingT) { require.Equal(t, []string{"segments"}, left(t)) })
	node.Kill()
	bucket.SetInterceptor(nil)
	require.NoError(t, node.Start())
	fixture.Eventually(t, func(t require.TestingT) { require.Empty(t, left(t)) })
}
