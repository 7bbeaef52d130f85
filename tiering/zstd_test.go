package tiering

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/tiering/layout"
	"varve/wire/segment"
)

// stored is the size of the segment objects in the bucket.
func (w *world) stored() (size int64) {
	for found, err := range w.bucket.List(w.t.Context(), string(layout.Segments), "") {
		require.NoError(w.t, err)
		size += found.Size
	}
	return size
}

func TestCompressedObjectsAreServedFromFiles(t *testing.T) {
	w, s := newWorld(t), newSource(1, 200, 400)
	w.archive.scratchDir = t.TempDir()
	writer := w.elect()
	writer.Shape.Zstd = true
	w.upload(writer, s, 50)
	require.Less(t, w.stored(), int64(len(s.data))/2)
	require.EqualValues(t, len(s.data), w.pointer.Bytes, "retention goes by the size of the batches")
	w.requireHolds(s, 0)
	left, err := os.ReadDir(w.archive.scratchDir)
	require.NoError(t, err)
	require.Empty(t, left)

	r, closeReader := w.reader(w.bucket, 4000)
	defer closeReader()
	read, err := await(r, w.id, w.pointer, segment.Query{From: 100, Until: noLimit, MaxBytes: noLimit})
	require.NoError(t, err)
	require.IsType(t, &os.File{}, read.File)
	read.Release()
	data, err := replay(r, w.id, w.pointer)
	require.NoError(t, err)
	require.Equal(t, s.data, data)
}

func TestUploadsGoOnWithoutScratchSpace(t *testing.T) {
	w, s := newWorld(t), newSource(1, 20, 400)
	w.archive.scratchDir = filepath.Join(t.TempDir(), "no folder")
	require.NoError(t, os.WriteFile(w.archive.scratchDir, nil, 0o600))
	writer := w.elect()
	writer.Shape.Zstd = true
	w.upload(writer, s, 10)
	w.requireHolds(s, 0)
}
