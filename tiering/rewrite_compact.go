package tiering

import (
	"context"
	"math"

	"varve/tiering/compact"
	"varve/tiering/manifest"
	"varve/wire/segment"
)

// Compaction is a compacted topic's settings. Times are in milliseconds, and may be as large as an int64 gets.
type Compaction struct {
	DeleteRetention int64
	// MinLag keeps a pass from an object, and all after it, until its newest record is this old.
	MinLag int64
	// MaxWait is how long after its upload an object makes a pass due, whatever the ratio.
	MaxWait int64
	// DirtyRatio is the share of the bytes that makes a pass due. A part of it is enough once nothing has been
	// uploaded for Quiet, because no more is coming to make up the rest.
	DirtyRatio float64
	Quiet      int64
	// BufferBytes bounds the memory for keys.
	BufferBytes int64
}

func (policy Policy) compacts(p segment.Pointer, now int64) bool {
	return policy.Compaction != nil && policy.Compaction.due(p, p.Bytes, p.Backlog, now)
}

// due reports whether it is worth making a pass over the first bytes of p's archive, which have this backlog.
// The archive's last batch stays whole, as a local log's does: many readers know the end only by meeting it.
func (c *Compaction) due(p segment.Pointer, bytes int64, covered segment.Backlog, now int64) bool {
	if (compact.Expiry{End: p.Backlog.ExpiryEnd, Time: p.Backlog.ExpiryTime}).Due(p.End-1, now) {
		return true
	}
	ratio := c.DirtyRatio
	if quiet := now - p.Backlog.DirtyLatest; quiet >= dormantTime.Milliseconds() {
		ratio = 0
	} else if quiet >= c.Quiet {
		ratio /= quietRatioDivisor
	}
	return covered.DirtyBytes > 0 && (float64(covered.DirtyBytes) >= ratio*float64(bytes) || now-covered.DirtySince >= c.MaxWait)
}

// beginCompaction finds what is old enough, and starts the cleaner if that is worth a pass.
func (r *Rewrite) beginCompaction(s *snapshot) error {
	c := r.policy.Compaction
	var covered manifest.Entry
	var ripensIn int64
	err := manifest.Walk(s.Entries, s.load, func(e manifest.Entry) manifest.Step {
		age := s.now - e.Date
		switch {
		case c.MinLag == 0 || e.Backlog.DirtyBytes == 0 || age >= c.MinLag:
			covered.End, covered.Size, covered.Backlog = e.End, covered.Size+e.Size, covered.Backlog.Then(e.Backlog)
			return manifest.Skip
		case e.Level > 0:
			return manifest.Enter
		default:
			ripensIn = c.MinLag - max(age, 0)
			return manifest.Stop
		}
	})
	if err != nil || !c.due(s.pointer, covered.Size, covered.Backlog, s.now) {
		r.retryAfter = min(ripensIn, c.MinLag/periods, maxRetryAfter.Milliseconds())
		return err
	}
	// The cleaner is told of no producer. Each object's snapshot has their state, and nobody learns it from archived batches.
	r.next = max(s.CleanedTo, s.First.Start)
	r.step, r.pass = r.learn, compact.NewPass(compact.Config{
		Cleaned: r.next, Until: max(covered.End, r.next), PurgeBelow: s.End - 1,
		DeleteRetention: c.DeleteRetention, BufferBytes: c.BufferBytes,
	})
	return nil
}

// learn reads keys from the objects that were never compacted.
func (r *Rewrite) learn(ctx context.Context, s *snapshot) error {
	var entries []manifest.Entry
	if r.next < r.pass.Reached() {
		var err error
		if entries, err = s.objects(r.next, r.pass.Reached(), r.archive.stepObjects); err != nil {
			return err
		}
	}
	if len(entries) == 0 {
		r.step, r.next = r.clean, math.MinInt64
		return r.clean(ctx, s)
	}
	var read int64
	for _, e := range entries {
		o, err := r.open(ctx, e)
		if err != nil {
			return err
		}
		r.pass.Focus(o.Aborts, s.now)
		if err := o.scan(ctx, r.next, r.pass.Learn); err != nil {
			return err
		}
		if r.next, read = e.End, read+e.Size; r.next >= r.pass.Reached() || read >= stepBytes {
			break
		}
	}
	return nil
}

// clean drafts what is left of the next few objects.
func (r *Rewrite) clean(ctx context.Context, s *snapshot) error {
	reached := r.pass.Reached()
	entries, err := s.objects(r.next, reached, r.archive.stepObjects)
	if err != nil || len(entries) == 0 {
		r.step = nil
		return err
	}
	if r.draft, err = r.newDraft(); err != nil {
		return err
	}
	d := r.draft
	run := r.pass.Run(d.write)
	for _, e := range entries {
		if len(d.old) > 0 && !r.joins(e) {
			break
		}
		o, err := r.open(ctx, e)
		if err != nil {
			return err
		}
		r.pass.Focus(o.Aborts, s.now)
		if err := d.take(ctx, o, run.Add); err != nil {
			return err
		}
	}
	if err := d.finish(ctx, run.Finish()); err != nil {
		return err
	}

	// Objects are replaced in order, so all before this one's end is clean once it is in place.
	r.next = d.entry.End
	cleanedTo, backlog := min(r.next, reached), &d.entry.Backlog
	if backlog.DirtyBytes = min(backlog.DirtyBytes, d.entry.Size); r.next <= reached {
		*backlog = segment.Backlog{}
	}
	backlog.ExpiryEnd, backlog.ExpiryTime = run.Expiry().End, run.Expiry().Time
	d.note = func(root *manifest.Root) { root.CleanedTo = max(root.CleanedTo, cleanedTo) }
	if d.entry == d.old[0] && cleanedTo <= s.CleanedTo {
		d.close()
		r.draft = nil
	}
	if r.next >= reached {
		r.step = nil
	}
	return nil
}

// joins reports whether what is left of an object goes into the present draft. A draft of less than half the size
// takes any, since it cannot be known beforehand how far that will shrink.
func (r *Rewrite) joins(e manifest.Entry) bool {
	d, limit := r.draft, r.policy.ObjectBytes
	return (d.size < limit/2 || d.size+e.Size <= limit) && d.taken < maxDraftInputBytes && samePeriod(d.old[0], e, r.policy.Period)
}
