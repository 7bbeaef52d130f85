package commitlog

import "varve/wire/batch"

// AdmitProducer is [segment.Producers.Admit] at the end of the log.
func (l *Log) AdmitProducer(b batch.Batch, now int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.producers.Admit(b, now)
}
