// Package compact is the cleaner: it decides what is left of a log when each key keeps only its latest record. It
// knows batches, aborted transactions and producer state, and nothing of files, buckets or clocks.
//
// A [Pass] first learns the keys of the part that was never cleaned. It is then given the log from its start, as
// consecutive runs of batches, each of which becomes one new run. The caller must put those in place in that order:
// a tombstone's or a marker's clock starts on the understanding that what it ends has gone.
package compact

import (
	"sort"

	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// Config describes one pass. Times are in milliseconds.
type Config struct {
	// Cleaned is what the last complete pass reached. Until, at most the last stable offset, is where this one stops.
	Cleaned, Until kafka.Offset
	// PurgeBelow is the offset from which no tombstone or marker may go, whatever its horizon.
	PurgeBelow           kafka.Offset
	Now, DeleteRetention int64
	// BufferBytes bounds the memory for keys. Beyond that a pass holds a few copies of one batch.
	BufferBytes int64

	// Aborts lists every aborted transaction that overlaps the log below Until.
	Aborts segment.Aborts
	// Producers is their state at the end of the log.
	Producers segment.Producers
	// OpenAtStart lists the producers whose transaction began before the log's start and had not ended there.
	OpenAtStart []int64
}

// Expiry is a tombstone or marker that a pass can remove once Time has come and PurgeBelow has reached End.
// The zero value is none.
type Expiry struct {
	End  kafka.Offset
	Time int64
}

// Due reports whether a pass would now remove it.
func (e Expiry) Due(purgeBelow kafka.Offset, now int64) bool {
	return e.End != 0 && e.End <= purgeBelow && e.Time <= now
}

// Pass is one cleaning of a log. After an error it is of no more use.
type Pass struct {
	config  Config
	keys    keyTable
	reached kafka.Offset
	aborts  map[int64]segment.Aborts
	// open has the producers that have had a record in a transaction since their last marker, and whether any stays.
	open map[int64]bool
	// expiry is the first of the pass, and runExpiry that of the present run.
	expiry, runExpiry Expiry
}

// NewPass allocates the buffer, or as much of it as the offsets to be learnt could fill.
func NewPass(config Config) *Pass {
	p := &Pass{
		config:  config,
		keys:    newKeyTable(max(min(config.BufferBytes/bytesPerKey, int64(config.Until-config.Cleaned)), 1)),
		reached: config.Until,
		aborts:  map[int64]segment.Aborts{},
		open:    map[int64]bool{},
	}
	p.Focus(config.Aborts, config.Now)
	for _, id := range config.OpenAtStart {
		p.open[id] = true
	}
	return p
}

// Focus replaces the aborts and the time of the [Config], for a log that is too long to know them once and for all.
// aborts must have those that overlap the batches that are given until the next call.
func (p *Pass) Focus(aborts segment.Aborts, now int64) {
	p.config.Now = now
	clear(p.aborts)
	for _, abort := range aborts {
		p.aborts[abort.ProducerID] = append(p.aborts[abort.ProducerID], abort)
	}
}

// Learn takes in the next whole batch of [Cleaned, Until). It returns false once the buffer is full.
func (p *Pass) Learn(b batch.Batch) (more bool, err error) {
	if b.IsControl() || p.aborted(b) {
		return true, nil
	}
	more = true
	err = b.Records(func(r batch.Record) bool {
		if more = r.Offset < p.config.Cleaned || r.Key == nil || p.keys.put(r.Key, r.Offset); !more {
			p.reached = r.Offset
		}
		return more
	})
	return more, err
}

// Reached is where the learning ended, which can be inside a batch. Once the runs that begin below it are in place,
// it is the next pass's Cleaned.
func (p *Pass) Reached() kafka.Offset { return p.reached }

// Expiry returns the first tombstone or marker that the runs so far have kept only for its time or for PurgeBelow.
func (p *Pass) Expiry() Expiry { return p.expiry }

// Amend corrects the producers' state at the end of the last run: a transaction with no record left must not count
// as open there, because its marker may go.
func (p *Pass) Amend(producers *segment.Producers) {
	for _, id := range producers.InTransaction() {
		if !p.open[id] {
			producers.ForgetTransaction(id)
		}
	}
}

func (p *Pass) aborted(b batch.Batch) bool {
	if !b.IsTransactional() {
		return false
	}
	_, ok := p.abortAt(b)
	return ok
}

// abortAt returns the aborted transaction that a transactional batch, or a marker, is part of.
func (p *Pass) abortAt(b batch.Batch) (segment.Abort, bool) {
	aborts := p.aborts[b.ProducerID()]
	i := sort.Search(len(aborts), func(i int) bool { return aborts[i].Marker >= b.Start() })
	if i == len(aborts) || aborts[i].First > b.Start() {
		return segment.Abort{}, false
	}
	return aborts[i], true
}

// clean returns what is left of a batch, which may be the batch itself, or nil.
func (p *Pass) clean(b batch.Batch) (batch.Batch, error) {
	if b.IsControl() {
		return p.cleanMarker(b)
	}
	var left batch.Batch
	if !p.aborted(b) {
		var err error
		if left, err = p.cleanRecords(b); err != nil {
			return nil, err
		}
	}
	if id := b.ProducerID(); b.IsTransactional() {
		p.open[id] = p.open[id] || left != nil
	}
	if left == nil && p.config.Producers.Needs(b) {
		return b.Emptied(), nil
	}
	return left, nil
}

func (p *Pass) cleanMarker(b batch.Batch) (batch.Batch, error) {
	recordsStay, hadRecords := p.open[b.ProducerID()]
	delete(p.open, b.ProducerID())
	switch expiry, ok := p.expiryOf(b); {
	case recordsStay || p.config.Producers.Needs(b) || b.End() > p.reached:
		return b, nil
	case !ok:
		return p.stamp(b)
	case hadRecords || !expiry.Due(p.config.PurgeBelow, p.config.Now):
		p.await(expiry)
		return b, nil
	}
	return nil, nil
}

func (p *Pass) cleanRecords(b batch.Batch) (batch.Batch, error) {
	plain, err := b.WithCodec(batch.None)
	if err != nil {
		return nil, err
	}
	expiry, stamped := p.expiryOf(b)
	purge, tombstones := expiry.Due(p.config.PurgeBelow, p.config.Now), false
	left, err := plain.Filter(func(r batch.Record) bool {
		if r.Key == nil { // from before the topic was compacted; nothing can displace it
			return true
		}
		keep := !p.keys.hasLater(r.Key, r.Offset) && (r.Value != nil || !purge)
		tombstones = tombstones || keep && r.Value == nil
		return keep
	})
	if err != nil || left.Count() == 0 {
		return nil, err
	}
	if tombstones && stamped {
		p.await(expiry)
	}
	if tombstones && !stamped && b.End() <= p.reached {
		if left, err = p.stamp(left); err != nil {
			return nil, err
		}
	} else if left.Count() == b.Count() {
		return b, nil
	}
	return left.WithCodec(b.Codec())
}

// expiryOf does not believe the horizon of a batch that this log has not cleaned yet. A client may have set it.
func (p *Pass) expiryOf(b batch.Batch) (Expiry, bool) {
	if horizon, ok := b.DeleteHorizon(); ok && b.End() <= p.config.Cleaned {
		return Expiry{b.End(), horizon}, true
	}
	return Expiry{}, false
}

// stamp starts the clock of an uncompressed batch, unless its longer time deltas would make it too large to read.
func (p *Pass) stamp(b batch.Batch) (batch.Batch, error) {
	horizon := p.config.Now + min(p.config.DeleteRetention, maxDeleteRetention)
	stamped, err := b.WithDeleteHorizon(horizon)
	if err != nil || len(stamped) > batch.MaxDecompressedBytes {
		return b, err
	}
	p.await(Expiry{b.End(), horizon})
	return stamped, nil
}

func (p *Pass) await(expiry Expiry) {
	if p.expiry.End == 0 {
		p.expiry = expiry
	}
	if p.runExpiry.End == 0 {
		p.runExpiry = expiry
	}
}
