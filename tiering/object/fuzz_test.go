package object

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/wire/batch"
	"varve/wire/segment"
	"varve/wire/wiretest"
)

// FuzzFooter reads a footer, and then the chunks of an object by what it says.
func FuzzFooter(f *testing.F) {
	_, batches := sample(f)
	f.Add(footerBody(f), batches)
	frame, err := batch.AppendFrame(nil, batches)
	require.NoError(f, err)
	compressed := Chunk{Span: Span{Len: int64(len(frame))}, Codec: Zstd}
	compressed.Index.End, compressed.Index.Size = 11, int64(len(batches))
	f.Add(wiretest.Body((&Footer{Chunks: []Chunk{compressed}}).encode()), frame)
	f.Add(wiretest.HugeCount(), []byte{})

	f.Fuzz(func(t *testing.T, body, object []byte) {
		var footer *Footer
		wiretest.AllocatesAtMost(t, 128*len(body), func() { footer, _ = decodeBody(body) })
		if footer == nil {
			return
		}
		again, err := DecodeFooter(footer.encode())
		require.NoError(t, err)
		require.Equal(t, footer, again)
		require.True(t, footer.Producers.Pos >= 0 && footer.Producers.Len >= 0, "producers at %v", footer.Producers)
		for _, c := range footer.Chunks {
			require.True(t, c.Pos >= 0 && c.Pos+c.Len > c.Pos, "a chunk at %v", c.Span)
			if c.Pos+c.Len > int64(len(object)) {
				continue
			}
			stored := object[c.Pos:][:c.Len]
			c.Checksum = batch.Checksum(stored)
			plain, err := c.Decode(stored)
			if err != nil {
				continue
			}
			require.Len(t, plain, int(c.Index.Size))
			query := segment.Query{From: c.Index.Start + 1, Until: c.Index.End, MaxBytes: 200, AtLeastOne: true}
			read, _ := c.Index.Locate(bytes.NewReader(plain), query)
			require.True(t, read.Pos >= 0 && read.Len >= 0 && read.Pos+read.Len <= c.Index.Size, "a read of %d at %d", read.Len, read.Pos)
		}
	})
}
