package admin_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

func TestBatchesAreStoredWithTheTopicsCodec(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	p := peer{t, fixture.Dial(t, node)}
	p.mustCreate(topic("recoded", 1, 1))
	partition, sequence := fixture.Open(t, node, "recoded", 0), int32(0)
	for target, name := range []string{"uncompressed", "gzip", "snappy", "lz4", "zstd", "producer"} {
		p.expect(nil, p.alter(change(ofBroker, "", set, "compression.type="+name)))
		for source := batch.None; source <= batch.Zstd; source++ {
			plain := filler(3000)
			plain.SetProducer(7, 0, sequence)
			sent, err := plain.WithCodec(source)
			require.NoError(t, err)
			for range 2 { // a repeat is known for one
				require.EqualValues(t, sequence, partition.Append(t, sent))
			}
			stored, rest, err := batch.Cut(partition.Fetch(t, int64(sequence), 1<<20).RecordBatches)
			require.NoError(t, err)
			require.Empty(t, rest)
			if name == "producer" {
				target = int(source)
			}
			require.EqualValues(t, target, stored.Codec())
			stored, err = stored.WithCodec(batch.None)
			require.NoError(t, err)
			plain.Place(stored.Start(), stored.LeaderEpoch())
			require.True(t, slices.Equal(plain, stored), "from %d to %s", source, name)
			sequence++
		}
	}

	small, err := filler(3000).WithCodec(batch.Zstd)
	require.NoError(t, err)
	p.expect(nil, p.alter(change(ofTopic, "recoded", set, "compression.type=uncompressed", "segment.bytes=2000")))
	p.expect(kerr.RecordListTooLarge, partition.Produce(t, small).ErrorCode)
	p.expect(nil, p.alter(change(ofTopic, "recoded", set, "max.message.bytes=2000")))
	p.expect(kerr.MessageTooLarge, partition.Produce(t, small).ErrorCode)
	p.expect(nil, p.alter(change(ofTopic, "recoded", set, "compression.type=gzip")))
	p.expect(kerr.MessageTooLarge, partition.Produce(t, filler(3000)).ErrorCode)
	require.EqualValues(t, sequence, partition.Append(t, small))
}
