package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/metadata/model"
	"varve/wire/kafka"
)

// Move is a reassignment that a plan proposes.
type Move struct {
	Partition *model.Partition
	Target    []kafka.NodeID
}

// Drain plans to move every replica off a node, keeping each partition's replica count.
func Drain(image *model.Image, node kafka.NodeID) ([]Move, error) {
	l := loadedLayout(image, kafka.TopicID{})
	l.hosts = slices.DeleteFunc(l.hosts, func(h *host) bool { return h.ID == node || !h.usable })
	var moves []Move
	for p := range image.Partitions() {
		target := p.Target()
		position := slices.Index(target, node)
		if position < 0 {
			continue
		}
		other, ok := l.pick(model.Without(target, node), len(moves))
		if !ok {
			return nil, kafka.Errorf(kerr.InvalidReplicationFactor,
				"%s/%d has %d replicas, and no other running broker can take the one on node %d", p.Topic, p.Index, len(target), node)
		}
		l.rearrange(target, func() { target[position] = other })
		moves = append(moves, Move{p, target})
	}
	return moves, nil
}

// Rebalance plans moves that spread each partition over racks, empty draining and unregistered brokers, and even out
// the numbers of replicas and of preferred leaders on the running brokers. It leaves alone partitions that are being
// reassigned, and replicas on brokers that are merely down.
func Rebalance(image *model.Image) []Move {
	l := loadedLayout(image, kafka.TopicID{})
	l.hosts = slices.DeleteFunc(l.hosts, func(h *host) bool { return !h.usable })
	var moves []Move
	for p := range image.Partitions() {
		if !p.Reassigning() {
			moves = append(moves, Move{p, p.Target()})
		}
	}
	// Each step lowers rack sharing or, at equal sharing, the sum of squared loads, so the loops end.
	for _, improve := range []func([]kafka.NodeID, int) bool{l.improveReplicas, l.improveLeader} {
		for improved := true; improved; {
			improved = false
			for turn, move := range moves {
				improved = improve(move.Target, turn) || improved
			}
		}
	}
	return slices.DeleteFunc(moves, func(move Move) bool { return slices.Equal(move.Target, move.Partition.Replicas) })
}

func (l *layout) rearrange(replicas []kafka.NodeID, change func()) {
	l.count(replicas, -1, false)
	change()
	l.count(replicas, 1, false)
}

func (l *layout) improveReplicas(replicas []kafka.NodeID, turn int) bool {
	for position, node := range slices.Backward(replicas) {
		from, others := l.byID[node], model.Without(replicas, node)
		if from != nil && !from.usable {
			continue
		}
		for i := range l.hosts {
			to := l.hosts[(i+turn)%len(l.hosts)]
			if slices.Contains(replicas, to.ID) {
				continue
			}
			if from == nil || slices.Compare(
				[]int{l.sharing(to.ID, others), to.replicas + 1}, []int{l.sharing(node, others), from.replicas}) < 0 {
				l.rearrange(replicas, func() { replicas[position] = to.ID })
				return true
			}
		}
	}
	return false
}

func (l *layout) improveLeader(replicas []kafka.NodeID, _ int) bool {
	from := l.byID[replicas[0]]
	for position, node := range replicas {
		if to := l.byID[node]; from != nil && to != nil && to.usable && to.leaders+1 < from.leaders {
			l.rearrange(replicas, func() { replicas[0], replicas[position] = node, replicas[0] })
			return true
		}
	}
	return false
}
