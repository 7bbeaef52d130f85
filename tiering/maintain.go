package tiering

import (
	"context"
	"time"

	"varve/tiering/manifest"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// Retention says what an archive keeps. A negative limit is no limit; zero is a limit.
type Retention struct {
	// Start is the lowest offset to keep. One above the archive's end empties it, and leaves the end where it is.
	Start kafka.Offset
	// Millis is the age beyond which an object goes.
	Millis int64
	// Bytes is a floor, as in Kafka: an object goes if the archive holds at least this much without it.
	Bytes int64
	// Discard keeps no object at all, and moves the end back to Start.
	Discard bool
}

func (keep Retention) expires(date, remaining int64, now time.Time) bool {
	return (keep.Millis >= 0 && now.UnixMilli()-date > keep.Millis) || (keep.Bytes >= 0 && remaining >= keep.Bytes)
}

func (keep Retention) trims(p segment.Pointer, now time.Time) bool {
	return p.Start < p.End && (keep.Discard || keep.Start > p.Start || keep.expires(p.First.Date, p.Bytes-p.First.Bytes, now))
}

// Due reports whether [Writer.Maintain] has work. It makes no request and changes nothing.
func (w *Writer) Due(p segment.Pointer, keep Retention, now time.Time) bool {
	return p.Root != "" && !p.Recorded || keep.trims(p, now) || w.mayHaveOrphans(p) || w.archive.collects(p, now) || w.rests(p)
}

func (a *Archive) collects(p segment.Pointer, now time.Time) bool {
	return p.Garbage > 0 && now.UnixMilli()-p.GarbageSince >= a.deleteDelay && !a.Paused()
}

// Maintain does whatever is due: it writes a missing commit record, moves the start as far as keep allows, and deletes
// the garbage and orphans that have waited out the delete delay.
func (w *Writer) Maintain(ctx context.Context, p segment.Pointer, keep Retention, now time.Time) (segment.Pointer, error) {
	p, err := w.resume(ctx, p, now)
	if err == nil && (keep.trims(p, now) || w.mayHaveOrphans(p)) {
		p, err = w.change(ctx, p, now, func(a *attempt) error {
			if keep.Discard {
				a.Discard(keep.Start)
				return nil
			}
			return a.Trim(keep.Start, func(e manifest.Entry, remaining int64) bool { return keep.expires(e.Date, remaining, now) })
		})
	}
	if err == nil && w.archive.collects(p, now) {
		return w.collect(ctx, p, now)
	}
	if err == nil && w.rests(p) {
		return w.conclude(ctx, p, p)
	}
	return p, err
}

// collect deletes the garbage that is due. It notes its progress in the pointer alone: a new root would turn the
// present one into garbage, and an idle partition would never come to rest.
func (w *Writer) collect(ctx context.Context, p segment.Pointer, now time.Time) (segment.Pointer, error) {
	root, _, err := w.archive.loadRoot(ctx, w.id, p)
	if err != nil {
		return p, err
	}
	cutoff := now.UnixMilli() - w.archive.deleteDelay
	d := deleter{archive: w.archive}
	left := root.Garbage
	for ; len(left) > 0 && left[0].Since <= cutoff; left = left[1:] {
		if err := w.discard(ctx, &d, left[0]); err != nil {
			return p, err
		}
	}
	if err := d.flush(ctx); err != nil {
		return p, err
	}
	if err := w.discardStragglers(ctx, &d); err != nil {
		return p, err
	}
	next := p
	next.Garbage, next.GarbageSince = len(left), 0
	if len(left) > 0 {
		next.GarbageSince = max(left[0].Since, cutoff+w.archive.deleteDelay/collectionsPerDelay)
	}
	return w.conclude(ctx, p, next)
}
