package tiers

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

func TestAFlippedBitInAnObjectIsNeverServed(t *testing.T) {
	t.Parallel()
	for _, codec := range []string{"none", "zstd"} {
		t.Run(codec, func(t *testing.T) {
			t.Parallel()
			settings := fixture.Evicting()
			settings["varve.archive.compression"] = codec
			h := newHistory(t, fixture.Start(t, harness.Options{}), "events", settings)
			var text []byte
			for i := range 20_000 {
				text = strconv.AppendInt(text, int64(i), 10)
			}
			h.write(t, batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: text}))
			h.AwaitEviction(t)
			objects := slices.Collect(maps.Keys(harness.Files(filepath.Join(h.node.DataDir, "archive", "segments"))))
			require.Len(t, objects, 1)
			whole, err := os.ReadFile(objects[0])
			require.NoError(t, err)

			// The first is in the batch's offset, which the batch's own checksum leaves out. The last is in the footer.
			for flips, pos := range []int{7, len(whole) / 2, len(whole) - 12} {
				damaged := slices.Clone(whole)
				damaged[pos] ^= 1
				require.NoError(t, os.WriteFile(objects[0], damaged, 0o600))
				logged := len(h.node.Log())
				h.restart(t)
				fixture.Eventually(t, func(c require.TestingT) {
					answer := h.Fetch(c, 0, 1<<20)
					require.Empty(t, answer.RecordBatches, "flip %d was served", flips)
					require.ErrorIs(c, kerr.ErrorForCode(answer.ErrorCode), kerr.KafkaStorageError)
					require.True(c, strings.Contains(h.node.Log()[logged:], filepath.Base(objects[0])), "the log must name the object")
				})
			}

			require.NoError(t, os.WriteFile(objects[0], whole, 0o600))
			fixture.Eventually(t, func(t require.TestingT) { require.NotEmpty(t, h.Fetch(t, 0, 1<<20).RecordBatches) })
			h.requireContent(t)
		})
	}
}
