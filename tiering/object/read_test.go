package object

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// noisy is an object of batches of many sizes, and the file that it reads them from.
func noisy(t *testing.T, random *rand.Rand) (built *Built, file []byte) {
	const count = 40
	for i := range count {
		value := make([]byte, random.IntN(1<<random.IntN(20)))
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(value)
		b := batch.Build(batch.Record{Value: value})
		b.Place(kafka.Offset(i), 0)
		file = append(file, b...)
	}
	built, err := Build(segment.Sealed{Range: segment.Range{File: bytes.NewReader(file), Len: int64(len(file))}, End: count, Epochs: segment.Epochs{{}}}, 100_000)
	require.NoError(t, err)
	return built, file
}

// somewhere favours the edges of marks.
func somewhere(random *rand.Rand, size int64) int64 {
	pos := random.Int64N(size + markBytes)
	if random.IntN(2) == 0 {
		pos += random.Int64N(3) - 1 - pos%markBytes
	}
	return min(max(pos, 0), size)
}

func TestAnyRangeHasItsChecksum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	built, file := noisy(t, random)
	data, err := io.ReadAll(io.NewSectionReader(built, 0, built.Size()))
	require.NoError(t, err)
	require.True(t, bytes.HasPrefix(data, file))
	for _, c := range built.footer.Chunks {
		require.Equal(t, batch.Checksum(data[c.Pos:][:c.Len]), c.Checksum)
	}
	for range 1000 {
		a, b := somewhere(random, built.Size()), somewhere(random, built.Size())
		from, end := min(a, b), max(a, b)
		sum, err := built.CRC32C(from, end-from)
		require.NoError(t, err)
		require.Equal(t, batch.Checksum(data[from:end]), sum, "[%d, %d)", from, end)
	}
	require.NoError(t, built.Failure())
}

func TestNoReadHandsOutAChangedByte(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	built, file := noisy(t, random)
	size := int64(len(file))
	for range 300 {
		flipped := somewhere(random, size-1)
		from, end := min(somewhere(random, size), flipped), max(somewhere(random, built.Size()), flipped+1)
		file[flipped] ^= 1
		n, err := built.ReadAt(make([]byte, end-from), from)
		require.ErrorAs(t, err, new(*segment.DamageError), "%d in [%d, %d)", flipped, from, end)
		require.Zero(t, n)
		file[flipped] ^= 1
	}
	_, err := built.ReadAt(make([]byte, size), 0)
	require.NoError(t, err)
	require.ErrorAs(t, built.Failure(), new(*segment.DamageError), "a retry that succeeds must not hide the damage")
}
