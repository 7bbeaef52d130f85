// Package assignor shares the partitions of a consumer group's topics among its members.
//
// Every assignor gives each partition of each topic that has a subscriber to exactly one of its subscribers, and
// gives the same answer to the same question.
package assignor

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"varve/wire/kafka"
)

// Partition is a partition of the topic that has the id.
type Partition struct {
	Topic kafka.TopicID
	Index int32
}

// Compare orders partitions by topic and index.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(compareIDs(p.Topic, other.Topic), cmp.Compare(p.Index, other.Index))
}

func compareIDs(a, b kafka.TopicID) int { return bytes.Compare(a[:], b[:]) }

// Topic is a topic that exists.
type Topic struct {
	ID         kafka.TopicID
	Partitions int32
}

// Member is what an assignor knows of a member.
type Member struct {
	Instance *string     // set for a static member
	Topics   []Topic     // that it subscribes to, none twice
	Previous []Partition // may name partitions that are gone, or that others name too
}

// Assignor returns the partitions of each member, in order. The members' order breaks ties.
type Assignor func(members []Member) [][]Partition

// Named returns the assignor that clients know by the name, or nil.
func Named(name string) Assignor {
	return map[string]Assignor{"uniform": uniform, "range": ranges}[name]
}

// audience is a topic and the members that subscribe to it, by their places in the assignor's list.
type audience struct {
	Topic
	members []int
}

// audiences are ordered by topic id.
func audiences(members []Member) []*audience {
	byID := map[kafka.TopicID]*audience{}
	for i, member := range members {
		for _, topic := range member.Topics {
			a := byID[topic.ID]
			if a == nil {
				a = &audience{Topic: topic}
				byID[topic.ID] = a
			}
			a.members = append(a.members, i)
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *audience) int { return compareIDs(a.ID, b.ID) })
}

// ranges cuts each topic into consecutive runs, so that members with one subscription get the same partitions of
// topics of one size. Static members come first, by instance id, and so keep their runs when their member ids change.
func ranges(members []Member) [][]Partition {
	shares := make([][]Partition, len(members))
	for _, a := range audiences(members) {
		slices.SortStableFunc(a.members, func(i, j int) int { return compareInstances(members[i].Instance, members[j].Instance) })
		each, spare, next := int(a.Partitions)/len(a.members), int(a.Partitions)%len(a.members), int32(0)
		for place, member := range a.members {
			count := each
			if place < spare {
				count++
			}
			for range count {
				shares[member] = append(shares[member], Partition{a.ID, next})
				next++
			}
		}
	}
	return shares
}

func compareInstances(a, b *string) int {
	switch {
	case a != nil && b != nil:
		return cmp.Compare(*a, *b)
	case a != nil:
		return -1
	case b != nil:
		return 1
	}
	return 0
}
