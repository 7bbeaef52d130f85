package commitlog

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"sort"

	"varve/wire/kafka"
	"varve/wire/segment"
)

// ErrMoved says that an eviction or a truncation overtook a read. The reader should look at the log's bounds again.
var ErrMoved = errors.New("the log no longer holds that offset")

// view is a pinned segment as it was at one moment.
type view struct {
	segment.Index
	file io.ReaderAt
	data *handle
	cuts int
	// aborts are the log's, of that moment: compaction drops an abort together with its marker.
	aborts segment.Aborts
}

// segmentAfter returns the position of the first segment that ends after offset.
func (c *contents) segmentAfter(offset kafka.Offset) int {
	return sort.Search(len(c.segments), func(i int) bool { return c.segments[i].index.End > offset })
}

// open pins the first segment from offset on that is wanted. The view has no file if there is none.
func (l *Log) open(offset kafka.Offset, wanted func(segment.Extent) bool) (view, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil {
		return view{}, l.failure
	}
	if offset < l.origin.Offset {
		return view{}, ErrMoved
	}
	for _, s := range l.segments[l.segmentAfter(offset):] {
		if wanted != nil && !wanted(s.index.Extent) {
			continue
		}
		file, err := s.data.pin()
		if err != nil {
			return view{}, l.failUnlessShortage(err)
		}
		if err := l.restoreIndex(s, file); err != nil {
			s.data.Release()
			return view{}, l.failUnlessShortage(nameDamage(s.data.name, err))
		}
		s.used = true
		return view{s.index, file, s.data, l.cuts, l.aborts}, nil
	}
	return view{}, nil
}

// verdict turns the outcome of reading a view into the log's own.
func (l *Log) verdict(v *view, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cuts != v.cuts {
		return ErrMoved
	}
	if err != nil {
		return l.fail(nameDamage(v.data.name, err))
	}
	return nil
}

func nameDamage(file string, err error) error {
	if damage, ok := errors.AsType[*segment.DamageError](err); ok {
		return &DamageError{file, damage}
	}
	return err
}

func (l *Log) restoreIndex(s *logSegment, file io.ReaderAt) error {
	if !s.indexDropped {
		return nil
	}
	index, err := l.readIndex(s.stem)
	if errors.Is(err, errBadSummary) || errors.Is(err, fs.ErrNotExist) {
		index = segment.NewIndex(s.index.Start)
		scanner := segment.NewScanner(file, s.index.Size)
		defer scanner.Close()
		for scanner.Next() {
			index.Add(scanner.Header())
		}
		err = scanner.Err()
	}
	if err == nil {
		s.index, s.indexDropped = index, false
	}
	return err
}

// DropIdleIndexes frees the indexes of sealed segments that were not read since its last call.
func (l *Log) DropIdleIndexes() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		if s.settled() && !s.used {
			s.index, s.indexDropped = segment.Index{Extent: s.index.Extent}, true
		}
		s.used = false
	}
}

// Read answers q from one segment. Unless q asks for at least one batch, it may give less than fits, or nothing.
func (l *Log) Read(q segment.Query) (segment.Read, error) { return l.read(q, readMode{}) }

// ReadForFollower is [Log.Read] with a share of the descriptors that consumers cannot use up.
func (l *Log) ReadForFollower(q segment.Query) (segment.Read, error) {
	return l.read(q, readMode{follower: true})
}

// ReadForConsumer is [Log.Read] without most of the empty batches that compaction leaves. A range starts with one
// only if no record follows below q.Until, and holds no two in a row.
func (l *Log) ReadForConsumer(q segment.Query) (segment.Read, error) {
	for thinned := l.Progress().Thinned; ; {
		read, err := l.read(q, readMode{trim: q.From < thinned})
		if err != nil || !read.IsVoid() || read.Next >= q.Until {
			return read, err
		}
		read.Release()
		q.From = read.Next
	}
}

type readMode struct{ trim, follower bool }

func (l *Log) read(q segment.Query, mode readMode) (segment.Read, error) {
	v, err := l.open(q.From, nil)
	if v.file == nil {
		return segment.Read{}, err
	}
	mayHold := q.AtLeastOne || mode.follower && l.folder.handles.hasRoomForFollower()
	copied := !mayHold && l.folder.handles.crowded()
	if copied {
		q.MaxBytes = min(q.MaxBytes, maxCopiedBytes)
	}
	read, err := v.Locate(v.file, q)
	if mode.trim && err == nil {
		err = read.TrimEmpty()
	}
	if copied && err == nil {
		var data []byte
		data, err = read.Bytes()
		read.File, read.Pos = bytes.NewReader(data), 0
	}
	if err = l.verdict(&v, err); err != nil || read.Len == 0 {
		v.data.Release()
		return segment.Read{}, err
	}
	switch read.Aborts = v.aborts.Overlapping(q.From, read.Next); {
	case copied:
		v.data.Release()
	case mode.follower:
		read.Pin = v.data.forFollower()
	default:
		read.Pin = v.data
	}
	return read, nil
}

// visit calls read for each segment that overlaps [from, until) and is wanted, until it says that it is done.
func (l *Log) visit(from, until kafka.Offset, wanted func(segment.Extent) bool, read func(*view) (done bool, err error)) error {
	for from < until {
		v, err := l.open(from, wanted)
		if v.file == nil {
			return err
		}
		done, err := read(&v)
		v.data.Release()
		if err = l.verdict(&v, err); err != nil || done {
			return err
		}
		from = v.End
	}
	return nil
}

// SeekTime finds the first record in [from, until) whose time is at or after timestamp.
func (l *Log) SeekTime(timestamp int64, from, until kafka.Offset) (found segment.Stamp, ok bool, err error) {
	err = l.visit(from, until, func(e segment.Extent) bool { return e.MaxTimestamp >= timestamp }, func(v *view) (_ bool, err error) {
		found, ok, err = v.SeekTime(v.file, timestamp, from, until)
		return ok, err
	})
	return found, ok, err
}

// MaxTimestamp returns the latest time of any record in [from, until), or [kafka.NoTimestamp].
func (l *Log) MaxTimestamp(from, until kafka.Offset) (int64, error) {
	latest := kafka.NoTimestamp
	mustRead := func(e segment.Extent) bool {
		if e.Start >= from && e.End <= until {
			latest = max(latest, e.MaxTimestamp)
		}
		return e.MaxTimestamp > latest && e.Start < until
	}
	err := l.visit(from, until, mustRead, func(v *view) (bool, error) {
		timestamp, err := v.MaxTimestampIn(v.file, from, until)
		latest = max(latest, timestamp)
		return false, err
	})
	return latest, err
}

// SealedAfter returns the end of the first segment that ends after offset, if that segment is ready for the archive.
func (l *Log) SealedAfter(offset kafka.Offset) (end kafka.Offset, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.segmentAfter(offset); i < len(l.segments) && l.segments[i].settled() {
		return l.segments[i].index.End, true
	}
	return 0, false
}

// Sealed returns [from, end) for the archive, end being what SealedAfter(from) gave. The caller releases its range.
func (l *Log) Sealed(from, end kafka.Offset) (segment.Sealed, error) {
	at, err := l.OriginAt(end)
	if err != nil {
		return segment.Sealed{}, err
	}
	epochs := l.Epochs().Before(end).From(from + 1)
	read, err := l.Read(segment.Query{From: from, Until: end, MaxBytes: math.MaxInt64, AtLeastOne: true})
	if err == nil && read.Next != end {
		read.Release()
		err = ErrMoved
	}
	return segment.Sealed{Range: read.Range, Start: from, End: end, Epochs: epochs, Producers: at.Producers, Aborts: read.Aborts}, err
}

// ReportDamage puts the log out of service for damage that a reader found in the segment that holds offset.
func (l *Log) ReportDamage(offset kafka.Offset, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name := l.dir
	if i := l.segmentAfter(offset); i < len(l.segments) {
		name = l.segments[i].data.name
	}
	_ = l.fail(&DamageError{name, cause})
}
