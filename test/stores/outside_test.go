//go:build outside

package stores

import (
	"testing"

	"varve/test/fixture"
	"varve/test/fixture/azurite"
)

func TestMinIO(t *testing.T) {
	t.Parallel()
	produceEvictReplayRestore(t, fixture.MinIO(t).Store())
}

func TestAzurite(t *testing.T) {
	t.Parallel()
	produceEvictReplayRestore(t, azurite.Start(t).URL())
}
