package shard

import (
	"cmp"
	"container/heap"
	"time"
)

// Timer is something to do at a time. The zero value is not set. It must not be copied while it is set.
type Timer struct {
	at    time.Time
	order uint64 // breaks ties, so that one history has one outcome
	place int    // index in the heap plus one, or 0
	fire  func()
}

// IsSet reports whether the timer has yet to fire.
func (t *Timer) IsSet() bool { return t.place != 0 }

// timers holds a machine's set timers, earliest first.
type timers struct {
	heap timerHeap
	sets uint64
}

// set replaces whatever t was set to do.
func (ts *timers) set(t *Timer, at time.Time, fire func()) {
	ts.sets++
	t.at, t.order, t.fire = at, ts.sets, fire
	if t.place == 0 {
		heap.Push(&ts.heap, t)
	} else {
		heap.Fix(&ts.heap, t.place-1)
	}
}

func (ts *timers) stop(t *Timer) {
	if t.place != 0 {
		heap.Remove(&ts.heap, t.place-1)
	}
}

type timerHeap []*Timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return cmp.Or(h[i].at.Compare(h[j].at), cmp.Compare(h[i].order, h[j].order)) < 0
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	*h = append(*h, t)
	t.place = len(*h)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	t.place = 0
	return t
}
