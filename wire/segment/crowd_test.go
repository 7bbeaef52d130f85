package segment

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/batch"
)

func TestAFullLogForgetsOnlyProducersThatAreLongSilent(t *testing.T) {
	var leader, follower Producers
	write := func(id, now int64) error {
		b := batch.Build(batch.Record{})
		b.SetProducer(id, 0, 0)
		if err := leader.Admit(b, now); err != nil {
			return err
		}
		for _, log := range []*Producers{&leader, &follower} {
			if _, err := log.Apply(b, now); err != nil {
				return err
			}
		}
		return nil
	}
	for id := range int64(maxProducers) {
		require.NoError(t, write(id, 1000))
	}
	require.ErrorIs(t, write(maxProducers, crowdedSilenceMillis), kerr.ThrottlingQuotaExceeded)
	require.NoError(t, write(7, crowdedSilenceMillis))
	require.NoError(t, write(batch.NoProducer, crowdedSilenceMillis))
	require.NoError(t, write(maxProducers, crowdedSilenceMillis+2000))
	require.Equal(t, []int{2, 2}, []int{leader.Len(), follower.Len()})
}
