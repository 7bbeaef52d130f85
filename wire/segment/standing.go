package segment

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// Ended is a transaction that has its marker, whatever the outcome. The zero value is none.
type Ended struct {
	First, Marker kafka.Offset
}

// Standing is what a log knows of one producer. Whatever it does not know is -1.
type Standing struct {
	kafka.Producer
	LastSequence int32
	// SeenAt is the broker's time of the producer's last batch, in milliseconds.
	SeenAt int64
	// CoordinatorEpoch is that of its last marker.
	CoordinatorEpoch int32
	// OpenAt is the first offset of its open transaction.
	OpenAt kafka.Offset
	// Ended is its latest transaction that has ended.
	Ended Ended
}

// Standing describes a producer, known or not.
func (p *Producers) Standing(id int64) Standing {
	s := Standing{Producer: kafka.Producer{ID: id, Epoch: -1}, LastSequence: -1, SeenAt: -1, CoordinatorEpoch: -1, OpenAt: kafka.NoOffset}
	known, ok := p.byID[id]
	if !ok {
		return s
	}
	s.Epoch, s.SeenAt, s.Ended = known.epoch, known.seenAt, known.ended
	if known.count > 0 {
		s.LastSequence = known.recent[known.count-1].lastSequence
	}
	if known.marked {
		s.CoordinatorEpoch = known.coordinatorEpoch
	}
	if first, open := p.open[id]; open {
		s.OpenAt = first
	}
	return s
}

// Standings describes every known producer, by id.
func (p *Producers) Standings() []Standing {
	var all []Standing
	for _, id := range slices.Sorted(maps.Keys(p.byID)) {
		all = append(all, p.Standing(id))
	}
	return all
}

// Ended returns each producer's latest ended transaction, by marker. The outcomes of its earlier ones are final,
// because a coordinator lets no transaction begin until the markers of the last are acknowledged.
func (p *Producers) Ended() []Ended {
	var all []Ended
	for _, known := range p.byID {
		if known.ended != (Ended{}) {
			all = append(all, known.ended)
		}
	}
	slices.SortFunc(all, func(a, b Ended) int { return cmp.Compare(a.Marker, b.Marker) })
	return all
}

// IsOpen reports whether the producer has a transaction open under that epoch.
func (s Standing) IsOpen(epoch int16) bool { return s.OpenAt != kafka.NoOffset && s.Epoch == epoch }

// CheckMarker refuses a marker that is out of date. bumped says that ending the transaction raised the epoch: then
// a transaction that is open under the marker's own epoch is the next one (KIP-890).
func (s Standing) CheckMarker(epoch int16, marker batch.Marker, bumped bool) error {
	switch {
	case marker.CoordinatorEpoch < s.CoordinatorEpoch:
		return kafka.Errorf(kerr.TransactionCoordinatorFenced,
			"a marker of producer %d has coordinator epoch %d, after one with %d", s.ID, marker.CoordinatorEpoch, s.CoordinatorEpoch)
	case epoch < s.Epoch:
		return OldEpoch(kafka.Producer{ID: s.ID, Epoch: epoch}, s.Epoch)
	case bumped && s.IsOpen(epoch):
		return kafka.Errorf(kerr.InvalidProducerEpoch, "the marker is for an earlier transaction of producer %d than the one that is open", s.ID)
	}
	return nil
}

// OldEpoch is the refusal of a write by a producer that has since reached another epoch.
func OldEpoch(writer kafka.Producer, reached int16) error {
	return kafka.Errorf(kerr.InvalidProducerEpoch, "producer %d wrote with epoch %d, but has reached epoch %d", writer.ID, writer.Epoch, reached)
}
