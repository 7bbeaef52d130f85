package main

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// locate returns the offset that a flag's value names in each partition of the topics. It is never before the start.
func (s *session) locate(flag, where string, topics ...string) (kadm.ListedOffsets, error) {
	at, err := parsePlace(flag, where)
	switch {
	case err != nil:
		return nil, err
	case at.timed:
		return s.admin.ListOffsetsAfterMilli(s.ctx, at.millis, topics...)
	case at.offset == endOffset:
		return s.admin.ListEndOffsets(s.ctx, topics...)
	}
	starts, err := s.admin.ListStartOffsets(s.ctx, topics...)
	starts.Each(func(o kadm.ListedOffset) {
		o.Offset = max(o.Offset, at.offset)
		starts[o.Topic][o.Partition] = o
	})
	return starts, err
}

// offsetIn returns a partition's listed offset, or why it has none.
func offsetIn(listed kadm.ListedOffsets, topic string, partition int32) (int64, error) {
	o, found := listed.Lookup(topic, partition)
	switch {
	case !found:
		return 0, fmt.Errorf("%s/%d: its leader did not answer", topic, partition)
	case o.Err != nil:
		return 0, fmt.Errorf("%s/%d: %w", topic, partition, o.Err)
	}
	return o.Offset, nil
}
