package commitlog

import (
	"varve/wire/batch"
	"varve/wire/kafka"
)

// SkipsLost is [segment.Producers.SkipsLost] at the end of the log.
func (l *Log) SkipsLost(b batch.Batch, cut kafka.Offset) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.producers.SkipsLost(b, cut)
}
