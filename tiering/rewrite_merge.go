package tiering

import (
	"context"
	"slices"

	"varve/tiering/manifest"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

func merges(p segment.Pointer) bool { return p.Unmerged >= mergeAfter && p.Start < p.End }

// small reports whether an object of this size can ever be merged.
func (shape Shape) small(size int64) bool { return size*mergeGrowth <= shape.ObjectBytes }

func samePeriod(a, b manifest.Entry, period int64) bool {
	return period == 0 || a.Date/period == b.Date/period
}

// mergeShape also keeps a young record from holding back the compaction of much older ones.
func (policy Policy) mergeShape() Shape {
	shape := policy.Shape
	if c := policy.Compaction; c != nil && c.MinLag > 0 && (shape.Period == 0 || c.MinLag/periods < shape.Period) {
		shape.Period = max(c.MinLag/periods, 1)
	}
	return shape
}

// worthMerging returns the first run of neighbours that fit in one object and come to [mergeGrowth] times the largest
// of them. So a byte is copied only when that multiplies the size of its object, which bounds how often it can be.
func (shape Shape) worthMerging(entries []manifest.Entry) []manifest.Entry {
	for i, first := range entries {
		var run []manifest.Entry
		var total, largest int64
		for n, e := range entries[i:] {
			if total, largest = total+e.Size, max(largest, e.Size); total > shape.ObjectBytes || !samePeriod(first, e, shape.Period) {
				break
			}
			if total >= mergeGrowth*largest {
				run = entries[i : i+n+1]
			}
		}
		if run != nil {
			return run
		}
	}
	return nil
}

// settled returns the offset below which none of the archive's last objects can be merged with one that is yet to come.
func (shape Shape) settled(entries []manifest.Entry, end kafka.Offset) kafka.Offset {
	var total int64
	for _, e := range slices.Backward(entries) {
		if total += e.Size; total > shape.ObjectBytes || !shape.small(e.Size) || !samePeriod(entries[len(entries)-1], e, shape.Period) {
			break
		}
		end = e.Start
	}
	return end
}

// merge drafts one object from the next run that is worth it. The last commit notes how far the merging has come.
func (r *Rewrite) merge(ctx context.Context, s *snapshot) error {
	entries, err := s.objects(r.next, s.End, r.archive.stepObjects)
	if err != nil {
		return err
	}
	shape := r.policy.mergeShape()
	run := shape.worthMerging(entries)
	reachesEnd := func(entries []manifest.Entry) bool { return len(entries) == 0 || entries[len(entries)-1].End == s.End }
	switch {
	case run != nil:
		originals, err := r.openMergeable(ctx, run, s.CleanedTo)
		if err != nil {
			return err
		}
		if len(originals) < len(run) {
			r.next = run[len(originals)].Start
			return nil
		}
		if err := r.draftMerged(ctx, originals); err != nil || !reachesEnd(run) {
			return err
		}
	case reachesEnd(entries):
		r.draft = &draft{}
	default:
		r.next = entries[len(entries)/2].Start
		return nil
	}
	mergedTo := shape.settled(entries, s.End)
	r.step, r.draft.note = nil, func(root *manifest.Root) {
		root.MergedTo, root.Unmerged = mergedTo, max(root.Unmerged-r.unmerged, 0)
	}
	return nil
}

// openMergeable stops before an object that does not list an abort which the one before it leaves open, and still has
// records of. Its uploader had a log from which local compaction had taken that transaction. A merged object could
// neither drop the abort, nor list it without knowing that the marker is there.
func (r *Rewrite) openMergeable(ctx context.Context, run []manifest.Entry, cleanedTo kafka.Offset) (originals []*original, err error) {
	var open segment.Aborts
	for _, e := range run {
		o, err := r.open(ctx, e)
		if err != nil {
			return nil, err
		}
		for _, abort := range open {
			if !slices.ContainsFunc(o.Aborts, func(listed segment.Abort) bool {
				return listed.ProducerID == abort.ProducerID && listed.First == abort.First
			}) {
				return originals, nil
			}
		}
		if originals, open = append(originals, o), nil; e.End > cleanedTo {
			open = o.Aborts.Overlapping(e.End, e.End)
		}
	}
	return originals, nil
}

func (r *Rewrite) draftMerged(ctx context.Context, originals []*original) (err error) {
	if r.draft, err = r.newDraft(); err != nil {
		return err
	}
	d := r.draft
	var aborts segment.Aborts
	for _, o := range originals {
		// Only the object with the marker's offset knows whether compaction has removed it, and the abort with it.
		for _, abort := range o.Aborts {
			if abort.Marker < o.entry.End {
				aborts = append(aborts, abort)
			}
		}
		err = d.take(ctx, o, func(b batch.Batch) error {
			d.write(b)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return d.finish(ctx, aborts)
}
