// Package balance plans the movement of replicas that already exist: off a broker, or towards an even spread.
// It counts replicas rather than bytes, because a moved replica copies only what is not yet archived.
package balance

import (
	"fmt"
	"slices"
)

// Partition is a partition's replicas, the preferred leader first.
type Partition struct {
	Topic    string
	Index    int32
	Replicas []int32
}

// Cluster is what a plan starts from.
type Cluster struct {
	// Open lists the brokers that may receive replicas.
	Open []int32
	// Racks gives each broker's rack. One with none counts as a rack of its own.
	Racks      map[int32]string
	Partitions []Partition
}

// Move takes a partition from one list of replicas to another of the same length.
type Move struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
}

// Added returns the brokers that must copy the partition. There are none if only the preferred leader changes.
func (m Move) Added() []int32 {
	return slices.DeleteFunc(slices.Clone(m.To), func(node int32) bool { return slices.Contains(m.From, node) })
}

type share struct {
	topic string
	node  int32
}

// plan is a cluster with moves pencilled in.
type plan struct {
	Cluster
	targets [][]int32 // by position in Partitions
	load    map[int32]int
	shares  map[share]int
}

func newPlan(c Cluster) *plan {
	p := &plan{Cluster: c, load: map[int32]int{}, shares: map[share]int{}}
	for _, partition := range c.Partitions {
		p.targets = append(p.targets, slices.Clone(partition.Replicas))
		for _, node := range partition.Replicas {
			p.load[node]++
			p.shares[share{partition.Topic, node}]++
		}
	}
	return p
}

// swap replaces one of a partition's replicas.
type swap struct {
	slot int
	node int32
	// gain is how much it improves, in falling order of importance: the partition's spread over racks, the topic's
	// over brokers, and that of all replicas. Each is a fall in a sum of squares, so swaps that gain must run out.
	gain []int
}

// bestSwap returns the best replacement for any of the i-th partition's replicas that may leave.
func (p *plan) bestSwap(i int, mayLeave func(node int32) bool) (best swap, found bool) {
	topic, replicas := p.Partitions[i].Topic, p.targets[i]
	for slot, from := range replicas {
		for _, to := range p.Open {
			if !mayLeave(from) || slices.Contains(replicas, to) {
				continue
			}
			gain := []int{
				p.rackMates(replicas, slot, from) - p.rackMates(replicas, slot, to),
				p.shares[share{topic, from}] - p.shares[share{topic, to}] - 1,
				p.load[from] - p.load[to] - 1,
			}
			if !found || slices.Compare(gain, best.gain) > 0 {
				best, found = swap{slot, to, gain}, true
			}
		}
	}
	return best, found
}

// rackMates counts the replicas, other than the one in slot, that share a rack with node.
func (p *plan) rackMates(replicas []int32, slot int, node int32) int {
	mates := 0
	for i, other := range replicas {
		if i != slot && p.Racks[node] != "" && p.Racks[other] == p.Racks[node] {
			mates++
		}
	}
	return mates
}

func (p *plan) apply(i int, s swap) {
	topic, from := p.Partitions[i].Topic, p.targets[i][s.slot]
	p.load[from]--
	p.load[s.node]++
	p.shares[share{topic, from}]--
	p.shares[share{topic, s.node}]++
	p.targets[i][s.slot] = s.node
}

func (p *plan) isOpen(node int32) bool { return slices.Contains(p.Open, node) }

func (p *plan) moves() []Move {
	moves := []Move{}
	for i, partition := range p.Partitions {
		if !slices.Equal(partition.Replicas, p.targets[i]) {
			moves = append(moves, Move{partition.Topic, partition.Index, partition.Replicas, p.targets[i]})
		}
	}
	return moves
}

// Drain moves every replica off node, and no others.
func Drain(c Cluster, node int32) ([]Move, error) {
	p := newPlan(c)
	for i, partition := range c.Partitions {
		if !slices.Contains(partition.Replicas, node) {
			continue
		}
		s, found := p.bestSwap(i, func(from int32) bool { return from == node })
		if !found {
			return nil, fmt.Errorf("no other running broker can take the replica of %s/%d from node %d; add a broker first", partition.Topic, partition.Index, node)
		}
		p.apply(i, s)
	}
	return p.moves(), nil
}

// Rebalance spreads replicas over racks, then evens out each topic, all replicas and the preferred leaders among the
// open brokers. Replicas on other brokers stay. A cluster that it has balanced yields no further moves.
func Rebalance(c Cluster) []Move {
	p := newPlan(c)
	for improved := true; improved; {
		improved = false
		for i := range c.Partitions {
			if s, found := p.bestSwap(i, p.isOpen); found && slices.Compare(s.gain, []int{0, 0, 0}) > 0 {
				p.apply(i, s)
				improved = true
			}
		}
	}
	p.evenLeaders()
	return p.moves()
}

func (p *plan) evenLeaders() {
	led := map[int32]int{}
	for _, replicas := range p.targets {
		led[replicas[0]]++
	}
	for improved := true; improved; {
		improved = false
		for _, replicas := range p.targets {
			for slot, node := range replicas {
				if p.isOpen(node) && p.isOpen(replicas[0]) && led[replicas[0]] > led[node]+1 {
					led[replicas[0]]--
					led[node]++
					replicas[0], replicas[slot] = node, replicas[0]
					improved = true
				}
			}
		}
	}
}
