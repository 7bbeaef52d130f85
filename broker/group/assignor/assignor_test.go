package assignor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/wire/kafka"
)

func topic(id int, partitions int32) Topic {
	return Topic{kafka.TopicID{byte(id >> 8), byte(id)}, partitions}
}

// randomMembers have previous partitions that may be gone, unsubscribed or shared.
func randomMembers(r *rand.Rand, alike bool) []Member {
	var topics []Topic
	for id := range 1 + r.IntN(6) {
		topics = append(topics, topic(id+1, 1+r.Int32N(12)))
	}
	members := make([]Member, 1+r.IntN(8))
	for i := range members {
		for _, t := range topics {
			if alike || r.IntN(5) < 2 {
				members[i].Topics = append(members[i].Topics, t)
			}
		}
		for range r.IntN(3) * r.IntN(15) {
			members[i].Previous = append(members[i].Previous, Partition{topic(1+r.IntN(7), 0).ID, r.Int32N(14) - 1})
		}
	}
	return members
}

func subscribes(m Member, p Partition) bool {
	return slices.ContainsFunc(m.Topics, func(t Topic) bool { return t.ID == p.Topic && p.Index >= 0 && p.Index < t.Partitions })
}

func requireEachPartitionOnce(t *testing.T, members []Member, shares [][]Partition) {
	given, total := map[Partition]bool{}, 0
	for i, share := range shares {
		require.True(t, slices.IsSortedFunc(share, Partition.Compare))
		for _, p := range share {
			require.True(t, subscribes(members[i], p) && !given[p])
			given[p] = true
		}
	}
	for _, a := range audiences(members) {
		total += int(a.Partitions)
	}
	require.Len(t, given, total)
}

func requireNoChainHelps(t *testing.T, members []Member, shares [][]Partition) {
	for from := range members {
		reached := []int{from}
		for i := 0; i < len(reached); i++ {
			for to, m := range members {
				if !slices.Contains(reached, to) && slices.ContainsFunc(shares[reached[i]], func(p Partition) bool { return subscribes(m, p) }) {
					require.Less(t, len(shares[from])-len(shares[to]), 2)
					reached = append(reached, to)
				}
			}
		}
	}
}

func remember(members []Member, shares [][]Partition) {
	for i := range members {
		members[i].Previous = shares[i]
	}
}

func TestUniformIsBalancedAndLeavesABalancedGroupAlone(t *testing.T) {
	for seed := range uint64(2000) {
		members := randomMembers(rand.New(rand.NewPCG(seed, 1)), seed%4 == 0)
		shares := uniform(members)
		requireEachPartitionOnce(t, members, shares)
		requireNoChainHelps(t, members, shares)
		require.Equal(t, shares, uniform(members), "seed %d", seed)
		remember(members, shares)
		require.Equal(t, shares, uniform(members), "seed %d", seed)
	}
}

func TestUniformMovesOnlyWhatANewcomerGetsOrALeaverHad(t *testing.T) {
	for seed := range uint64(300) {
		members := randomMembers(rand.New(rand.NewPCG(seed, 2)), true)
		remember(members, uniform(members))
		grown := uniform(append(slices.Clone(members), Member{Topics: members[0].Topics}))
		require.Len(t, grown[len(members)], len(slices.Concat(grown...))/len(grown))
		for i, m := range members {
			require.Subset(t, m.Previous, grown[i])
		}
		for i, share := range uniform(members[1:]) {
			require.Subset(t, share, members[1+i].Previous)
		}
	}
}

func TestUniformGivesANewcomerAPartOfEachTopic(t *testing.T) {
	a, b := topic(1, 2), topic(2, 2)
	members := []Member{{Topics: []Topic{a, b}}, {Topics: []Topic{a, b}}}
	members[0].Previous = uniform(members[:1])[0]
	require.Equal(t, []Partition{{a.ID, 1}, {b.ID, 1}}, uniform(members)[1])
}

func TestRangesKeepPartitionsOfOneIndexTogetherAndPutStaticMembersFirst(t *testing.T) {
	a, b := topic(1, 4), topic(2, 4)
	both := []Topic{a, b}
	require.Equal(t, [][]Partition{
		{{a.ID, 3}, {b.ID, 3}},
		{{a.ID, 2}, {b.ID, 2}},
		{{a.ID, 0}, {a.ID, 1}, {b.ID, 0}, {b.ID, 1}},
	}, ranges([]Member{{Topics: both}, {Topics: both, Instance: new("y")}, {Topics: both, Instance: new("x")}}))
	for seed := range uint64(200) {
		members := randomMembers(rand.New(rand.NewPCG(seed, 3)), false)
		requireEachPartitionOnce(t, members, ranges(members))
	}
}

// BenchmarkUniform assigns 50,000 partitions of 1,000 topics to 1,000 members, of whom the first had them all.
func BenchmarkUniform(b *testing.B) {
	for _, each := range []int{2, 100, 1000} {
		b.Run(fmt.Sprint("topics each=", each), func(b *testing.B) {
			members := make([]Member, 1000)
			for i := range members {
				for j := range each {
					members[i].Topics = append(members[i].Topics, topic(1+(i+j)%1000, 50))
				}
			}
			members[0].Previous = uniform(members[:1])[0]
			for b.Loop() {
				uniform(members)
			}
		})
	}
}
