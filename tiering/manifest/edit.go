package manifest

import (
	"slices"

	"varve/tiering/layout"
	"varve/wire/kafka"
)

// Edit turns a root into its successor. After an error the root must not be used.
type Edit struct {
	Root *Root
	// Now dates new garbage, in milliseconds.
	Now int64
	// Fanout is the number of entries in a page or a garbage list.
	Fanout int
	Load   Loader
	// Save stores a page or a garbage list under a new serial.
	Save func(data []byte) (layout.Serial, error)
}

// Retire adds to the garbage.
func (e *Edit) Retire(g Garbage) {
	g.Since = e.Now
	e.Root.Garbage = append(e.Root.Garbage, g)
}

// Append adds a segment object at the end. If it starts above the end, everything before it goes.
func (e *Edit) Append(entry Entry) {
	r := e.Root
	if entry.Start > r.End || len(r.Entries) == 0 {
		for _, old := range r.Entries {
			e.Retire(old.asGarbage())
		}
		r.Entries, r.Start, r.First = nil, entry.Start, entry
	}
	r.Entries, r.End, r.LastEpoch = append(r.Entries, entry), entry.End, entry.LastEpoch
}

// Trim moves the start up to start, at most to the end, and then past each first object that has expired.
// expired is given the entry and the bytes that would remain without it. It is asked of pages too, and must hold for
// a page only if it holds for every object below.
func (e *Edit) Trim(start kafka.Offset, expired func(entry Entry, remaining int64) bool) error {
	r := e.Root
	r.Start = min(max(r.Start, start), r.End)
	r.First = Entry{}
	for size := Summarize(r.Entries).Size; len(r.Entries) > 0; {
		switch first := r.Entries[0]; {
		case first.End <= r.Start || expired(first, size-first.Size):
			e.Retire(first.asGarbage())
			r.Entries, r.Start, size = r.Entries[1:], max(r.Start, first.End), size-first.Size
		case first.Level == 0:
			r.First = first
			return nil
		default:
			children, err := e.Load(first)
			if err != nil {
				return err
			}
			e.Retire(Garbage{Kind: Page, Serial: first.Serial})
			r.Entries = slices.Concat(children, r.Entries[1:])
		}
	}
	return nil
}

// Discard gives up every object, and leaves an empty archive at start, or as near to it as the old one reached. It is
// the only edit that moves the end back, so that what is still on local disk can be archived again.
func (e *Edit) Discard(start kafka.Offset) {
	old := *e.Root
	start = min(max(old.Start, old.CleanedTo, start), old.End)
	*e.Root = Root{Start: start, End: start, LastEpoch: kafka.NoEpoch, Rewrites: old.Rewrites + 1, Garbage: old.Garbage}
	for _, entry := range old.Entries {
		e.Retire(entry.asGarbage())
	}
}

// Finish moves what the root has too much of into pages and garbage lists, and returns its encoding.
func (e *Edit) Finish() (data []byte, err error) {
	r := e.Root
	r.Entries, err = fold(r.Entries, e.Fanout, func(entry Entry) int { return entry.Level }, func(run []Entry) (Entry, error) {
		return e.savePage(run, run[0].Level+1)
	})
	if err != nil {
		return nil, err
	}
	r.Garbage, err = fold(r.Garbage, e.Fanout, Garbage.listLevel, func(run []Garbage) (list Garbage, err error) {
		list = Garbage{Kind: List, Level: run[0].listLevel() + 1}
		for _, g := range run {
			list.Since = max(list.Since, g.Since)
		}
		list.Serial, err = e.Save(encodeList(run))
		return list, err
	})
	return r.encode(), err
}

func (e *Edit) savePage(entries []Entry, level int) (page Entry, err error) {
	page = Summarize(entries)
	page.Level = level
	page.Serial, err = e.Save(encodePage(entries))
	return page, err
}

// fold replaces the first fanout items of each longer run of one level with their parent, until there is no such run.
func fold[T any](items []T, fanout int, level func(T) int, parent func(run []T) (T, error)) ([]T, error) {
	for start, i := 0, 0; i < len(items); i++ {
		if level(items[i]) != level(items[start]) {
			start = i
		}
		if i-start == fanout {
			folded, err := parent(items[start:i])
			if err != nil {
				return nil, err
			}
			items, start, i = slices.Replace(items, start, i, folded), 0, 0
		}
	}
	return items, nil
}
