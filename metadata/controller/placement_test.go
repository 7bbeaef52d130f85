package controller

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/metadata/model"
	"varve/wire/kafka"
)

func (k *keyspace) place(count, factor int) [][]kafka.NodeID {
	assignment, err := Place(k.Image(), k.nextTopicID(), count, factor)
	require.NoError(k.t, err)
	k.create(fmt.Sprint("t", k.Image().TopicCount()), assignment...)
	return assignment
}

// requireEven checks for three racks a partition, and near-equal shares on so many brokers.
func (k *keyspace) requireEven(brokers, slack int) {
	k.t.Helper()
	replicas, leaders := map[kafka.NodeID]int{}, map[kafka.NodeID]int{}
	for p := range k.Image().Partitions() {
		racks := map[string]bool{}
		for _, node := range p.Target() {
			replicas[node]++
			racks[k.Image().Broker(node).Rack] = true
		}
		leaders[p.Target()[0]]++
		require.Len(k.t, racks, 3)
	}
	for _, counts := range []map[kafka.NodeID]int{replicas, leaders} {
		require.Len(k.t, counts, brokers)
		sorted := slices.Sorted(maps.Values(counts))
		require.LessOrEqual(k.t, sorted[brokers-1]-sorted[0], slack, counts)
	}
}

func TestPlacementIsEvenAndSpansRacks(t *testing.T) {
	k := newKeyspace(t, "a", "a", "b", "b", "c", "c")
	successors := map[kafka.NodeID]bool{}
	for _, replicas := range k.place(60, 3) {
		if replicas[0] == 1 {
			successors[replicas[1]] = true
		}
	}
	require.Greater(t, len(successors), 1)
	k.requireEven(6, 1)
	for range 30 {
		k.place(1, 3)
	}
	k.requireEven(6, 2)
}

func TestPlacementAvoidsDrainingBrokersAndUsesDeadOnesLast(t *testing.T) {
	k := newKeyspace(t, "", "", "", "")
	k.commit(model.SetDraining(k.Image(), 1, true))
	k.rejoin(1, model.LostTail)
	k.expire(2)
	k.settle()
	for _, replicas := range k.place(4, 3) {
		require.ElementsMatch(t, []kafka.NodeID{3, 4}, replicas[:2])
		require.Equal(t, kafka.NodeID(2), replicas[2])
	}
	_, err := Place(k.Image(), kafka.TopicID{}, 1, 4)
	require.ErrorIs(t, err, kerr.InvalidReplicationFactor)
}
