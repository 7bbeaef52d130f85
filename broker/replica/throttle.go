package replica

import (
	"slices"
	"sync"
	"time"

	"varve/metadata/settings"
	"varve/wire/kafka"
)

// throttle holds the copying of replicas to a rate. Bytes are paid for after they have moved, because only then is
// their number known.
type throttle struct {
	mu        sync.Mutex
	rate      int64 // bytes a second
	paidUntil time.Time
}

func (t *throttle) setRate(rate int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if rate != t.rate {
		t.rate, t.paidUntil = rate, time.Time{}
	}
}

func (t *throttle) spend(bytes int64, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if earliest := now.Add(-throttleBurst); t.paidUntil.Before(earliest) {
		t.paidUntil = earliest
	}
	t.paidUntil = t.paidUntil.Add(time.Duration(float64(bytes) / float64(max(t.rate, 1)) * float64(time.Second)))
}

// wait returns how long it is until more may move.
func (t *throttle) wait(now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return max(t.paidUntil.Sub(now), 0)
}

// throttled reports whether copying to a follower counts against this node's rate: that of a replica which is being
// added, or any that the topic lists for this node, until the follower is in sync.
func (p *Partition) throttled(follower kafka.NodeID, listed settings.ReplicaSet) bool {
	return !slices.Contains(p.state.ISR, follower) &&
		(slices.Contains(p.state.Adding, follower) || listed.Contains(p.id.Index, p.set.Settings.NodeID))
}

// HeldBack reports whether a throttle still holds this follower back. It may stop doing so long before the pause that
// [Partition.Absorb] asked for is over: an operator can raise the rate, or lift it.
func (p *Partition) HeldBack() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state != nil && p.throttled(p.set.Settings.NodeID, p.topic.FollowerThrottled) && p.set.receiving.wait(p.set.Now()) > 0
}
