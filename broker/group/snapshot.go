package group

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// snapshot is what a log says when it is read from start to end.
type snapshot struct {
	groups  map[string]*kmsg.GroupMetadataValue
	offsets offsetTable
	end     kafka.Offset
}

func newSnapshot() *snapshot {
	return &snapshot{groups: map[string]*kmsg.GroupMetadataValue{}, offsets: offsetTable{}}
}

// replay takes in the log's next batch. What it cannot read is an error, because skipping it could lose a commit.
func (s *snapshot) replay(b batch.Batch) error {
	if b.IsTransactional() {
		return fmt.Errorf("the transactional batch at offset %d is from a newer release", b.Start())
	}
	var unreadable error
	err := b.Records(func(raw batch.Record) bool {
		r, err := decodeRecord(raw.Key, raw.Value)
		if err != nil {
			unreadable = fmt.Errorf("record at offset %d: %w", raw.Offset, err)
			return false
		}
		s.apply(r)
		return true
	})
	if err != nil {
		return fmt.Errorf("batch at offset %d: %w", b.Start(), err)
	}
	s.end = b.End()
	return unreadable
}

func (s *snapshot) apply(r record) {
	switch r := r.(type) {
	case offsetRecord:
		s.offsets.apply(r)
	case groupRecord:
		if r.value == nil {
			delete(s.groups, r.group)
		} else {
			s.groups[r.group] = r.value
		}
	}
}
