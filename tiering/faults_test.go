package tiering

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/faulty"
	"varve/wire/segment"
)

// runWorkload uploads and trims as a broker would, trying again after each error, by a new leader if crash says so.
// After every call, each pointer that was current within the delete delay must have all its objects.
func runWorkload(w *world, s *source, crash func() bool) {
	t, writer, keep := w.t, w.elect(), keepAll
	type replaced struct {
		names []string
		at    int64
	}
	var recent []replaced
	for step := 0; w.pointer.End < s.index.End || writer.Due(w.pointer, keep, w.now); step++ {
		require.Less(t, step, 2000, "no progress")
		var err error
		from := s.batchAt(w.pointer.End)
		if keep.Start = s.cuts[from/10*7].End + min(w.pointer.End, 1); writer.Due(w.pointer, keep, w.now) && (step%2 == 0 || from == len(s.batches)) {
			_, err = writer.Maintain(t.Context(), w.pointer, keep, w.now)
		} else if from < len(s.batches) {
			_, err = writer.Append(t.Context(), w.pointer, s.sealed(from, min(from+1+step%2, len(s.batches))), w.now)
		}
		if err != nil && crash() {
			writer = w.elect()
		}
		if w.pointer.Root != "" {
			recent = append(recent, replaced{w.referenced(w.pointer), w.now.UnixMilli()})
		}
		present := w.names()
		recent = slices.DeleteFunc(recent, func(old replaced) bool { return w.now.UnixMilli()-old.at >= testDelay.Milliseconds() })
		for _, old := range recent {
			for _, name := range old.names {
				if _, found := slices.BinarySearch(present, name); !found {
					require.Failf(t, "deleted too early", "%s, at step %d", name, step)
				}
			}
		}
		w.now = w.now.Add(testDelay / 5)
	}
	w.store.SetHook(nil)
	w.fate = func(int) swapFate { return swapWorks }
	keep.Start = s.cuts[len(s.batches)/10*7].End + 1
	w.settle(writer, keep)
	w.requireHolds(s, keep.Start)
	w.requireNoOrphan()
}

func TestFailureAtEachCall(t *testing.T) {
	s := newSource(1, 14, 100)
	clean := newWorld(t)
	first := clean.store.Counts().Calls
	runWorkload(clean, s, nil)
	require.Positive(t, clean.store.Counts().ByOp[objectstore.OpDelete])
	for _, crashes := range []bool{false, true} {
		crash := func() bool { return crashes }
		for _, verdict := range []faulty.Verdict{faulty.Fail, faulty.LandButFail, faulty.CutShort} {
			t.Run(fmt.Sprintf("store verdict %d, crash %v", verdict, crashes), func(t *testing.T) {
				t.Parallel()
				for call := first; call < clean.store.Counts().Calls; call++ {
					w := newWorld(t)
					w.store.SetHook(faulty.FailAt(call, verdict))
					runWorkload(w, s, crash)
				}
			})
		}
		for _, fate := range []swapFate{swapFails, swapLandsButFails, swapLandsLate} {
			t.Run(fmt.Sprintf("swap fate %d, crash %v", fate, crashes), func(t *testing.T) {
				for swap := range clean.swaps {
					w := newWorld(t)
					w.fate = func(n int) swapFate {
						if n == swap {
							return fate
						}
						return swapWorks
					}
					runWorkload(w, s, crash)
				}
			})
		}
	}
}

func TestManyFailuresNeverReuseAName(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 2))
		w := newWorld(t)
		written := map[string]bool{}
		w.store.SetHook(func(_ context.Context, call faulty.Call) faulty.Verdict {
			if call.Op == objectstore.OpPut && call.Name[0] != 'c' { // a commit record is repeated, with the same bytes
				require.False(t, written[call.Name], call.Name)
				written[call.Name] = true
			}
			if rng.IntN(25) == 0 {
				return faulty.Verdict(1 + rng.IntN(3))
			}
			return faulty.Pass
		})
		w.fate = func(int) swapFate { return swapFate(max(rng.IntN(16)-12, 0)) }
		s := newSource(seed, 45, 100)
		runWorkload(w, s, func() bool { return rng.IntN(3) == 0 })
	}
}

func TestDeposedWriterHarmsNothing(t *testing.T) {
	s := newSource(3, 30, 100)
	for frozenAt := range 3 {
		w := newWorld(t)
		old := w.elect()
		_, err := old.Append(t.Context(), w.pointer, s.sealed(0, 2), w.now)
		require.NoError(t, err)

		// The old leader freezes in one of its calls to the store, and wakes after its successor has moved on.
		var successor *Writer
		stale, freeze := w.pointer, w.store.Counts().Calls+frozenAt
		w.store.SetHook(func(_ context.Context, call faulty.Call) faulty.Verdict {
			if call.Seq == freeze {
				successor = w.elect()
				w.upload(successor, s, 3)
			}
			return faulty.Pass
		})
		_, err = old.Append(t.Context(), stale, s.sealed(2, 7), w.now)
		require.Error(t, err)

		current := w.pointer
		for _, p := range []segment.Pointer{stale, current} {
			_, err = old.Maintain(t.Context(), p, Retention{}, w.now.Add(10*testDelay))
			require.Error(t, err)
		}
		require.Equal(t, current, w.pointer)
		w.settle(successor, keepAll)
		w.requireHolds(s, 0)
		w.requireNoOrphan()
	}
}

func TestLateRecordRestartsTheDeleteDelay(t *testing.T) {
	w, s := newWorld(t), newSource(4, 2, 100)
	writer := w.elect()
	_, err := writer.Append(t.Context(), w.pointer, s.sealed(0, 1), w.now)
	require.NoError(t, err)
	recorded := w.referenced(w.pointer)
	w.store.SetHook(faulty.FailAt(w.store.Counts().Calls+3, faulty.Fail))
	p, err := writer.Append(t.Context(), w.pointer, s.sealed(1, 2), w.now)
	require.ErrorIs(t, err, faulty.ErrInjected)
	require.Equal(t, w.pointer, p)
	require.False(t, p.Recorded)

	w.now, writer = w.now.Add(10*testDelay), w.elect()
	p, err = writer.Maintain(t.Context(), p, keepAll, w.now)
	require.NoError(t, err)
	require.True(t, p.Recorded)
	require.Subset(t, w.names(), recorded, "readers of the bucket used the older root until a moment ago")
	w.settle(writer, keepAll)
	w.requireNoOrphan()
}
