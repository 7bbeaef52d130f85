//go:build outside

package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"varve/test/harness"
)

const maxOverlap = 3

// scope is what a fault takes hold of. Faults that overlap in time do not share it.
type scope int

const (
	oneNode scope = iota
	// oneDisk is a node and some of its data, of which the cluster may lose one at a time.
	oneDisk
	allNodes
	theBucket
	// nothing is the scope of an operator's request.
	nothing
)

// kind is a way to disturb the cluster.
type kind struct {
	name  string
	scope scope
	// inject returns what ends the fault, or nil if it found nothing to do. Only some scopes use the victim.
	inject func(victim *harness.Node) (end func())
}

// nemesis injects faults in rounds of up to three at once, and never asks for more than the cluster promises: data is
// destroyed on one node only, in a round that began with the cluster whole.
type nemesis struct {
	*cluster
	// plan decides the rounds. What depends on the cluster's state draws on chance, so that a seed keeps its plan.
	plan, chance *rand.Rand
	seed         uint64
	deck         []kind
	counts       map[string]int
	began        time.Time
	// hurried says that the time asked for is over. Kinds that have yet to take effect then overlap as far as they can.
	hurried bool
}

func newNemesis(c *cluster, seed uint64) *nemesis {
	return &nemesis{cluster: c, plan: rand.New(rand.NewPCG(seed, 0)), chance: rand.New(rand.NewPCG(seed, 1)), seed: seed,
		counts: map[string]int{}, began: time.Now()}
}

// run goes on for at least that long, and until every kind of fault has taken effect.
func (n *nemesis) run(length time.Duration) {
	for time.Since(n.began) < length || len(n.counts) < len(n.kinds()) {
		require.Less(n.t, time.Since(n.began), length+3*patience, "some kind of fault never takes effect")
		if len(n.deck) == 0 {
			n.deck = n.kinds()
			if n.hurried = time.Since(n.began) >= length; n.hurried {
				n.deck = slices.DeleteFunc(n.deck, func(k kind) bool { return n.counts[k.name] > 0 })
			}
			n.plan.Shuffle(len(n.deck), reflect.Swapper(n.deck))
		}
		n.round(n.deal())
	}
}

// deal takes the next kinds from the deck that can overlap.
func (n *nemesis) deal() (hand []kind) {
	size := 1 + n.plan.IntN(maxOverlap)
	if n.hurried {
		size = maxOverlap
		// No two of these share a round, so they must not be left for last.
		if i := slices.IndexFunc(n.deck, func(k kind) bool { return k.scope == oneDisk }); i > 0 {
			n.deck[0], n.deck[i] = n.deck[i], n.deck[0]
		}
	}
	n.deck = slices.DeleteFunc(n.deck, func(next kind) bool {
		fits := len(hand) < size && !slices.ContainsFunc(hand, func(held kind) bool { return clash(held.scope, next.scope) })
		if fits {
			hand = append(hand, next)
		}
		return fits
	})
	return hand
}

func clash(a, b scope) bool {
	if a == allNodes || b == allNodes {
		return a != theBucket && b != theBucket
	}
	return a == b && (a == oneDisk || a == theBucket)
}

func (n *nemesis) round(hand []kind) {
	if slices.ContainsFunc(hand, func(k kind) bool { return k.scope == oneDisk }) {
		n.awaitWhole()
	}
	var ends []func()
	for i, index := range n.plan.Perm(nodes)[:len(hand)] {
		if i > 0 {
			n.pause(0, 500*time.Millisecond, 2*time.Second, 3500*time.Millisecond)
		}
		k, name := hand[i], hand[i].name
		if k.scope == oneNode || k.scope == oneDisk {
			name += fmt.Sprintf(" (node %d)", index+1)
		}
		n.note("begin: %s", name)
		end := k.inject(n.Nodes[index])
		if end == nil {
			n.note("no effect: %s", name)
		} else {
			n.counts[k.name]++
		}
		ends = append(ends, func() {
			if end != nil {
				n.note("end: %s", name)
				end()
			}
		})
	}
	// Some faults end before anybody has noticed them, and some outlast leases and clients' timeouts.
	n.pause(4*time.Second, 0, 4*time.Second, time.Second, 2500*time.Millisecond, 5*time.Second, 7*time.Second)
	n.plan.Shuffle(len(ends), reflect.Swapper(ends))
	for _, end := range ends {
		end()
		n.pause(0, 0, 500*time.Millisecond)
	}
	n.awaitReady()
	n.pause(0, time.Second, 2*time.Second)
}

// pause chooses from the first two thirds when hurried.
func (n *nemesis) pause(choices ...time.Duration) {
	if n.hurried {
		choices = choices[:len(choices)*2/3]
	}
	time.Sleep(pick(n.plan, choices))
}

func pick[T any](from *rand.Rand, choices []T) T { return choices[from.IntN(len(choices))] }

func (n *nemesis) report() {
	total := 0
	for _, name := range slices.Sorted(maps.Keys(n.counts)) {
		n.t.Logf("%4d %s", n.counts[name], name)
		total += n.counts[name]
	}
	n.t.Logf("faults: %d in %s with seed %d", total, time.Since(n.began).Round(time.Second), n.seed)
}
