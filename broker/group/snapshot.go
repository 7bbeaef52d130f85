package group

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group/consumer"
	"varve/wire/batch"
)

// snapshot is what a log says when it is read from start to end.
type snapshot struct {
	groups    map[string]*kmsg.GroupMetadataValue
	consumers map[string]*consumer.Group
	offsets   *ledger
}

func newSnapshot() *snapshot {
	return &snapshot{groups: map[string]*kmsg.GroupMetadataValue{}, consumers: map[string]*consumer.Group{}, offsets: newLedger()}
}

// replay takes in the log's next batch. What it cannot read is an error, because skipping it could lose a commit.
func (s *snapshot) replay(b batch.Batch) error {
	if b.IsControl() {
		marker, err := b.Marker()
		if err == nil {
			s.apply(markerRecord{b.Producer(), marker})
		}
		return err
	}
	var unreadable error
	err := b.Records(func(raw batch.Record) bool {
		r, err := decodeRecord(raw.Key, raw.Value)
		if err != nil {
			unreadable = fmt.Errorf("record at offset %d: %w", raw.Offset, err)
			return false
		}
		if offset, ok := r.(offsetRecord); ok && offset.stored != nil && b.IsTransactional() {
			r = pendingRecord{offset, b.Producer()}
		}
		s.apply(r)
		return true
	})
	if err != nil {
		return fmt.Errorf("batch at offset %d: %w", b.Start(), err)
	}
	return unreadable
}

func (s *snapshot) apply(r record) {
	s.offsets.apply(r)
	switch r := r.(type) {
	case groupRecord:
		if s.groups[r.group] = r.value; r.value == nil {
			delete(s.groups, r.group)
		}
	case consumer.Record:
		if s.consumers[r.Group] == nil {
			s.consumers[r.Group] = consumer.New(r.Group)
		}
		if s.consumers[r.Group].Apply(r); s.consumers[r.Group].IsGone() {
			delete(s.consumers, r.Group)
		}
	}
}
