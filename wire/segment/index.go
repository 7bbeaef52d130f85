package segment

import (
	"io"
	"sort"

	"github.com/twmb/franz-go/pkg/kbin"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// indexInterval is the most bytes that a look-up walks past an index entry before it meets the batch it wants.
const indexInterval = 16 << 10

// Extent describes a run of consecutive batches that starts at position 0 of a file.
type Extent struct {
	Start, End   kafka.Offset
	Size         int64
	MaxTimestamp int64
}

// Index finds batches in an [Extent] by offset and by time. A copy stays valid while the original grows.
type Index struct {
	Extent
	entries []entry
}

// entry is a boundary between two batches.
type entry struct {
	// offset is the end of the batch before pos: every later batch starts at or after it.
	offset kafka.Offset
	pos    int64
	// maxTimestamp covers every batch before pos.
	maxTimestamp int64
}

// NewIndex returns the index of an empty run that begins at start.
func NewIndex(start kafka.Offset) Index {
	return Index{Extent: Extent{Start: start, End: start, MaxTimestamp: kafka.NoTimestamp}}
}

// Add extends the run by the batch with this header.
func (x *Index) Add(b batch.Batch) {
	x.End, x.Size, x.MaxTimestamp = b.End(), x.Size+b.Size(), max(x.MaxTimestamp, b.MaxTimestamp())
	if x.Size-x.entry(len(x.entries)).pos >= indexInterval {
		x.entries = append(x.entries, entry{x.End, x.Size, x.MaxTimestamp})
	}
}

// entry returns the nth boundary, the start of the run being the 0th.
func (x *Index) entry(n int) entry {
	if n == 0 {
		return entry{offset: x.Start, maxTimestamp: kafka.NoTimestamp}
	}
	return x.entries[n-1]
}

// last returns the last boundary for which within holds, or the start of the run. within must be monotonic.
func (x *Index) last(within func(entry) bool) entry {
	if end := (entry{x.End, x.Size, x.MaxTimestamp}); within(end) {
		return end
	}
	return x.entry(sort.Search(len(x.entries), func(i int) bool { return !within(x.entries[i]) }))
}

// Locate answers q from file, which holds the run. The caller adds the Pin and the Aborts.
func (x *Index) Locate(file io.ReaderAt, q Query) (Read, error) {
	if q.From >= min(x.End, q.Until) {
		return Read{}, nil
	}
	s := NewScanner(file, x.Size)
	defer s.Close()

	from := x.last(func(e entry) bool { return e.offset <= q.From })
	s.MoveTo(from.pos)
	for from.offset < q.From && s.Next() && s.Header().End() <= q.From {
		from = entry{offset: s.Header().End(), pos: s.End()}
	}

	fits := func(e entry) bool { return e.offset <= q.Until && e.pos-from.pos <= q.MaxBytes }
	to := x.last(fits)
	if to.pos < from.pos {
		to = from
	}
	for s.MoveTo(to.pos); to.offset < q.Until && s.Next(); {
		next := entry{offset: s.Header().End(), pos: s.End()}
		oversizedFirst := q.AtLeastOne && to.pos == from.pos && next.offset <= q.Until
		if !fits(next) && !oversizedFirst {
			break
		}
		to = next
	}
	if s.Err() != nil || to.pos == from.pos {
		return Read{}, s.Err()
	}
	return Read{Range: Range{File: file, Pos: from.pos, Len: to.pos - from.pos}, Next: to.offset}, nil
}

// SeekTime finds the first record in [from, until) whose time is at or after timestamp.
func (x *Index) SeekTime(file io.ReaderAt, timestamp int64, from, until kafka.Offset) (found Stamp, ok bool, err error) {
	s := NewScanner(file, x.Size)
	defer s.Close()
	s.MoveTo(x.last(func(e entry) bool { return e.offset <= from || e.maxTimestamp < timestamp }).pos)
	for !ok && s.Next() && s.Header().Start() < until {
		if s.Header().End() <= from || s.Header().MaxTimestamp() < timestamp {
			continue
		}
		epoch := s.Header().LeaderEpoch()
		s.records(func(r batch.Record) bool {
			if ok = r.Offset >= from && r.Offset < until && r.Timestamp >= timestamp; ok {
				found = Stamp{Offset: r.Offset, Timestamp: r.Timestamp, Epoch: epoch}
			}
			return !ok
		})
	}
	return found, ok, s.Err()
}

// MaxTimestampIn returns the latest time of any record in [from, until), or [kafka.NoTimestamp].
// It reads file only if that range cuts the run.
func (x *Index) MaxTimestampIn(file io.ReaderAt, from, until kafka.Offset) (int64, error) {
	begin := x.last(func(e entry) bool { return e.offset <= from })
	latest := kafka.NoTimestamp
	if from <= x.Start {
		begin = x.last(func(e entry) bool { return e.offset <= until })
		latest = begin.maxTimestamp
	}
	s := NewScanner(file, x.Size)
	defer s.Close()
	for s.MoveTo(begin.pos); s.Next() && s.Header().Start() < until; {
		switch b := s.Header(); {
		case b.End() <= from || b.MaxTimestamp() <= latest:
		case b.Start() >= from && b.End() <= until:
			latest = b.MaxTimestamp()
		default:
			s.records(func(r batch.Record) bool {
				if r.Offset >= from && r.Offset < until {
					latest = max(latest, r.Timestamp)
				}
				return true
			})
		}
	}
	return latest, s.Err()
}

// Footprint is about how many bytes of memory the index holds.
func (x *Index) Footprint() int64 { return 64 + 24*int64(cap(x.entries)) }

// AppendTo encodes the extent.
func (e Extent) AppendTo(dst []byte) []byte {
	return AppendNumbers(dst, int64(e.Start), int64(e.End), e.Size, e.MaxTimestamp)
}

// DecodeExtent reads what [Extent.AppendTo] wrote.
func DecodeExtent(r *kbin.Reader) Extent {
	return Extent{Start: kafka.Offset(r.Varlong()), End: kafka.Offset(r.Varlong()), Size: r.Varlong(), MaxTimestamp: r.Varlong()}
}

// AppendTo encodes the index, each entry as its distance from the one before.
func (x *Index) AppendTo(dst []byte) []byte {
	dst = AppendNumbers(x.Extent.AppendTo(dst), int64(len(x.entries)))
	for i, e := range x.entries {
		before := x.entry(i)
		dst = AppendNumbers(dst, int64(e.offset-before.offset), e.pos-before.pos, e.maxTimestamp-before.maxTimestamp)
	}
	return dst
}

// DecodeIndex reads what [Index.AppendTo] wrote. It rejects positions that do not rise within the run.
func DecodeIndex(r *kbin.Reader) Index {
	x := Index{Extent: DecodeExtent(r)}
	e := x.entry(0)
	x.entries = DecodeList(r, func() entry {
		before := e
		if e = (entry{e.offset + kafka.Offset(r.Varlong()), e.pos + r.Varlong(), e.maxTimestamp + r.Varlong()}); e.pos <= before.pos {
			Reject(r)
		}
		return e
	})
	if e.pos > x.Size {
		Reject(r)
	}
	return x
}
