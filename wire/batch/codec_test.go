package batch

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestSizesAroundEachGrowthOfTheBuffer(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for len(text) < 2<<20 {
		text = fmt.Appendf(text, `{"id":%d,"name":"customer"}`, rng.IntN(1e6))
	}
	// Java's zstd frames do not state their size.
	stream, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	require.NoError(t, err)
	for _, size := range []int{firstBufferBytes - 1, firstBufferBytes, firstBufferBytes + 1, 300_000, 1 << 20, 1<<20 + 1} {
		plain := text[:size]
		check := func(codec Codec, compressed []byte) {
			got, err := new(decompressor).decompress(codec, compressed, size)
			require.NoError(t, err, "codec %d, %d bytes", codec, size)
			require.True(t, bytes.Equal(plain, got))
			_, err = new(decompressor).decompress(codec, compressed, size-1)
			require.ErrorIs(t, err, kerr.MessageTooLarge, "codec %d, %d bytes", codec, size)
		}
		for codec := Gzip; codec <= Zstd; codec++ {
			compressed, err := Compression{Codec: codec}.appendCompressed(nil, plain)
			require.NoError(t, err)
			check(codec, compressed)
		}
		var unsized bytes.Buffer
		stream.Reset(&unsized)
		for _, part := range [][]byte{plain[:1000], plain[1000:]} {
			_, err = stream.Write(part)
			require.NoError(t, err)
			require.NoError(t, stream.Flush())
		}
		require.NoError(t, stream.Close())
		check(Zstd, unsized.Bytes())
	}
}
