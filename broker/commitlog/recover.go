package commitlog

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sort"

	"varve/broker/commitlog/disk"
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
	summaries map[stem]*summary
}

// recover replaces the log's contents by what its folder holds. It trusts summaries, checks every batch that
// follows them, and cuts what is torn beyond the flushed point. The caller holds every lock, or has the log to itself.
func (l *Log) recover(now int64) error {
	for _, s := range l.segments {
		s.data.retire()
	}
	r := recovery{contents: contents{touchedAt: now}, log: l, now: now, summaries: map[stem]*summary{}}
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
	r.onDisk = true
	if slices.Contains(names, originName) {
		if err := r.readOrigin(); err != nil {
			return err
		}
	}
	marked, err := r.readMarks()
	if err == nil && slices.Contains(names, progressName) {
		r.progress, err = l.readProgress()
	}
	if err != nil {
		return err
	}
	stems, replaced := splitReplaced(stemsOf(names, dataSuffix))
	unused, err := r.readSummaries(stemsOf(names, summarySuffix), stems)
	if err != nil {
		return err
	}
	if stems, err = r.dropEvicted(stems, dataSuffix); err != nil {
		return err
	}
	if err := r.adoptSegments(stems, marked.cutting); err != nil {
		return err
	}
	if err := r.finishCompaction(slices.Concat(unused, replaced), slices.Contains(names, draftName)); err != nil {
		return err
	}
	active := r.active()
	if active != nil && active.index.Start == marked.activeStart {
		active.openedAt = marked.activeOpenedAt
	}
	// After a killed process, files that the folder lists may not be durable yet. They are if a flush has reached into
	// the last of them, unless compaction has been renaming files since.
	r.newFiles = active == nil || marked.flushed <= active.index.Start || r.progress != Progress{}
	r.committed = max(min(marked.committed, r.end), r.origin.Offset)
	if e := marked.elected; e.Start == r.end && e.Epoch > max(r.epochs.Last(), 0) {
		r.epochs = r.epochs.With(e.Epoch, e.Start)
	}
	r.epochs = r.epochs.From(r.origin.Offset)
	return nil
}

func (r *recovery) readOrigin() error {
	name := path.Join(r.log.dir, originName)
	s, err := r.log.readSummary(name)
	if errors.Is(err, errBadSummary) {
		return &DamageError{name, err}
	} else if err != nil {
		return err
	}
	r.origin = Origin{s.End, s.epochs.From(s.End), s.producers}
	r.end, r.epochs, r.producers = r.origin.Offset, r.origin.Epochs, r.origin.Producers.Clone()
	return nil
}

func (r *recovery) readMarks() (marks, error) {
	l := r.log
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
func (r *recovery) dropEvicted(stems []stem, suffix string) ([]stem, error) {
	first := sort.Search(len(stems), func(i int) bool { return stems[i].start >= r.origin.Offset })
	if first > 0 { // the new origin must be durable before the files that it makes needless are gone
		if err := r.log.folder.fs.SyncDir(r.log.dir); err != nil {
			return nil, err
		}
	}
	return stems[first:], r.log.removeFiles(stems[:first], suffix)
}

// readSummaries returns, unread, those that belong to a segment which compaction has replaced or did not finish.
func (r *recovery) readSummaries(stems, segments []stem) (unused []stem, err error) {
	if stems, err = r.dropEvicted(stems, summarySuffix); err != nil {
		return nil, err
	}
	for _, name := range stems {
		var covering stem
		if i := sort.Search(len(segments), func(i int) bool { return segments[i].start > name.start }); i > 0 {
			covering = segments[i-1]
		}
		if name != covering && (name.generation > 0 || name.start < covering.end) {
			unused = append(unused, name)
			continue
		}
		switch s, err := r.log.readSummary(r.log.fileName(name, summarySuffix)); {
		case errors.Is(err, errBadSummary):
			r.log.folder.logger.Warn("rebuilding a segment's summary from its batches", "reason", err)
		case err != nil:
			return nil, err
		default:
			r.summaries[name], r.flushed = s, max(r.flushed, s.End)
		}
	}
	return unused, nil
}

// finishCompaction removes what a swap of segments left behind.
func (r *recovery) finishCompaction(leftovers []stem, draft bool) error {
	l := r.log
	// After a killed process, what replaces them may not be durable yet. Nor may the progress that a copy relies on.
	if len(leftovers) > 0 || r.progress.Thinned > r.flushed {
		if err := l.folder.fs.SyncDir(l.dir); err != nil {
			return err
		}
	}
	if err := l.removeSegments(leftovers); err != nil || !draft {
		return err
	}
	return l.folder.fs.RemoveAll(path.Join(l.dir, draftName))
}

func (r *recovery) adoptSegments(stems []stem, cutting bool) error {
	var tear *DamageError
	for len(stems) > 0 && stems[0].start == r.end && tear == nil {
		if r.active() != nil {
			r.seal(r.now)
		}
		s := r.log.newSegment(stems[0])
		r.segments, stems = append(r.segments, s), stems[1:]
		r.flushed = max(r.flushed, s.stem.end)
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
	case tear != nil || len(stems) > 0:
		r.log.folder.logger.Warn("cutting an unflushed tail that a crash tore", "log", r.log.dir, "end", r.end)
	case !cutting:
		return nil
	}
	return r.log.cutFiles(stems, r.active())
}

// missing describes a log that ends cleanly but too soon.
func (r *recovery) missing() error {
	next := r.log.fileName(stem{start: r.end}, dataSuffix)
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
	if known := r.summaries[s.stem]; known != nil {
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
	if r.end == s.stem.end && scanner.Err() == nil { // nothing is ever appended to a compacted segment
		r.seal(r.now)
	}
	return scanner.Err()
}

func (r *recovery) adoptSummary(s *logSegment, known *summary) error {
	if known.sealedAt != 0 {
		s.index, s.indexDropped, s.sealedAt = segment.Index{Extent: known.Extent}, true, known.sealedAt
	} else {
		index, err := r.log.readIndex(s.stem)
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
