package replica

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"varve/wire/kafka"
)

// A tick passes over a partition that rests: one to which nothing has happened since it was last ticked, and for
// which time alone has brought nothing yet. Whatever changes a partition settles it or is a chore, and both end its rest.

// ticker is what a [Set] keeps between ticks.
type ticker struct {
	// began is what the partitions' wakeAt counts from, so that a step of the wall clock prolongs no rest.
	began time.Time
	heard sync.Map // from kafka.NodeID to the time.Time of its last fetch
	// stirred ends every rest at the next tick.
	stirred atomic.Bool

	// Only Tick uses these: what it last saw of the followers that are fetching, and of the logs that have failed.
	audible  map[kafka.NodeID]bool
	failures int64
}

// Heard notes that a follower has sent a fetch, whichever partitions it names.
func (s *Set) Heard(node kafka.NodeID) { s.ticker.heard.Store(node, s.Now()) }

// Tick lets time pass. It should be called every [TickInterval], and calls must not overlap.
func (s *Set) Tick() {
	t, now, audible := &s.ticker, s.Now(), map[kafka.NodeID]bool{}
	t.heard.Range(func(node, at any) bool {
		if now.Sub(at.(time.Time)) <= s.maxSilence() {
			audible[node.(kafka.NodeID)] = true
		}
		return true
	})
	failures := s.Folder.Failures() // a reader can fail a log behind its partition's back
	all := t.stirred.Swap(false) || failures != t.failures || !maps.Equal(audible, t.audible)
	t.audible, t.failures = audible, failures
	elapsed := int64(now.Sub(t.began))
	for _, p := range s.Partitions() {
		if all || p.wakeAt.Load() <= elapsed {
			p.tick(now, audible)
		}
	}
	s.resumeRewrite(now)
}

func (s *Set) maxSilence() time.Duration {
	return s.Settings.ReplicaFetchWaitMax + s.Settings.BrokerSessionTimeout
}

// awake is a wakeAt that any clock has passed.
const awake = -1 << 63

// stir has the next tick look at the partition.
func (p *Partition) stir() {
	if p.wakeAt.Load() != awake {
		p.wakeAt.Store(awake)
	}
}

func (p *Partition) tick(now time.Time, audible map[kafka.NodeID]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil || p.cutting {
		return
	}
	steady := p.leader == nil || p.leader.Tick(now, audible)
	leader := p.leader
	p.settle(now)
	p.log.ForgetEnded(p.highWatermark)
	if p.failure != nil || p.discarding {
		return
	}
	p.scheduleUpkeep(now)
	if steady && p.leader == leader && len(p.acks) == 0 && !p.awaitsRestore() && !p.reportDue() {
		p.wakeAt.Store(int64(now.Sub(p.set.ticker.began) + p.untilUpkeep(now)))
	}
}
