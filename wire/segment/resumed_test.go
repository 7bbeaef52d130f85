package segment

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/wire/batch"
)

func TestOnlyAProducersFirstBatchAfterACutMaySkipAhead(t *testing.T) {
	sent := func(epoch int16, sequence int32) batch.Batch {
		b := batch.Build(batch.Record{})
		b.SetProducer(1, epoch, sequence)
		b.Place(9, 0)
		return b
	}
	var p Producers
	_, err := p.Apply(sent(0, 50), 0)
	require.NoError(t, err)
	require.True(t, p.SkipsLost(sent(0, 70), 10))
	require.True(t, p.SkipsLost(sent(1, 5), 10))
	require.False(t, p.SkipsLost(sent(0, 20), 10), "a repeat of a batch that is in the log")
	require.False(t, p.SkipsLost(sent(0, 70), 9), "it has written since the cut")
}
