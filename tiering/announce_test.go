package tiering

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/faulty"
	"varve/tiering/layout"
	"varve/tiering/manifest"
)

func TestNewLeaderSweepsWhatACrashLeftWithoutAnotherUpload(t *testing.T) {
	s := newSource(1, 2, 100)
	for archived := range 2 {
		for _, crashAt := range []objectstore.Op{objectstore.OpPut, objectstore.OpGet} {
			w := newWorld(t)
			old := w.elect()
			if archived > 0 {
				_, err := old.Append(t.Context(), w.pointer, s.sealed(0, 1), w.now)
				require.NoError(t, err)
				w.settle(old, keepAll)
			}
			before := len(w.names())
			w.store.SetHook(func(_ context.Context, call faulty.Call) faulty.Verdict {
				if call.Op == crashAt || call.Op == objectstore.OpPut {
					return faulty.LandButFail
				}
				return faulty.Pass
			})
			_, err := old.Append(t.Context(), w.pointer, s.sealed(archived, 2), w.now)
			require.Error(t, err)
			w.store.SetHook(nil)

			writer := w.elect()
			require.Equal(t, len(w.names()) > before, writer.Due(w.pointer, keepAll, w.now), "only a partition with orphans has work")
			w.settle(writer, keepAll)
			w.requireNoOrphan()
			require.False(t, w.elect().Due(w.pointer, keepAll, w.now))
		}
	}
}

func TestDeposedLeaderLeavesNothingAfterItsSuccessorHasSwept(t *testing.T) {
	s := newSource(1, 4, 100)
	for _, frozenInUpload := range []bool{false, true} {
		w := newWorld(t)
		old := w.elect()
		w.upload(old, newSource(1, 2, 100), 1)
		stale := w.pointer
		depose := func() {
			w.store.SetHook(nil)
			w.settle(w.elect(), keepAll)
		}
		calledAt := w.now
		if frozenInUpload {
			w.store.SetHook(func(_ context.Context, call faulty.Call) faulty.Verdict {
				if call.Op == objectstore.OpPut {
					depose()
				}
				return faulty.Pass
			})
		} else {
			w.epoch++ // cut off from the metadata, where no swap of its own is even refused
			w.fate, calledAt = func(int) swapFate { return swapFails }, w.now.Add(testDelay/2)
		}
		before := w.names()
		_, err := old.Append(t.Context(), stale, s.sealed(2, 4), calledAt)
		require.Error(t, err)
		if frozenInUpload {
			w.requireNoOrphan()
		} else {
			require.Equal(t, before, w.names())
		}
	}
}

func TestNothingIsDeletedWhilePaused(t *testing.T) {
	w, paused := newWorld(t), true
	w.archive.paused = func() bool { return paused }
	w.upload(w.elect(), newSource(1, 3, 100), 1)
	writer := w.elect()
	w.settle(writer, keepAll)
	require.Error(t, w.archive.Purge(t.Context(), w.id.Topic))
	require.Zero(t, w.store.Counts().ByOp[objectstore.OpDelete])
	paused = false
	w.settle(writer, keepAll)
	w.requireNoOrphan()
}

func TestACommitRecordThatIsWrittenAgainLateGoesWithTheNextGarbage(t *testing.T) {
	w, s := newWorld(t), newSource(1, 3, 100)
	writer := w.elect()
	appendBatch := func(i int) {
		_, err := writer.Append(t.Context(), w.pointer, s.sealed(i, i+1), w.now)
		require.NoError(t, err)
		w.settle(writer, keepAll)
	}
	appendBatch(0)
	first, err := layout.ParseSerial(w.pointer.Root)
	require.NoError(t, err)
	appendBatch(1)
	require.NoError(t, w.bucket.Create(t.Context(), layout.Commits.Name(w.id, first), manifest.EncodeRecord(first)))
	appendBatch(2)
	w.requireNoOrphan()
}
