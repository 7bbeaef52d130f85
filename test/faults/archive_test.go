//go:build outside

package faults

import (
	"encoding/json"
	"fmt"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
)

// awaitCleanArchive has `varve archive verify` read all of the bucket. It must never find damage, and once the delete
// delay has passed it must find nothing but what is in use.
func (c *cluster) awaitCleanArchive() {
	c.t.Helper()
	type tally struct{ Objects, Bytes int64 }
	var verdict struct {
		Live, Garbage, Undecided, Orphaned, Foreign tally
	}
	c.await("the bucket to hold only what is in use", func() error {
		run := fixture.Run(c.t, "", "env", "NO_PROXY=*", fixture.Binary(c.t), "archive", "verify", "--store", c.bucket.URL(), "--json")
		require.Zero(c.t, run.Status, "verify failed: %s%s", run.Stderr, run.Stdout)
		require.NoError(c.t, json.Unmarshal([]byte(run.Stdout), &verdict))
		if verdict.Garbage.Objects+verdict.Undecided.Objects+verdict.Orphaned.Objects+verdict.Foreign.Objects > 0 {
			return fmt.Errorf("verify says %s", run.Stdout)
		}
		return nil
	})
	require.Positive(c.t, verdict.Live.Objects)
	c.t.Logf("archive: %d objects of %d bytes verified, with no damage and no orphan", verdict.Live.Objects, verdict.Live.Bytes)
}
