package wire

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

// Varve's own tagged fields in a partition of a Fetch between nodes. The numbers are far above any that Kafka uses.
const (
	// RestartTag, in a reply, holds the point at which the follower must start its log afresh.
	RestartTag = 10_000
	// CompactedTag, in a reply, holds two offsets: how far compaction has thinned the leader's log, and how far every
	// replica has cleaned its own.
	CompactedTag = 10_001
	// CleanedTag, in a request, holds how far the follower has cleaned its log.
	CleanedTag = 10_002
)

// SetOffsets adds a tagged field of offsets, unless all are 0.
func SetOffsets(tags *kmsg.Tags, tag uint32, offsets ...kafka.Offset) {
	if slices.Max(offsets) == 0 {
		return
	}
	var value []byte
	for _, offset := range offsets {
		value = kbin.AppendInt64(value, int64(offset))
	}
	tags.Set(tag, value)
}

// ReadOffsets reads what [SetOffsets] added. It leaves the offsets alone if there is no such field.
func ReadOffsets(tags *kmsg.Tags, tag uint32, offsets ...*kafka.Offset) {
	tags.Each(func(found uint32, value []byte) {
		if r := (kbin.Reader{Src: value}); found == tag {
			for _, offset := range offsets {
				*offset = kafka.Offset(r.Int64())
			}
		}
	})
}
