package replica

import (
	"math/rand/v2"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// segmentMs is segment.ms less the jitter of the segment that starts at an offset. The jitter looks random, but is the
// same at every call. The caller holds mu.
func (p *Partition) segmentMs(start kafka.Offset) int64 {
	spread := min(p.topic.SegmentJitterMs, p.topic.SegmentMs)
	if spread == 0 {
		return p.topic.SegmentMs
	}
	partition := uint64(batch.Checksum(p.id.Topic[:]))<<32 | uint64(p.id.Index)
	return p.topic.SegmentMs - int64(rand.NewPCG(partition, uint64(start)).Uint64()%uint64(spread))
}
