package replica

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"

	"varve/wire/kafka"
)

// openings are those of one term. Until its coordinator has spoken, an opening's producer is only a client's word,
// while its transactional id has passed the ACLs. So each id has one opening, and can displace no other's.
type openings struct {
	byID       map[idDigest]*Opening
	byProducer map[int64][]*Opening
	// uses counts the calls of use, and so dates the openings.
	uses int64
}

// idDigest stands for a transactional id, which can be 32 KiB long.
type idDigest [sha256.Size]byte

// use returns the opening of fresh's id if that is for the same producer and epoch, and otherwise puts fresh in its place.
func (s *openings) use(fresh *Opening) *Opening {
	o := s.byID[fresh.id]
	if o != nil && o.producer != fresh.producer {
		s.remove(o)
		o = nil
	}
	if o == nil {
		s.makeRoom()
		o = fresh
		s.byID[o.id], s.byProducer[o.producer.ID] = o, append(s.byProducer[o.producer.ID], o)
	}
	s.uses++
	o.lastUse = s.uses
	return o
}

func (s *openings) makeRoom() {
	if s.byID == nil {
		s.byID, s.byProducer = map[idDigest]*Opening{}, map[int64][]*Opening{}
	}
	if len(s.byID) < maxOpenings {
		return
	}
	byAge := slices.SortedFunc(maps.Values(s.byID), func(a, b *Opening) int { return cmp.Compare(a.lastUse, b.lastUse) })
	for _, o := range byAge[:maxOpenings/2] {
		s.remove(o)
	}
}

func (s *openings) remove(o *Opening) {
	delete(s.byID, o.id)
	id := o.producer.ID
	if s.byProducer[id] = slices.DeleteFunc(s.byProducer[id], func(other *Opening) bool { return other == o }); len(s.byProducer[id]) == 0 {
		delete(s.byProducer, id)
	}
}

// void removes all that name a producer, under whatever transactional id.
func (s *openings) void(producerID int64) {
	for _, o := range s.byProducer[producerID] {
		delete(s.byID, o.id)
	}
	delete(s.byProducer, producerID)
}

// confirmed returns nil unless a coordinator has confirmed an opening for the producer in that epoch.
func (s *openings) confirmed(producer kafka.Producer) *Opening {
	for _, o := range s.byProducer[producer.ID] {
		if o.confirmed && o.producer == producer {
			return o
		}
	}
	return nil
}
