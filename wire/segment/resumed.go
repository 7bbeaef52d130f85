package segment

import (
	"math"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// SkipsLost reports whether a batch that [Producers.Check] finds out of order is its idempotent producer's first since
// the log was cut at an offset, and lies ahead of what the log has: the batches in between went with the cut.
func (p *Producers) SkipsLost(b batch.Batch, cut kafka.Offset) bool {
	known := p.byID[b.ProducerID()]
	if known.count == 0 || b.IsTransactional() {
		return false
	}
	last := known.recent[known.count-1]
	skipped := (b.FirstSequence() - last.lastSequence - 1) & math.MaxInt32
	return last.End <= cut && (b.ProducerEpoch() > known.epoch || skipped < math.MaxInt32/2)
}
