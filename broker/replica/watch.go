package replica

import (
	"slices"

	"varve/broker/commitlog"
	"varve/wire/kafka"
)

// Watcher is a reader that wants to know when a fetch could give another answer.
type Watcher interface {
	// Changed is called under the partition's lock, so it must neither block nor call back. The channel, unless it is
	// nil, is then signalled without blocking.
	Changed() (wake chan<- struct{})
}

type watcher struct {
	Watcher
	follower bool
}

// edges is all that the answer to a fetch depends on.
type edges struct {
	start, highWatermark, end kafka.Offset
	epoch                     kafka.LeaderEpoch
	leading, serving          bool
	compacted                 Compacted
}

// Watch adds a watcher. Only a follower is told of records that are not yet committed.
func (p *Partition) Watch(w Watcher, follower bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(p.watchers, watcher{w, follower})
}

// Unwatch removes a watcher.
func (p *Partition) Unwatch(w Watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = slices.DeleteFunc(p.watchers, func(other watcher) bool { return other.Watcher == w })
}

func (p *Partition) notify(bounds commitlog.Bounds) {
	now := edges{p.start, p.highWatermark, bounds.End, p.epoch, p.leader != nil, p.servesAsFollower(), p.compacted()}
	if now == p.shown {
		return
	}
	p.shown.end = now.end
	onlyEnd := now == p.shown
	p.shown = now
	for _, w := range p.watchers {
		if w.follower || !onlyEnd {
			p.later.wake(w.Changed())
		}
	}
}
