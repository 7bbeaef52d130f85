package commitlog

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"varve/wire/kafka"
	"varve/wire/segment"
)

const (
	dataSuffix    = ".log"
	summarySuffix = ".summary"
	originName    = "origin"
	marksName     = "marks"
)

// Segment describes one segment for decisions on sealing and retention.
type Segment struct {
	segment.Extent
	// OpenedAt is when the active segment's first batch arrived, or 0 if a crash left that unknown.
	OpenedAt int64
	// SealedAt is 0 for the active segment.
	SealedAt int64
}

// logSegment's fields are guarded by its log's mu.
type logSegment struct {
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

func (l *Log) newSegment(start kafka.Offset) *logSegment {
	return &logSegment{data: l.folder.handles.handle(l.fileName(start, dataSuffix)), index: segment.NewIndex(start)}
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

func (l *Log) fileName(start kafka.Offset, suffix string) string {
	return path.Join(l.dir, fmt.Sprintf("%020d%s", start, suffix))
}

// startsOf returns the offsets in the names that have this suffix, in the names' order.
func startsOf(names []string, suffix string) (starts []kafka.Offset) {
	for _, name := range names {
		if digits, ok := strings.CutSuffix(name, suffix); ok && len(digits) == 20 {
			if start, err := strconv.ParseUint(digits, 10, 63); err == nil {
				starts = append(starts, kafka.Offset(start))
			}
		}
	}
	return starts
}
