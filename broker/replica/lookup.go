package replica

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/commitlog"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// The timestamps that ListOffsets gives a special meaning.
const (
	Latest                = -1
	Earliest              = -2
	MaxTimestamp          = -3
	EarliestLocal         = -4
	LatestTiered          = -5
	EarliestPendingUpload = -6
)

// NotFound is the answer to a look-up that matches no record.
var NotFound = segment.Stamp{Offset: kafka.NoOffset, Timestamp: kafka.NoTimestamp, Epoch: kafka.NoEpoch}

// Lookup asks a leader for an offset.
type Lookup struct {
	// Timestamp is a time in milliseconds, or one of the special values.
	Timestamp   int64
	LeaderEpoch kafka.LeaderEpoch
	Committed   bool
	// WithEpoch says that the answer's epoch will be used, and so is worth a request to the bucket.
	WithEpoch bool
}

// tiers is a leader's partition at one moment. The archive serves [start, seam) and the local log [seam, until).
type tiers struct {
	p                       *Partition
	log                     *commitlog.Log
	archive                 segment.Pointer
	epochs                  segment.Epochs
	epoch                   kafka.LeaderEpoch
	start, seam, until, end kafka.Offset
	tiered                  bool
	// current says that until is no lower than an earlier leader's may have been.
	current bool
}

func (p *Partition) tiers(epoch kafka.LeaderEpoch, committed bool) (tiers, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(epoch); err != nil {
		return tiers{}, err
	}
	bounds := p.log.Bounds()
	p.moveStart(bounds)
	t := tiers{p: p, log: p.log, archive: p.archive, epochs: p.log.Epochs(), epoch: p.epoch, tiered: p.topic.Tiered,
		start: p.start, seam: max(p.start, p.localStart(bounds)), until: p.highWatermark, end: bounds.End, current: p.leader.Current()}
	if committed {
		t.until = p.lastStable(bounds)
	}
	return t, nil
}

// Lookup finds an offset in whichever tier holds it. It may wait for the bucket.
func (p *Partition) Lookup(ctx context.Context, q Lookup) (segment.Stamp, error) {
	for {
		t, err := p.tiers(q.LeaderEpoch, q.Committed)
		if err != nil {
			return NotFound, err
		}
		if found, err := t.lookup(ctx, q); !errors.Is(err, commitlog.ErrMoved) {
			return found, err
		}
	}
}

func (t tiers) lookup(ctx context.Context, q Lookup) (segment.Stamp, error) {
	at := func(offset kafka.Offset, epoch kafka.LeaderEpoch) (segment.Stamp, error) {
		return segment.Stamp{Offset: offset, Timestamp: kafka.NoTimestamp, Epoch: epoch}, nil
	}
	switch q.Timestamp {
	case Earliest:
		return at(t.start, t.startEpoch(ctx, q.WithEpoch))
	case EarliestLocal:
		return at(t.seam, t.epochs.At(t.seam))
	case LatestTiered:
		if t.archive.End <= t.start {
			return NotFound, nil
		}
		return at(t.archive.End-1, t.archive.LastEpoch)
	case EarliestPendingUpload:
		if !t.tiered {
			return NotFound, nil
		}
		pending := max(t.archive.End, t.start)
		return at(pending, t.epochs.At(pending))
	case Latest:
		if !t.current {
			return NotFound, kerr.OffsetNotAvailable
		}
		return at(t.until, t.epoch)
	}
	found, err := t.search(ctx, q.Timestamp)
	if err == nil && !t.current && (found == NotFound || q.Timestamp == MaxTimestamp) {
		return NotFound, kerr.OffsetNotAvailable
	}
	return found, storageError(err)
}

func (t tiers) search(ctx context.Context, timestamp int64) (_ segment.Stamp, err error) {
	if timestamp == MaxTimestamp {
		if timestamp, err = t.maxTimestamp(ctx); err != nil || timestamp == kafka.NoTimestamp {
			return NotFound, err
		}
	}
	var found segment.Stamp
	var ok bool
	if t.hasColdRecord(timestamp) {
		found, ok, err = t.p.set.Cold.SeekTime(ctx, t.p.id, t.archive, timestamp, t.start, min(t.seam, t.until))
	}
	if !ok && err == nil {
		found, ok, err = t.log.SeekTime(timestamp, t.seam, t.until)
	}
	if !ok {
		return NotFound, err
	}
	return found, err
}

// hasColdRecord reports whether a record at or after timestamp can be in the archive alone. Where none can, a
// look-up needs no bucket.
func (t tiers) hasColdRecord(timestamp int64) bool {
	return t.start < min(t.seam, t.until) && t.archive.MaxTimestamp >= timestamp
}

func (t tiers) maxTimestamp(ctx context.Context) (int64, error) {
	local, err := t.log.MaxTimestamp(t.seam, t.until)
	if err != nil || !t.hasColdRecord(local) {
		return local, err
	}
	cold, err := t.p.set.Cold.MaxTimestamp(ctx, t.p.id, t.archive, t.start, min(t.seam, t.until))
	return max(local, cold), err
}

// startEpoch returns the leader epoch of the first offset, if that can be had in good time.
func (t tiers) startEpoch(ctx context.Context, mayAskBucket bool) kafka.LeaderEpoch {
	p := t.p
	if epoch := t.epochs.At(t.start); epoch != kafka.NoEpoch || t.start == t.seam || !mayAskBucket {
		return epoch
	}
	p.mu.Lock()
	known := p.startEpoch
	p.mu.Unlock()
	if known.Start == t.start {
		return known.Epoch
	}
	ctx, cancel := context.WithTimeout(ctx, startEpochTimeout)
	defer cancel()
	epoch, err := p.set.Cold.EpochAt(ctx, p.id, t.archive, t.start)
	if err != nil {
		return kafka.NoEpoch
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.startEpoch = segment.EpochStart{Epoch: epoch, Start: t.start}
	return epoch
}

// EndOfEpoch answers OffsetForLeaderEpoch from the history of both tiers. It may wait for the bucket.
func (p *Partition) EndOfEpoch(ctx context.Context, current, asked kafka.LeaderEpoch) (kafka.LeaderEpoch, kafka.Offset, error) {
	t, err := p.tiers(current, false)
	if err != nil {
		return kafka.NoEpoch, kafka.NoOffset, err
	}
	epoch, end := t.epochs.EndOf(asked, t.end)
	if epoch == kafka.NoEpoch {
		return epoch, end, nil
	}
	if first := t.epochs[0]; asked < first.Epoch && t.start < min(first.Start, t.seam) {
		if epoch, end, err = p.set.Cold.EndOfEpoch(ctx, p.id, t.archive, asked); err != nil {
			return kafka.NoEpoch, kafka.NoOffset, storageError(err)
		}
	}
	if end <= t.start { // as far as clients can tell, the history begins at the start
		return asked, t.start, nil
	}
	return epoch, end, nil
}
