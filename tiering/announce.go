package tiering

import (
	"context"
	"errors"
	"time"

	"varve/tiering/layout"
	"varve/wire/segment"
)

// Only a commit can find the orphans above the root before it. So that a new leader knows whether to make one, a
// writer marks the pointer active before it writes any object, and unmarks it when all that it wrote is accounted for.

// announce marks p active, unless w has lately seen a swap of its own leave it so. The swap always changes the
// pointer, so that an unmarking which timed out can no longer land. It is fenced too: a deposed leader starts no
// write later than half the delete delay after it was deposed, and its successor's sweep comes after that.
func (w *Writer) announce(ctx context.Context, p segment.Pointer, now time.Time) (segment.Pointer, error) {
	if p.Active > 0 && !w.announcedAt.IsZero() && now.Sub(w.announcedAt).Milliseconds() < w.archive.deleteDelay/2 {
		return p, nil
	}
	next := p
	next.Active++
	p, err := w.swap(ctx, p, next)
	if err == nil {
		w.announcedAt = now
	}
	return p, err
}

// mayHaveOrphans reports whether a failed attempt, of w's or of an earlier leader's, may lie above p's root.
func (w *Writer) mayHaveOrphans(p segment.Pointer) bool {
	if p.Active == 0 {
		return false
	}
	root, err := layout.ParseSerial(p.Root)
	return err != nil || root.Next() != w.next
}

// rests reports whether p is marked active with nothing left to do.
func (w *Writer) rests(p segment.Pointer) bool {
	return p.Active > 0 && p.Recorded && p.Garbage == 0 && !w.mayHaveOrphans(p)
}

// conclude is swap for a step that may be the last for a while.
func (w *Writer) conclude(ctx context.Context, prev, next segment.Pointer) (segment.Pointer, error) {
	if w.rests(next) {
		next.Active, w.announcedAt = 0, time.Time{}
	}
	return w.swap(ctx, prev, next)
}

// withdraw deletes the objects of an attempt whose swap ended in err, if that proves that no root refers to them.
// A leader that was frozen in mid-upload may have written them after its successor's sweep.
func (w *Writer) withdraw(ctx context.Context, names []string, err error) error {
	if !errors.Is(err, ErrRefused) {
		return err
	}
	d := deleter{archive: w.archive, names: names}
	return errors.Join(err, d.flush(ctx))
}
