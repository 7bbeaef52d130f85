package segment

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// rememberedBatches is how many requests a Kafka producer may have in flight, and so may repeat.
const rememberedBatches = 5

// markedFlag is added to a snapshot's count of a producer's batches if what its markers said follows them.
const markedFlag = 8

// Written is where a producer's batch was put.
type Written struct {
	Start, End   kafka.Offset
	MaxTimestamp int64

	firstSequence, lastSequence int32
}

type producer struct {
	epoch int16
	// seenAt is by the broker's clock. Records' own times would expire at once a producer that replays old events.
	seenAt int64
	// recent holds count batches of this epoch, oldest first.
	recent [rememberedBatches]Written
	count  int
	// marked says that the log has had a marker of this producer. Only then do the two fields after it count.
	marked           bool
	coordinatorEpoch int32
	// ended is its latest transaction that wrote here and has a marker, or the zero value.
	ended Ended
}

// Producers is what a log knows of its idempotent producers at one offset. The zero value knows none.
type Producers struct {
	byID map[int64]producer
	// open maps a producer with an open transaction to that transaction's first offset.
	open map[int64]kafka.Offset
	// thinnedAt is the second in which a full log last looked for producers to forget.
	thinnedAt int64
}

// Len is the number of producers known.
func (p *Producers) Len() int { return len(p.byID) }

// Clone returns a copy that shares nothing with p.
func (p *Producers) Clone() Producers {
	return Producers{byID: maps.Clone(p.byID), open: maps.Clone(p.open)}
}

// Check says whether a client's batch may be appended. For a repeat it returns where the original went.
// A producer that is not known may start at any sequence, because retention may have erased its past.
func (p *Producers) Check(b batch.Batch) (original Written, repeat bool, err error) {
	known, ok := p.byID[b.ProducerID()]
	if !ok {
		return Written{}, false, nil
	}
	if b.ProducerEpoch() < known.epoch {
		return Written{}, false, OldEpoch(b.Producer(), known.epoch)
	}
	if _, open := p.open[b.ProducerID()]; open && !b.IsTransactional() {
		return Written{}, false, kafka.Errorf(kerr.InvalidTxnState, "producer %d wrote outside the transaction that it has open", b.ProducerID())
	}
	var want int32
	if b.ProducerEpoch() == known.epoch {
		for _, w := range known.recent[:known.count] {
			if w.firstSequence == b.FirstSequence() && w.lastSequence == b.LastSequence() {
				return w, true, nil
			}
			want = (w.lastSequence + 1) & math.MaxInt32
		}
	}
	if b.FirstSequence() != want {
		return Written{}, false, kafka.Errorf(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d where %d comes next", b.ProducerID(), b.FirstSequence(), want)
	}
	return Written{}, false, nil
}

// Apply takes in a batch that has its place in the log; of any but a control batch it needs only the header.
// If the batch aborts a transaction, it returns that. now is the broker's time in milliseconds.
func (p *Producers) Apply(b batch.Batch, now int64) (*Abort, error) {
	id := b.ProducerID()
	if id <= batch.NoProducer {
		return nil, nil
	}
	if p.byID == nil {
		p.byID, p.open = map[int64]producer{}, map[int64]kafka.Offset{}
	}
	p.makeRoomFor(id, now) // a follower forgets as its leader did
	known := p.byID[id]
	if b.ProducerEpoch() != known.epoch {
		known.epoch, known.recent, known.count = b.ProducerEpoch(), [rememberedBatches]Written{}, 0
	}
	known.seenAt = now
	first, inTransaction := p.open[id]
	var abort *Abort
	if b.IsControl() {
		marker, err := b.Marker()
		if err != nil {
			return nil, err
		}
		known.marked, known.coordinatorEpoch = true, marker.CoordinatorEpoch
		if inTransaction {
			known.ended = Ended{First: first, Marker: b.Start()}
		}
		if delete(p.open, id); inTransaction && !marker.Commit {
			abort = &Abort{ProducerID: id, First: first, Marker: b.Start()}
		}
	} else {
		known.remember(Written{b.Start(), b.End(), b.MaxTimestamp(), b.FirstSequence(), b.LastSequence()})
		if b.IsTransactional() && !inTransaction {
			p.open[id] = b.Start()
		}
	}
	p.byID[id] = known
	return abort, nil
}

func (p *producer) remember(w Written) {
	if p.count == rememberedBatches {
		p.count = copy(p.recent[:], p.recent[1:])
	}
	p.recent[p.count] = w
	p.count++
}

// FirstOpen returns the first offset of the oldest open transaction, if there is one.
func (p *Producers) FirstOpen() (kafka.Offset, bool) {
	oldest := kafka.Offset(math.MaxInt64)
	for _, first := range p.open {
		oldest = min(oldest, first)
	}
	return oldest, len(p.open) > 0
}

// Expire forgets the producers last seen before cutoff, except those with an open transaction.
func (p *Producers) Expire(cutoff int64) {
	maps.DeleteFunc(p.byID, func(id int64, known producer) bool {
		_, inTransaction := p.open[id]
		return known.seenAt < cutoff && !inTransaction
	})
}

// AppendTo encodes a snapshot. Equal states give equal bytes.
func (p *Producers) AppendTo(dst []byte) []byte {
	dst = AppendNumbers(dst, int64(len(p.byID)))
	for _, id := range slices.Sorted(maps.Keys(p.byID)) {
		known := p.byID[id]
		first, inTransaction := p.open[id]
		if !inTransaction {
			first = kafka.NoOffset
		}
		count := int64(known.count)
		if known.marked {
			count += markedFlag
		}
		dst = AppendNumbers(dst, id, int64(known.epoch), known.seenAt, int64(first), count)
		for _, w := range known.recent[:known.count] {
			dst = AppendNumbers(dst, int64(w.Start), int64(w.End), w.MaxTimestamp, int64(w.firstSequence), int64(w.lastSequence))
		}
		if known.marked {
			dst = AppendNumbers(dst, int64(known.coordinatorEpoch), int64(known.ended.First), int64(known.ended.Marker))
		}
	}
	return dst
}

// DecodeProducers reads what [Producers.AppendTo] wrote.
func DecodeProducers(r *kbin.Reader) Producers {
	p := Producers{byID: map[int64]producer{}, open: map[int64]kafka.Offset{}}
	for n := uint64(r.Varlong()); n > 0 && r.Ok(); n-- {
		id, known := r.Varlong(), producer{epoch: int16(r.Varlong()), seenAt: r.Varlong()}
		if first := kafka.Offset(r.Varlong()); first != kafka.NoOffset {
			p.open[id] = first
		}
		count := uint64(r.Varlong())
		for n := count &^ markedFlag; n > 0 && r.Ok(); n-- {
			known.remember(Written{kafka.Offset(r.Varlong()), kafka.Offset(r.Varlong()), r.Varlong(), int32(r.Varlong()), int32(r.Varlong())})
		}
		if known.marked = count&markedFlag != 0; known.marked {
			known.coordinatorEpoch, known.ended = int32(r.Varlong()), Ended{kafka.Offset(r.Varlong()), kafka.Offset(r.Varlong())}
		}
		p.byID[id] = known
	}
	return p
}
