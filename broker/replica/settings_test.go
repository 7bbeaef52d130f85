package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/metadata/settings"
	"varve/wire/batch"
	"varve/wire/kafka"
)

func TestBatchThatKeepsItsCodecIsNotCopied(t *testing.T) {
	defaults, _, err := settings.Load(settings.Sources{})
	require.NoError(t, err)
	now := time.Now()
	data := batch.Build(batch.Record{Timestamp: now.UnixMilli(), Value: []byte("value")})
	for _, codec := range []string{"producer", "uncompressed"} {
		checker, topic := newValidator(), defaults.Topic("t", map[string]string{"compression.type": codec}, 1)
		require.Zero(t, testing.AllocsPerRun(100, func() { _, err = checker.validate(data, &topic, now) }), codec)
		require.NoError(t, err)
	}
}

func TestJitterSpreadsPartitionsWithinSegmentMs(t *testing.T) {
	for jitter, shortest := range map[int64]int64{100: 901, 5000: 1} {
		ages := map[int64]bool{}
		for index := range int32(50) {
			p := &Partition{id: kafka.PartitionID{Index: index}, topic: &settings.Topic{SegmentMs: 1000, SegmentJitterMs: jitter}}
			age := p.segmentMs(0)
			require.True(t, shortest <= age && age <= 1000, age)
			require.Equal(t, age, p.segmentMs(0))
			ages[age] = true
		}
		require.Greater(t, len(ages), 25)
	}
}
