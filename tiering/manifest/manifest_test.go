package manifest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/tiering/layout"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// shelf stores pages and lists by serial.
type shelf struct {
	t       testing.TB
	objects map[layout.Serial][]byte
	last    layout.Serial
	loads   int
}

func newShelf(t testing.TB) *shelf { return &shelf{t: t, objects: map[layout.Serial][]byte{}} }

func (s *shelf) save(data []byte) (layout.Serial, error) {
	s.last = s.last.Next()
	s.objects[s.last] = data
	return s.last, nil
}

func (s *shelf) load(page Entry) ([]Entry, error) {
	s.loads++
	return DecodePage(s.objects[page.Serial], page.Level)
}

func (s *shelf) edit(root *Root, fanout int) *Edit {
	return &Edit{Root: root, Fanout: fanout, Load: s.load, Save: s.save}
}

// discard deletes garbage, each object exactly once.
func (s *shelf) discard(garbage []Garbage) {
	for _, g := range garbage {
		_, exists := s.objects[g.Serial]
		require.True(s.t, exists)
		if g.Level > 0 {
			contents, err := g.DecodeContents(s.objects[g.Serial])
			require.NoError(s.t, err)
			s.discard(contents)
		}
		delete(s.objects, g.Serial)
	}
}

func TestAgainstAList(t *testing.T) {
	for seed := range uint64(15) {
		rng := rand.New(rand.NewPCG(seed, 0))
		s, root, fanout := newShelf(t), &Root{}, 2+int(seed%3)
		var model []Entry
		for range 300 {
			edit := s.edit(root, fanout)
			if n := rng.IntN(200); n >= 8 {
				e := Entry{Extent: segment.Extent{Start: root.End, Size: 1 + rng.Int64N(9), MaxTimestamp: rng.Int64N(999)}, Date: rng.Int64N(100)}
				if n == 8 {
					e.Start, model = e.Start+5, nil
				}
				e.End = e.Start + 1 + kafka.Offset(rng.IntN(4))
				e.Serial, _ = s.save(nil)
				edit.Append(e)
				model = append(model, e)
			} else {
				start, cutoff := root.Start+kafka.Offset(rng.IntN(int(root.End-root.Start+2))/(1+n)), rng.Int64N(90)
				require.NoError(t, edit.Trim(start, func(e Entry, _ int64) bool { return e.Date < cutoff }))
				for len(model) > 0 && (model[0].End <= start || model[0].Date < cutoff) {
					start, model = max(start, model[0].End), model[1:]
				}
				require.Equal(t, min(start, root.End), root.Start)
			}
			data, err := edit.Finish()
			require.NoError(t, err)
			root, err = DecodeRoot(data)
			require.NoError(t, err)
			require.LessOrEqual(t, len(root.Entries), 2*fanout*9)
			require.LessOrEqual(t, len(root.Garbage), 2*fanout*9)

			var objects []Entry
			reachable := 0
			require.NoError(t, Walk(root.Entries, s.load, func(e Entry) Step {
				if reachable++; e.Level == 0 {
					objects = append(objects, e)
				}
				return Enter
			}))
			require.True(t, slices.Equal(model, objects))
			p, all := root.Pointer(s.last), Summarize(model)
			require.Equal(t, [3]int64{all.Size, all.MaxTimestamp, all.Date}, [3]int64{p.Bytes, p.MaxTimestamp, p.LatestDate})
			if len(model) > 0 {
				require.Equal(t, model[0], root.First)
			}
			if rng.IntN(60) == 0 {
				s.discard(root.Garbage)
				root.Garbage = nil
				require.Len(t, s.objects, reachable)
			}
		}
	}
}

func TestAMillionObjectsCostTwoPagesALookup(t *testing.T) {
	const objects, fanout = 1_000_000, 256
	s, root := newShelf(t), &Root{}
	edit := s.edit(root, fanout)
	var data []byte
	for n := range kafka.Offset(objects) {
		edit.Append(Entry{Extent: segment.Extent{Start: n, End: n + 1, Size: 128 << 20}})
		if n%250 == 249 {
			var err error
			data, err = edit.Finish()
			require.NoError(t, err)
		}
	}
	require.Less(t, len(data), 16<<10)
	for _, offset := range []kafka.Offset{0, 456_789, objects - 1} {
		var found Entry
		s.loads = 0
		require.NoError(t, Walk(root.Entries, s.load, func(e Entry) Step {
			if found = e; e.End <= offset {
				return Skip
			} else if e.Level > 0 {
				return Enter
			}
			return Stop
		}))
		require.Equal(t, offset, found.Start)
		require.LessOrEqual(t, s.loads, 2)
	}
	s.loads = 0
	require.NoError(t, edit.Trim(900_001, func(Entry, int64) bool { return false }))
	require.Equal(t, 2, s.loads)
	require.Less(t, len(root.Garbage), 3*fanout)
}
