package sim

import (
	"fmt"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// value tells a record from every other. Each producer's serials rise from 1.
type value struct{ producer, serial int32 }

const valueSize = 8

func (v value) String() string { return fmt.Sprintf("record %d of producer %d", v.serial, v.producer) }

// fact is what is known to be committed at one offset. The zero fact says nothing.
type fact struct {
	value
	// epoch is NoEpoch, and timestamp 0, while the record has been acknowledged but not read.
	epoch     kafka.LeaderEpoch
	timestamp int64
	// bytes is the size of the batch, for its last record.
	bytes int64
}

// era is one line of a partition's history. A new one begins only at an election that was allowed to lose records.
type era struct {
	*ledger
	first kafka.LeaderEpoch
	facts []fact
	// committed is the highest high watermark that a leader has had, and committedBy the newest epoch that raised it.
	committed   kafka.Offset
	committedBy kafka.LeaderEpoch
	// start is the highest start offset that has been found justified.
	start kafka.Offset
}

func (e *era) at(offset kafka.Offset) fact {
	if offset < 0 || int(offset) >= len(e.facts) {
		return fact{}
	}
	return e.facts[offset]
}

// witness takes in that source has shown a record as committed.
func (e *era) witness(source string, offset kafka.Offset, seen fact) {
	known := e.at(offset)
	switch {
	case !e.accepted[seen.value]:
		e.w.violate(Phantom, "%s: %s has %s at offset %d, a write that every leader refused", e, source, seen.value, offset)
	case offset >= e.committed && len(e.eras) == 1:
		e.w.violate(Phantom, "%s: %s shows offset %d, but the high watermark has only reached %d", e, source, offset, e.committed)
	case known == fact{}:
		e.facts = append(e.facts, make([]fact, max(int(offset)+1-len(e.facts), 0))...)
	case known.value != seen.value || known.epoch != seen.epoch && min(known.epoch, seen.epoch) != kafka.NoEpoch:
		e.w.violate(Forked, "%s: %s has %s (epoch %d) at offset %d, where %s (epoch %d) was committed",
			e, source, seen.value, seen.epoch, offset, known.value, known.epoch)
	}
	if e.w.Violation == nil && (known == fact{} || known.epoch == kafka.NoEpoch) {
		e.facts[offset] = seen
	}
}

// witnessBatches takes in the answer to a read at from, and adds the offsets of its records to shown. It returns how
// far that holds whole batches.
func (e *era) witnessBatches(source string, data []byte, from kafka.Offset, shown *[]kafka.Offset) (next kafka.Offset, err error) {
	for next = from; len(data) > 0 && err == nil; {
		var b batch.Batch
		if b, data, err = batch.Cut(data); err != nil {
			break
		}
		if b.End() <= next {
			e.w.violate(Lost, "%s: %s answers a read at offset %d with [%d, %d)", e, source, next, b.Start(), b.End())
		}
		err = b.Records(func(r batch.Record) bool {
			seen := fact{epoch: b.LeaderEpoch(), timestamp: r.Timestamp, value: e.w.valueOf(b, r)}
			if r.Offset == b.End()-1 {
				seen.bytes = b.Size()
			}
			if r.Offset >= from {
				e.witness(source, r.Offset, seen)
				e.checkAbsent(source, next, r.Offset)
				next, *shown = r.Offset+1, append(*shown, r.Offset)
			}
			return true
		})
		e.checkAbsent(source, next, b.End())
		next = b.End()
	}
	return next, err
}

// checkOrder requires each producer's records to stand once, and in the order in which they were sent.
func (e *era) checkOrder() {
	last := map[int32]kafka.Offset{}
	for i, f := range e.facts {
		if f == (fact{}) {
			continue
		}
		if at, ok := last[f.producer]; ok && e.facts[at].serial >= f.serial {
			check := Reordered
			for _, earlier := range e.facts[:i] {
				if earlier.value == f.value {
					check = Duplicated
				}
			}
			e.w.violate(check, "%s: %s at offset %d follows %s at offset %d", e, f.value, i, e.facts[at].value, at)
		}
		last[f.producer] = kafka.Offset(i)
	}
}

// checkStart requires that only DeleteRecords or retention has removed what lies below start.
func (e *era) checkStart(source string, start kafka.Offset) {
	if start <= e.start {
		return
	}
	if e.start = start; start <= e.state.DeleteBefore {
		e.w.Reached[deletedRecords]++
		return
	}
	if !e.expired(start) || e.w.store.image().RetentionPaused() {
		e.w.violate(Lost, "%s: %s starts at offset %d, which neither retention nor DeleteRecords allows", e, source, start)
	}
	e.w.Reached[expired]++
}

// expired reports whether retention may have removed everything below start.
func (e *era) expired(start kafka.Offset) bool {
	// What was offered and never committed may still be in the leader's log, and counts towards its size. The size of
	// a segment that is partly archived is an estimate.
	keep, remaining := e.settings, e.offeredBytes+e.settings.SegmentBytes
	for offset := range start {
		remaining -= e.at(offset).bytes
	}
	return keep.RetentionMs >= 0 && e.tooOld(start) || keep.RetentionBytes >= 0 && remaining >= keep.RetentionBytes
}

// tooOld reports whether the last record that is left below end may be past retention. A segment is dated by the
// records that it still has, so those that compaction may have removed are passed over.
func (e *era) tooOld(end kafka.Offset) bool {
	for offset := end - 1; offset >= 0; offset-- {
		f := e.at(offset)
		if e.w.clock().UnixMilli()-f.timestamp > e.settings.RetentionMs {
			return true
		}
		if removable := e.settings.Compact && (e.displaced(offset) || e.purgeable(f)); !removable {
			break
		}
	}
	return false
}
