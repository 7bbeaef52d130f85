package commitlog

import "varve/wire/segment"

// Segment describes one segment for decisions on sealing and retention.
type Segment struct {
	segment.Extent
	// OpenedAt is when the segment's first batch arrived, or 0 if a restart or compaction left that unknown.
	OpenedAt int64
	// SealedAt is 0 for the active segment.
	SealedAt int64
}

// logSegment's fields are guarded by its log's mu.
type logSegment struct {
	stem stem
	data *handle
	// index holds only its Extent while indexDropped, and is then read back from the summary on demand.
	index        segment.Index
	indexDropped bool
	// used says that the index was needed since the last call of DropIdleIndexes.
	used               bool
	openedAt, sealedAt int64
	// summarised is how many of the segment's bytes the summary on disk covers.
	summarised int64
	// unsummarised is the producers' state at the end of a sealed segment whose last summary is not yet written.
	unsummarised *segment.Producers
}

func (l *Log) newSegment(s stem) *logSegment {
	return &logSegment{stem: s, data: l.folder.handles.handle(l.fileName(s, dataSuffix)), index: segment.NewIndex(s.start)}
}

func (s *logSegment) describe() Segment {
	return Segment{Extent: s.index.Extent, OpenedAt: s.openedAt, SealedAt: s.sealedAt}
}

// settled reports whether the segment is sealed, flushed and fully summarised.
func (s *logSegment) settled() bool { return s.sealedAt != 0 && s.unsummarised == nil }

// Segments describes the log's segments, oldest first.
func (l *Log) Segments() []Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	segments := make([]Segment, len(l.segments))
	for i, s := range l.segments {
		segments[i] = s.describe()
	}
	return segments
}
