package commitlog

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"varve/wire/kafka"
)

const (
	dataSuffix    = ".log"
	summarySuffix = ".summary"
	originName    = "origin"
	marksName     = "marks"
	progressName  = "compaction"
	// draftName is the segment that compaction is writing.
	draftName = "compaction.draft"
)

// stem names a segment's two files. One that compaction wrote has an end, and a generation above those of the
// segments that it replaces, so the names alone say which files count.
type stem struct {
	start, end kafka.Offset
	generation int64
}

func (s stem) String() string {
	if s.generation == 0 {
		return fmt.Sprintf("%020d", s.start)
	}
	return fmt.Sprintf("%020d-%020d-%d", s.start, s.end, s.generation)
}

func (l *Log) fileName(s stem, suffix string) string { return path.Join(l.dir, s.String()+suffix) }

// stemsOf returns the stems of the names that have this suffix, by start, and the newest first among equals.
func stemsOf(names []string, suffix string) (stems []stem) {
	for _, name := range names {
		text, ok := strings.CutSuffix(name, suffix)
		if !ok {
			continue
		}
		var numbers [3]int64 // a short stem leaves the rest 0
		for i, part := range strings.SplitN(text, "-", len(numbers)) {
			numbers[i], _ = strconv.ParseInt(part, 10, 64) // a name that is no stem's fails the comparison
		}
		if s := (stem{kafka.Offset(numbers[0]), kafka.Offset(numbers[1]), numbers[2]}); s.String() == text {
			stems = append(stems, s)
		}
	}
	slices.SortFunc(stems, func(a, b stem) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.generation, a.generation))
	})
	return stems
}

// splitReplaced sets apart, among what stemsOf gave, the segments that a compacted one has taken the place of.
func splitReplaced(stems []stem) (current, replaced []stem) {
	for _, s := range stems {
		if n := len(current); n > 0 && s.start < current[n-1].end {
			replaced = append(replaced, s)
		} else {
			current = append(current, s)
		}
	}
	return current, replaced
}

func stemsOfSegments(segments []*logSegment) []stem {
	stems := make([]stem, len(segments))
	for i, s := range segments {
		stems[i] = s.stem
	}
	return stems
}

func (l *Log) removeFiles(stems []stem, suffix string) error {
	for _, s := range stems {
		if err := l.folder.fs.RemoveAll(l.fileName(s, suffix)); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) removeSegments(stems []stem) error {
	if err := l.removeFiles(stems, summarySuffix); err != nil {
		return err
	}
	return l.removeFiles(stems, dataSuffix)
}
