package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestSilentNodeOutlivesTheDefaultSessionIfToldTo(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartCluster(t, 1, harness.Options{Settings: harness.Settings{"broker.session.timeout.ms": "8000"}})
	silent, err := cluster.Add()
	require.NoError(t, err)
	require.NoError(t, silent.Start())
	conn := fixture.Dial(t, cluster.Node(1))
	awaitBrokers := func(count int) {
		fixture.Eventually(t, func(t require.TestingT) {
			require.Len(t, fixture.Do[*kmsg.MetadataResponse](t, conn, 9, new(kmsg.MetadataRequest)).Brokers, count)
		})
	}
	awaitBrokers(2)

	frozenAt := time.Now()
	require.NoError(t, silent.Freeze())
	awaitBrokers(1)
	require.Greater(t, time.Since(frozenAt), 4*time.Second)
}
