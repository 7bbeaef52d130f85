package tiering

import (
	"context"
	"fmt"
	"io"
	"slices"

	"varve/cache"
	"varve/objectstore"
	"varve/tiering/manifest"
	"varve/tiering/object"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// SeekTime finds the archive's first record in [from, until) whose time is at or after timestamp.
func (r *Reader) SeekTime(ctx context.Context, id kafka.PartitionID, p segment.Pointer, timestamp int64, from, until kafka.Offset) (found segment.Stamp, ok bool, err error) {
	v := view{r.cache, id, p}
	from, until = max(from, p.Start), min(until, p.End)
	mayHold := func(x segment.Extent) bool { return overlaps(x, from, until) && x.MaxTimestamp >= timestamp }
	for from < until && timestamp <= p.MaxTimestamp {
		e, exists, err := v.first(ctx, func(e manifest.Entry) bool { return mayHold(e.Extent) })
		if !exists {
			return found, false, err
		}
		err = v.scan(ctx, e, func(x segment.Extent) bool { return !ok && mayHold(x) }, func(x *segment.Index, file io.ReaderAt) (err error) {
			found, ok, err = x.SeekTime(file, timestamp, from, until)
			return err
		})
		if ok || err != nil {
			return found, ok, err
		}
		from = e.End
	}
	return found, false, nil
}

// MaxTimestamp returns the latest time of any archived record in [from, until), or [kafka.NoTimestamp].
func (r *Reader) MaxTimestamp(ctx context.Context, id kafka.PartitionID, p segment.Pointer, from, until kafka.Offset) (int64, error) {
	v := view{r.cache, id, p}
	from, until = max(from, p.Start), min(until, p.End)
	latest := kafka.NoTimestamp
	// needsLook takes the time from a summary where that is enough. At the archive's start it is not, because the first
	// batch may hold records from before.
	needsLook := func(x segment.Extent) bool {
		if x.Start >= from && x.End <= until && x.Start > p.Start {
			latest = max(latest, x.MaxTimestamp)
		}
		return overlaps(x, from, until) && x.MaxTimestamp > latest
	}
	var cut []manifest.Entry
	err := v.walk(ctx, func(e manifest.Entry) manifest.Step {
		if !needsLook(e.Extent) {
			return manifest.Skip
		}
		if e.Level == 0 {
			cut = append(cut, e)
		}
		return manifest.Enter
	})
	for _, e := range cut {
		if err != nil || !needsLook(e.Extent) {
			continue
		}
		err = v.scan(ctx, e, needsLook, func(x *segment.Index, file io.ReaderAt) error {
			// An index that seems to start before from is searched batch by batch, and not by its summary.
			widened := *x
			widened.Start = min(x.Start, from-1)
			inChunk, err := widened.MaxTimestampIn(file, from, until)
			latest = max(latest, inChunk)
			return err
		})
	}
	return latest, err
}

func overlaps(x segment.Extent, from, until kafka.Offset) bool {
	return max(x.Start, from) < min(x.End, until)
}

// scan downloads each of an object's chunks that is wanted, in order, and has search look at it.
func (v view) scan(ctx context.Context, e manifest.Entry, wanted func(segment.Extent) bool, search func(*segment.Index, io.ReaderAt) error) error {
	footer, err := v.footer(ctx, e)
	if err != nil {
		return err
	}
	for i := range footer.Chunks {
		chunk := &footer.Chunks[i]
		if !wanted(chunk.Index.Extent) {
			continue
		}
		pin, err := v.cache.Await(ctx, cacheChunk(v.name(e), chunk))
		if err != nil {
			return err
		}
		file, err := pin.Open()
		if err == nil {
			err = search(&chunk.Index, file)
		}
		if err != nil {
			return unreadable(pin, v.name(e), err)
		}
		pin.Release()
	}
	return nil
}

// EpochAt returns the leader epoch that an offset belongs to, or [kafka.NoEpoch] for one outside the archive.
func (r *Reader) EpochAt(ctx context.Context, id kafka.PartitionID, p segment.Pointer, offset kafka.Offset) (kafka.LeaderEpoch, error) {
	if p.Root != "" && offset == p.End-1 {
		return p.LastEpoch, nil
	}
	if offset < p.Start || offset >= p.End {
		return kafka.NoEpoch, nil
	}
	v := view{r.cache, id, p}
	e, err := v.holding(ctx, offset)
	if err != nil {
		return kafka.NoEpoch, err
	}
	footer, err := v.footer(ctx, e)
	if err != nil {
		return kafka.NoEpoch, err
	}
	return footer.Epochs.At(offset), nil
}

// EndOfEpoch answers as [segment.Epochs.EndOf] does for the history of the archived objects and a log that ends at p.End.
func (r *Reader) EndOfEpoch(ctx context.Context, id kafka.PartitionID, p segment.Pointer, epoch kafka.LeaderEpoch) (kafka.LeaderEpoch, kafka.Offset, error) {
	history := lastEpoch(p)
	if epoch >= 0 && epoch < p.LastEpoch {
		v := view{r.cache, id, p}
		var before segment.Epochs
		e, ok, err := v.first(ctx, func(e manifest.Entry) bool {
			if e.LastEpoch <= epoch {
				before = segment.Epochs{{Epoch: e.LastEpoch, Start: e.End - 1}}
			}
			return e.LastEpoch > epoch
		})
		var footer *object.Footer
		if ok {
			footer, err = v.footer(ctx, e)
		}
		if err != nil {
			return kafka.NoEpoch, kafka.NoOffset, err
		}
		if ok {
			if history = footer.Epochs; len(history) > 0 && history[0].Epoch > epoch {
				history = append(before, history...)
			}
		}
	}
	found, end := history.EndOf(epoch, p.End)
	return found, end, nil
}

// lastEpoch is as much of the history as the pointer alone tells.
func lastEpoch(p segment.Pointer) segment.Epochs {
	if p.Root == "" {
		return nil
	}
	return segment.Epochs{{Epoch: p.LastEpoch, Start: p.End - 1}}
}

// StateAtEnd returns what a log needs in order to start at p.End: the epochs of the last object, and the producers.
// An archive that retention has emptied remembers its last epoch and no producer.
func (r *Reader) StateAtEnd(ctx context.Context, id kafka.PartitionID, p segment.Pointer) (segment.Epochs, segment.Producers, error) {
	if p.Start == p.End {
		return lastEpoch(p), segment.Producers{}, nil
	}
	v := view{r.cache, id, p}
	e, err := v.holding(ctx, p.End-1)
	if err != nil {
		return nil, segment.Producers{}, err
	}
	footer, err := v.footer(ctx, e)
	if err != nil {
		return nil, segment.Producers{}, err
	}
	producers, err := cache.Load(ctx, r.cache, fmt.Sprintf("%s (producers)", v.name(e)),
		func(ctx context.Context, store objectstore.Store) (segment.Producers, int64, error) {
			producers, err := download(ctx, store, v.name(e), footer.Producers, object.DecodeProducers)
			return producers, int64(producers.Len()+1) * producerFootprint, err
		})
	return slices.Clone(footer.Epochs), producers.Clone(), err
}

// producerFootprint is about how many bytes of memory one producer's state holds.
const producerFootprint = 256
