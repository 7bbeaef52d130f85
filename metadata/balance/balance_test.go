package balance_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"varve/metadata/balance"
)

func drawCluster(t *rapid.T, racks []string) balance.Cluster {
	c := balance.Cluster{Racks: map[int32]string{}}
	for id := range rapid.Int32Range(1, 7).Draw(t, "brokers") {
		c.Open, c.Racks[id] = append(c.Open, id), rapid.SampledFrom(racks).Draw(t, "rack")
	}
	for topic := range rapid.IntRange(0, 4).Draw(t, "topics") {
		factor := rapid.IntRange(1, min(3, len(c.Open))).Draw(t, "factor")
		for index := range rapid.Int32Range(1, 12).Draw(t, "partitions") {
			replicas := rapid.Permutation(c.Open).Draw(t, "replicas")[:factor]
			c.Partitions = append(c.Partitions, balance.Partition{Topic: fmt.Sprint(topic), Index: index, Replicas: replicas})
		}
	}
	return c
}

func after(t require.TestingT, c balance.Cluster, moves []balance.Move) balance.Cluster {
	c.Partitions = slices.Clone(c.Partitions)
	for _, move := range moves {
		p := &c.Partitions[slices.IndexFunc(c.Partitions, func(p balance.Partition) bool { return p.Topic == move.Topic && p.Index == move.Partition })]
		require.Equal(t, p.Replicas, move.From)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(move.To))), len(move.From))
		require.Subset(t, c.Open, move.Added())
		p.Replicas = move.To
	}
	return c
}

func distinctRacks(c balance.Cluster, nodes []int32) int {
	racks := map[string]bool{}
	for _, node := range nodes {
		racks[c.Racks[node]] = true
	}
	return len(racks)
}

func TestRebalanceEvensOutReplicas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t, []string{""})
		c = after(t, c, balance.Rebalance(c))
		load := make([]int, len(c.Open))
		for _, p := range c.Partitions {
			for _, node := range p.Replicas {
				load[node]++
			}
		}
		require.LessOrEqual(t, slices.Max(load)-slices.Min(load), 1)
		require.Empty(t, balance.Rebalance(c))
	})
}

func TestRebalanceSpreadsOverRacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t, []string{"a", "b", "c"})
		c = after(t, c, balance.Rebalance(c))
		for _, p := range c.Partitions {
			require.Equal(t, min(len(p.Replicas), distinctRacks(c, c.Open)), distinctRacks(c, p.Replicas))
		}
		require.Empty(t, balance.Rebalance(c))
	})
}

func TestANewBrokerGetsItsShareAndNoMore(t *testing.T) {
	c := balance.Cluster{Open: []int32{1, 2, 3, 4}}
	for index := range int32(12) {
		c.Partitions = append(c.Partitions, balance.Partition{Topic: "t", Index: index, Replicas: []int32{1, 2, 3}})
	}
	moves, copies, led := balance.Rebalance(c), 0, map[int32]int{}
	for _, move := range moves {
		copies += len(move.Added())
	}
	for _, p := range after(t, c, moves).Partitions {
		led[p.Replicas[0]]++
	}
	require.Equal(t, 9, copies)
	require.Equal(t, []int{3, 3, 3, 3}, slices.Collect(maps.Values(led)))
}

func TestDrainEmptiesOneBrokerOrRefuses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t, []string{"a", "b", "c"})
		c.Open = c.Open[1:]
		moves, err := balance.Drain(c, 0)
		if slices.ContainsFunc(c.Partitions, func(p balance.Partition) bool { return len(p.Replicas) > len(c.Open) }) {
			require.ErrorContains(t, err, "add a broker")
			return
		}
		require.NoError(t, err)
		for _, move := range moves {
			require.Contains(t, move.From, int32(0))
			require.Len(t, move.Added(), 1)
		}
		for _, p := range after(t, c, moves).Partitions {
			require.NotContains(t, p.Replicas, int32(0))
		}
	})
}
