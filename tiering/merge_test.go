package tiering

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/wire/segment"
)

// The second half comes from a replica whose local compaction had already taken the transaction.
func TestMergingKeepsAnAbortThatOnlyTheEarlierObjectsList(t *testing.T) {
	const batches, half = 64, 32
	w, s := newWorld(t), newSource(3, batches, 100)
	l := w.lead(Policy{Shape: Shape{ObjectBytes: 1 << 20}})
	abort := segment.Abort{ProducerID: 5, First: s.cuts[half-2].End, Marker: s.cuts[half+2].End}
	for i := range batches {
		if s.aborts = nil; i < half {
			s.aborts = segment.Aborts{abort}
		}
		_, err := l.writer.Append(t.Context(), w.pointer, s.sealed(i, i+1), w.now)
		require.NoError(t, err)
	}
	l.rest(keepAll)
	require.Less(t, w.objects(), batches, "the merging must get past that place")

	r, closeReader := w.reader(w.bucket, 1<<20)
	defer closeReader()
	read, err := await(r, w.id, w.pointer, segment.Query{From: abort.First, Until: noLimit, MaxBytes: noLimit})
	require.NoError(t, err)
	read.Release()
	require.Equal(t, segment.Aborts{abort}, read.Aborts)
}

func TestASlowUploadDoesNotUseUpTheDeleteDelay(t *testing.T) {
	w := newWorld(t)
	ended := w.now.Add(10 * testDelay)
	w.archive.clock = func() time.Time { return ended }
	writer := w.elect()
	w.upload(writer, newSource(1, 2, 100), 1)
	require.Positive(t, w.pointer.Garbage)
	require.False(t, w.archive.collects(w.pointer, ended.Add(testDelay-time.Millisecond)))
	require.True(t, w.archive.collects(w.pointer, ended.Add(testDelay)))
}
