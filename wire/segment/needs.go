package segment

import (
	"maps"
	"slices"

	"varve/wire/batch"
)

// Needs reports whether a log that is read from its start must meet this header in order to learn what p knows of
// the producer: it is one of those that may be repeated, or the marker that is all there is of the producer's epoch.
func (p *Producers) Needs(b batch.Batch) bool {
	known, ok := p.byID[b.ProducerID()]
	if !ok || known.epoch != b.ProducerEpoch() {
		return false
	}
	if b.IsControl() {
		return known.count == 0
	}
	return slices.ContainsFunc(known.recent[:known.count], func(w Written) bool { return w.Start == b.Start() })
}

// InTransaction lists the producers that have an open transaction, in order.
func (p *Producers) InTransaction() []int64 { return slices.Sorted(maps.Keys(p.open)) }

// ForgetTransaction treats a producer's open transaction as never begun, once none of its records is left.
func (p *Producers) ForgetTransaction(id int64) { delete(p.open, id) }
