package tiers

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestASecondClusterRefusesAnOwnedBucket(t *testing.T) {
	t.Parallel()
	h, bucket := archived(t, 2)
	owner, err := fixture.Admin(t, h.node).BrokerMetadata(fixture.Context(t))
	require.NoError(t, err)
	require.NoError(t, h.node.Stop())
	before, err := bucket.Objects()
	require.NoError(t, err)

	second := fixture.Prepare(t, harness.Options{Store: bucket.URL()})
	require.NoError(t, second.Launch())
	require.EqualError(t, second.Wait(fixture.Context(t)), "exit status 1")
	require.Contains(t, second.Log(), owner.Cluster, "it must name the owner")

	after, err := bucket.Objects()
	require.NoError(t, err)
	require.Equal(t, before, after)
	h.crash(t)
	h.writeBlocks(t, 1, 0)
	h.AwaitEviction(t)
	h.requireContent(t)
}
