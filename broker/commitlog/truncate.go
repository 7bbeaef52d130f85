package commitlog

import (
	"path"
	"slices"

	"varve/wire/kafka"
	"varve/wire/segment"
)

// Truncate durably removes every batch that ends after offset. If offset is before the log's start, even what the
// log knows of its past is in doubt, and it starts again from nothing. So it does if offset is within what compaction
// has thinned, because the records to be removed may have displaced others.
//
// No file is written to where it was cut, so a range that is still being sent ends early, and never turns into
// other batches.
func (l *Log) Truncate(offset kafka.Offset, now int64) error {
	defer l.beginCut()()
	if offset < max(l.origin.Offset, min(l.progress.Thinned, l.end)) {
		return l.restart(Origin{}, now)
	}
	i := l.segmentAfter(offset)
	if l.failure != nil || i == len(l.segments) {
		return l.failure
	}
	err := l.rewrite(now, func() error {
		kept, err := l.shorten(l.segments[i], offset)
		if err != nil {
			return err
		}
		return l.cutFrom(i, kept)
	})
	if err == nil && l.active() != nil {
		l.seal(now)
	}
	return err
}

// Restart durably empties the log and makes it start at origin.
func (l *Log) Restart(origin Origin, now int64) error {
	defer l.beginCut()()
	return l.restart(origin, now)
}

// beginCut waits for a turn among the node's cuts, and then takes every lock.
func (l *Log) beginCut() (end func()) {
	l.folder.cutting <- struct{}{}
	unlock := l.lockAll()
	return func() {
		unlock()
		<-l.folder.cutting
	}
}

func (l *Log) restart(origin Origin, now int64) error {
	if l.failure != nil {
		return l.failure
	}
	return l.rewrite(now, func() error {
		if err := l.makeFolder(); err != nil {
			return err
		}
		if err := l.cutFrom(0, nil); err != nil {
			return err
		}
		// Whichever recovery comes next makes the origin durable before it relies on it.
		if err := l.marks.setCutting(true); err != nil {
			return err
		}
		if err := l.folder.fs.RemoveAll(path.Join(l.dir, progressName)); err != nil {
			return err
		}
		if err := l.writeOrigin(origin); err != nil {
			return err
		}
		return l.syncFolders()
	})
}

// rewrite changes the log's files and then recovers from them, so that what is in memory is what a restart would
// find. The caller holds every lock.
func (l *Log) rewrite(now int64, change func() error) error {
	l.cuts++
	err := change()
	if err == nil {
		err = l.recover(now)
	}
	if err != nil {
		return l.fail(err)
	}
	return nil
}

// shorten returns a stand-in for s that describes only its batches up to offset.
func (l *Log) shorten(s *logSegment, offset kafka.Offset) (*logSegment, error) {
	file, err := s.data.pin()
	if err != nil {
		return nil, err
	}
	defer s.data.Release()
	if err := l.restoreIndex(s, file); err != nil {
		return nil, nameDamage(s.data.name, err)
	}
	start := s.index.Start
	read, err := s.index.Locate(file, segment.Query{From: start, Until: offset, MaxBytes: s.index.Size})
	extent := segment.Extent{Start: start, End: max(read.Next, start), Size: read.Len}
	return &logSegment{data: s.data, index: segment.Index{Extent: extent}}, nameDamage(s.data.name, err)
}

// cutFrom removes the segments from the ith on, except for what kept describes of that one. It first withdraws
// every claim that they were flushed, so a crash at any step leaves a valid log that is merely longer than wanted.
func (l *Log) cutFrom(i int, kept *logSegment) error {
	stems := stemsOfSegments(l.segments[i:])
	var m marks
	if kept != nil {
		m = marks{flushed: min(l.flushed, kept.index.End), committed: min(l.committed, kept.index.End)}
	}
	if err := l.marks.update(true, func(written *marks) { *written = m }); err != nil {
		return err
	}
	if err := l.removeFiles(stems, summarySuffix); err != nil {
		return err
	}
	if err := l.folder.fs.SyncDir(l.dir); err != nil {
		return err
	}
	if kept == nil || kept.index.Size == 0 {
		return l.cutFiles(stems, nil)
	}
	return l.cutFiles(stems[1:], kept)
}

// cutFiles removes whole segments and then cuts the one before them, if given, to the size of its index. Both are
// durable before anything new is written, or a power cut could mix old bytes with new.
func (l *Log) cutFiles(whole []stem, last *logSegment) error {
	if err := l.marks.setCutting(true); err != nil {
		return err
	}
	slices.Reverse(whole)
	if err := l.removeFiles(whole, dataSuffix); err != nil {
		return err
	}
	if err := l.folder.fs.SyncDir(l.dir); err != nil {
		return err
	}
	if last != nil {
		if err := last.cutToIndex(); err != nil {
			return err
		}
	}
	return l.marks.setCutting(false)
}

func (s *logSegment) cutToIndex() error {
	file, err := s.data.pin()
	if err != nil {
		return err
	}
	defer s.data.Release()
	if err := file.Truncate(s.index.Size); err != nil {
		return err
	}
	return file.Sync()
}
