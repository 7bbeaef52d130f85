package tiering

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/tiering/object"
	"varve/wire/segment"
)

func BenchmarkIndexForUpload(b *testing.B) {
	sealed := newSource(1, 4096, 16<<10).sealed(0, 4096)
	b.SetBytes(sealed.Len)
	for b.Loop() {
		_, err := object.Build(sealed, chunkBytes)
		require.NoError(b, err)
	}
}

// BenchmarkColdReplay has a store in memory, so it measures the cache and the reader alone.
func BenchmarkColdReplay(b *testing.B) {
	w, s := newWorld(b), newSource(1, 16384, 16<<10)
	w.archive.chunkBytes = chunkBytes
	w.upload(w.elect(), s, 8192)
	b.SetBytes(int64(len(s.data)))
	for b.Loop() {
		r, closeReader := w.reader(w.bucket, 64<<20)
		for offset := w.pointer.Start; offset < w.pointer.End; {
			read, err := await(r, w.id, w.pointer, segment.Query{From: offset, Until: noLimit, MaxBytes: 1 << 20})
			require.NoError(b, err)
			read.Release()
			offset = read.Next
		}
		closeReader()
	}
}
