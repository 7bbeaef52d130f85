package batch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestHigherLevelsCompressBetterAndLoseNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for range 20_000 {
		text = fmt.Appendf(text, "%s=%d,", []string{"colour", "weight", "country"}[random.IntN(3)], random.IntN(50))
	}
	plain := Build(Record{Value: text})
	plain.SetProducer(7, 3, 100)
	for codec, levels := range map[Codec][]int{Gzip: {1, 9}, LZ4: {defaultLZ4Level, 17}, Zstd: {-131072, 22}} {
		var sizes []int
		for _, level := range append(levels, levels...) { // the second time with a writer that has been used
			compressed, err := plain.Recompress(Compression{codec, level}, len(plain))
			require.NoError(t, err)
			restored, err := compressed.WithCodec(None)
			require.NoError(t, err)
			require.Equal(t, plain, restored)
			sizes = append(sizes, len(compressed))
		}
		require.Less(t, sizes[1], sizes[0], "codec %d", codec)
		require.Equal(t, sizes[:2], sizes[2:], "codec %d", codec)
	}
}

func TestNoBatchIsMadeThatCannotBeDecompressed(t *testing.T) {
	_, err := Build(Record{Value: make([]byte, MaxDecompressedBytes)}).Recompress(Compression{Codec: LZ4}, math.MaxInt32)
	require.ErrorIs(t, err, kerr.MessageTooLarge)
}
