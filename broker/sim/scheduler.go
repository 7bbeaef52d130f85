package sim

import (
	"container/heap"
	"context"
	"errors"
	"iter"
	"slices"
	"time"
)

var errTimeout = errors.New("no answer in time")

// event is one step. If it is a process's, it waits while that is paused and is dropped once that is dead.
type event struct {
	at      time.Duration
	order   int
	process *process
	do      func()
}

type eventQueue []*event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(*event)) }

func (q eventQueue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].order < q[j].order
}

func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// scheduler is the clock and the one thread.
type scheduler struct {
	now     time.Duration
	queue   eventQueue
	issued  int
	running *task
	// finished says that the run is over.
	finished bool
	// producers counts those that have been started, in any cluster.
	producers int32
}

// clock returns the time as the nodes see it.
func (s *scheduler) clock() time.Time {
	const start = 1_767_225_600 // 1 January 2026
	return time.Unix(start, 0).Add(s.now)
}

func (s *scheduler) enqueue(p *process, delay time.Duration, do func()) {
	s.issued++
	heap.Push(&s.queue, &event{s.now + delay, s.issued, p, do})
}

func (w *world) after(delay time.Duration, do func())   { w.enqueue(nil, delay, do) }
func (p *process) after(delay time.Duration, do func()) { p.w.enqueue(p, delay, do) }

func (w *world) every(interval time.Duration, do func())   { w.repeat(nil, interval, do) }
func (p *process) every(interval time.Duration, do func()) { p.w.repeat(p, interval, do) }

func (s *scheduler) repeat(p *process, interval time.Duration, do func()) {
	var again func()
	again = func() {
		do()
		s.enqueue(p, interval, again)
	}
	s.enqueue(p, interval, again)
}

func (w *world) run() {
	for !w.finished && w.Violation == nil {
		e := heap.Pop(&w.queue).(*event)
		w.now = e.at
		switch p := e.process; {
		case w.issued > maxEvents:
			w.violate(Stuck, "the cluster is still busy after %d steps", maxEvents)
		case p == nil:
			e.do()
		case p.dead:
		case p.pausedUntil > w.now:
			// Threads that wake together run in no particular order.
			p.after(p.pausedUntil-w.now+w.between(0, time.Millisecond), e.do)
		default:
			e.do()
			p.finishStep()
		}
	}
}

// task is a coroutine, for code that blocks on the metadata store or the bucket.
type task struct {
	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
}

// spawn starts a task as a step of its own.
func (p *process) spawn(do func()) {
	p.after(0, func() {
		t := new(task)
		t.next, t.stop = iter.Pull(func(yield func(struct{}) bool) {
			t.yield = yield
			do()
		})
		p.tasks = append(p.tasks, t)
		p.resume(t)
	})
}

func (p *process) resume(t *task) {
	p.w.running = t
	if _, waiting := t.next(); !waiting {
		p.tasks = slices.DeleteFunc(p.tasks, func(other *task) bool { return other == t })
	}
	p.w.running = nil
}

// await suspends the running task until finish is called or the timeout passes. finish must be called from a later
// step of this process, outside any task.
func (p *process) await(timeout time.Duration, start func(finish func(error))) (err error) {
	if p.stopped() {
		return context.Canceled
	}
	t, finished := p.w.running, false
	finish := func(outcome error) {
		if !finished {
			finished, err = true, outcome
			p.resume(t)
		}
	}
	p.after(timeout, func() { finish(errTimeout) })
	if start(finish); !t.yield(struct{}{}) {
		finished = true
		return context.Canceled
	}
	return err
}

// sleep returns false if the process stops first.
func (p *process) sleep(d time.Duration) bool {
	return errors.Is(p.await(d, func(func(error)) {}), errTimeout)
}

// insist repeats an attempt until it succeeds, and returns false if the process stops first.
func (p *process) insist(attempt func() error) bool {
	for attempt() != nil {
		if !p.sleep(retryInterval) {
			return false
		}
	}
	return !p.stopped()
}

// halt cancels every task, and returns once they have ended.
func (p *process) halt() {
	p.halted = true
	for _, t := range p.tasks {
		t.stop()
	}
	p.tasks = nil
}

func (p *process) stopped() bool { return p.dead || p.halted }
