package commitlog

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"varve/broker/commitlog/disk"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// DamageError says that flushed data is missing or wrong. Nothing was cut or changed because of it.
type DamageError struct {
	File  string
	Cause error
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s: %v", e.File, e.Cause) }

// recovery rebuilds a log's contents from its folder.
type recovery struct {
	contents
	log       *Log
	now       int64
	summaries map[kafka.Offset]*summary
}

// recover replaces the log's contents by what its folder holds. It trusts summaries, checks every batch that
// follows them, and cuts what is torn beyond the flushed point. The caller holds every lock, or has the log to itself.
func (l *Log) recover(now int64) error {
	for _, s := range l.segments {
		s.data.retire()
	}
	r := recovery{contents: contents{touchedAt: now}, log: l, now: now, summaries: map[kafka.Offset]*summary{}}
	err := r.run()
	l.contents = r.contents
	return err
}

func (r *recovery) run() error {
	l := r.log
	names, err := l.folder.fs.List(l.dir)
	if err != nil {
		return err
	}
	// After a killed process, files that the folder lists may not be durable yet.
	r.onDisk, r.newFiles = true, true
	marked, err := r.readOriginAndMarks()
	if err != nil {
		return err
	}
	if err := r.readSummaries(startsOf(names, summarySuffix)); err != nil {
		return err
	}
	starts, err := r.dropEvicted(startsOf(names, dataSuffix), dataSuffix)
	if err != nil {
		return err
	}
	if err := r.adoptSegments(starts, marked.cutting); err != nil {
		return err
	}
	if active := r.active(); active != nil && active.index.Start == marked.activeStart {
		active.openedAt = marked.activeOpenedAt
	}
	r.committed = max(min(marked.committed, r.end), r.origin.Offset)
	if e := marked.elected; e.Start == r.end && e.Epoch > max(r.epochs.Last(), 0) {
		r.epochs = r.epochs.With(e.Epoch, e.Start)
	}
	r.epochs = r.epochs.From(r.origin.Offset)
	return nil
}

func (r *recovery) readOriginAndMarks() (marks, error) {
	l := r.log
	name := path.Join(l.dir, originName)
	switch s, err := l.readSummary(name); {
	case err == nil:
		r.origin = Origin{s.End, s.epochs.From(s.End), s.producers}
	case errors.Is(err, errBadSummary):
		return marks{}, &DamageError{name, err}
	case !errors.Is(err, fs.ErrNotExist):
		return marks{}, err
	}
	r.end, r.epochs, r.producers = r.origin.Offset, r.origin.Epochs, r.origin.Producers.Clone()

	data, err := disk.ReadFile(l.folder.fs, l.marks.name)
	if errors.Is(err, fs.ErrNotExist) {
		err = l.marks.create()
	}
	if err != nil {
		return marks{}, err
	}
	// A power cut can leave the marks unwritten. They then claim nothing.
	marked, err := decodeMarks(data)
	if errors.Is(err, segment.ErrNewerFormat) {
		return marks{}, fmt.Errorf("%s: %w", l.marks.name, err)
	}
	l.marks.value, r.flushed = marked, max(marked.flushed, r.end)
	return marked, nil
}

// dropEvicted removes the files that an eviction did not get to, and returns the rest.
func (r *recovery) dropEvicted(starts []kafka.Offset, suffix string) ([]kafka.Offset, error) {
	first, _ := slices.BinarySearch(starts, r.origin.Offset)
	if first > 0 { // the new origin must be durable before the files that it makes needless are gone
		if err := r.log.folder.fs.SyncDir(r.log.dir); err != nil {
			return nil, err
		}
	}
	return starts[first:], r.log.removeFiles(starts[:first], suffix)
}

func (r *recovery) readSummaries(starts []kafka.Offset) error {
	starts, err := r.dropEvicted(starts, summarySuffix)
	if err != nil {
		return err
	}
	for _, start := range starts {
		switch s, err := r.log.readSummary(r.log.fileName(start, summarySuffix)); {
		case errors.Is(err, errBadSummary):
			r.log.folder.logger.Warn("rebuilding a segment's summary from its batches", "reason", err)
		case err != nil:
			return err
		default:
			r.summaries[start], r.flushed = s, max(r.flushed, s.End)
		}
	}
	return nil
}

func (r *recovery) adoptSegments(starts []kafka.Offset, cutting bool) error {
	var tear *DamageError
	for len(starts) > 0 && starts[0] == r.end && tear == nil {
		if r.active() != nil {
			r.seal(r.now)
		}
		s := r.log.newSegment(r.end)
		r.segments, starts = append(r.segments, s), starts[1:]
		err := r.adopt(s)
		if damage, ok := errors.AsType[*segment.DamageError](err); ok {
			tear = &DamageError{s.data.name, damage}
		} else if err != nil {
			return err
		}
	}
	switch {
	case r.end < r.flushed && tear != nil:
		return tear
	case r.end < r.flushed:
		return r.missing()
	case tear != nil || len(starts) > 0:
		r.log.folder.logger.Warn("cutting an unflushed tail that a crash tore", "log", r.log.dir, "end", r.end)
	case !cutting:
		return nil
	}
	return r.log.cutFiles(starts, r.active())
}

// missing describes a log that ends cleanly but too soon.
func (r *recovery) missing() error {
	next := r.log.fileName(r.end, dataSuffix)
	cause := fmt.Errorf("offsets %d to %d were flushed but are missing", r.end, r.flushed)
	if s := r.active(); s != nil {
		return &DamageError{s.data.name, &segment.DamageError{Pos: s.index.Size, Cause: fmt.Errorf("%w from it and from %s", cause, next)}}
	}
	return &DamageError{next, cause}
}

// adopt takes a segment from its summary as far as that goes, and from its batches after that.
func (r *recovery) adopt(s *logSegment) error {
	file, err := s.data.pin()
	if err != nil {
		return err
	}
	defer s.data.Release()
	size, err := file.Size()
	if err != nil {
		return err
	}
	if known := r.summaries[s.index.Start]; known != nil {
		if size < known.Size {
			return &segment.DamageError{Pos: size, Cause: fmt.Errorf("the file ends there, but %d bytes were flushed", known.Size)}
		}
		if err := r.adoptSummary(s, known); err != nil || s.sealedAt != 0 {
			return err
		}
	}
	scanner := segment.NewScanner(file, size)
	defer scanner.Close()
	for scanner.MoveTo(s.index.Size); scanner.Next(); {
		b := scanner.Whole()
		if b == nil {
			break
		}
		// The checksum covers neither of these.
		if b.Start() < r.end || b.LeaderEpoch() < r.epochs.Last() {
			return &segment.DamageError{Pos: scanner.Pos(), Cause: fmt.Errorf(
				"offset %d of epoch %d follows offset %d of epoch %d", b.Start(), b.LeaderEpoch(), r.end, r.epochs.Last())}
		}
		if err := r.take(s, b, r.now); err != nil {
			return &segment.DamageError{Pos: scanner.Pos(), Cause: err}
		}
	}
	return scanner.Err()
}

func (r *recovery) adoptSummary(s *logSegment, known *summary) error {
	if known.sealedAt != 0 {
		s.index, s.indexDropped, s.sealedAt = segment.Index{Extent: known.Extent}, true, known.sealedAt
	} else {
		index, err := r.log.readIndex(known.Start)
		if errors.Is(err, errBadSummary) {
			return nil
		} else if err != nil {
			return err
		}
		s.index = index
	}
	s.summarised = known.Size
	r.end, r.epochs, r.producers = known.End, known.epochs, known.producers
	r.aborts, r.ended = append(r.aborts, known.aborts...), known.producers.Ended()
	return nil
}
