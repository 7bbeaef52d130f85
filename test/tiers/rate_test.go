package tiers

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"varve/test/fixture"
	"varve/test/harness"
)

// At a byte a second the first object is not paid for in a week.
func TestUploadsWaitForTheirRate(t *testing.T) {
	t.Parallel()
	const rate = "remote.log.manager.copy.max.bytes.per.second"
	h := newHistory(t, fixture.Start(t, harness.Options{Settings: harness.Settings{rate: "1"}}), "events", fixture.Evicting())
	h.writeBlocks(t, 5, 0)
	fixture.Eventually(t, func(t require.TestingT) { require.Positive(t, h.Offset(t, fixture.EarliestLocal)) })
	h.requireContent(t)
	require.Zero(t, h.Offset(t, fixture.LatestTiered))

	altered, err := fixture.Admin(t, h.node).AlterBrokerConfigs(fixture.Context(t), []kadm.AlterConfig{{Name: rate, Value: new("1000000000")}})
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
	h.AwaitEviction(t)
	h.requireContent(t)
}
