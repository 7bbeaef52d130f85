package commitlog

import (
	"errors"
	"fmt"
	"path"

	"github.com/twmb/franz-go/pkg/kbin"

	"varve/broker/commitlog/disk"
	"varve/tiering/compact"
	"varve/wire/kafka"
	"varve/wire/segment"
)

var progressFormat = segment.Format{Name: "compaction record", Magic: [4]byte{'V', 'L', 'C', 'P'}, Version: 1}

// Progress is how far compaction has come. While a replica copies a compacted log, the offsets can lie beyond its end.
type Progress struct {
	// Thinned bounds what compaction has touched: no record from there on is missing, or has displaced another.
	Thinned kafka.Offset
	// Cleaned says that below it no key has more than one record, and no record is aborted.
	Cleaned kafka.Offset
	// Agreed is an offset that every replica has cleaned to. Only below it can a tombstone or marker be missing.
	Agreed kafka.Offset
	// Expiry is what the last pass left for a later one to remove.
	Expiry compact.Expiry
}

// Progress returns the log's progress. All but what [Log.Agree] added is durable.
func (l *Log) Progress() Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress
}

// Agree takes in that every other replica has cleaned to offset. That is stored before anything is removed by it.
func (l *Log) Agree(offset kafka.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progress.Agreed = max(l.progress.Agreed, min(offset, l.progress.Cleaned))
}

// UpdateProgress changes the progress durably, as a replica must before it takes in what another has compacted.
func (l *Log) UpdateProgress(change func(*Progress)) error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	return l.updateProgress(change)
}

// LimitProgress cuts the progress back to the log's end. A replica that is elected in the middle of a copy would
// otherwise take its new records for cleaned.
func (l *Log) LimitProgress() error {
	end := l.Bounds().End
	if p := l.Progress(); max(p.Thinned, p.Cleaned) <= end {
		return nil
	}
	return l.UpdateProgress(func(p *Progress) {
		*p = Progress{Thinned: min(p.Thinned, end), Cleaned: min(p.Cleaned, end), Agreed: min(p.Agreed, end)}
	})
}

// updateProgress needs upkeep.
func (l *Log) updateProgress(change func(*Progress)) error {
	p := l.Progress()
	change(&p)
	var newFolder bool
	err := l.locked(func() error {
		if newFolder = !l.onDisk; l.failure != nil {
			return l.failure
		}
		return l.makeFolder()
	})
	if err == nil {
		err = l.writeProgress(p)
	}
	if err == nil && newFolder {
		err = l.syncFolders()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		return l.failUnlessShortage(err)
	}
	p.Agreed = max(p.Agreed, min(l.progress.Agreed, p.Cleaned)) // Agree does not wait for upkeep
	l.progress = p
	return nil
}

func (l *Log) writeProgress(p Progress) error {
	return disk.WriteFile(l.folder.fs, path.Join(l.dir, progressName), progressFormat.Encode(func(dst []byte) []byte {
		return segment.AppendNumbers(dst, int64(p.Thinned), int64(p.Cleaned), int64(p.Agreed), int64(p.Expiry.End), p.Expiry.Time)
	}))
}

func (l *Log) readProgress() (p Progress, err error) {
	name := path.Join(l.dir, progressName)
	data, err := disk.ReadFile(l.folder.fs, name)
	if err != nil {
		return p, err
	}
	err = progressFormat.Decode(data, func(r *kbin.Reader) {
		p = Progress{Thinned: kafka.Offset(r.Varlong()), Cleaned: kafka.Offset(r.Varlong()), Agreed: kafka.Offset(r.Varlong())}
		p.Expiry = compact.Expiry{End: kafka.Offset(r.Varlong()), Time: r.Varlong()}
	})
	if errors.Is(err, segment.ErrNewerFormat) {
		return p, fmt.Errorf("%s: %w", name, err)
	} else if err != nil {
		return p, &DamageError{name, err}
	}
	return p, nil
}
