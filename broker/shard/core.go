package shard

import (
	"time"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// Appender is [Log.Append].
type Appender func(batch.Batch) (kafka.Offset, error)

// Core is a machine's time, its timers and its writes, which are of records of type R. Every exported field must be
// set. The functions among them are called during a step, and may use the core.
type Core[R any] struct {
	// Now is the time of the present step.
	Now time.Time

	Topic        string
	WriteTimeout time.Duration
	// MaxBacklog bounds the bytes appended and not yet acknowledged. Further writes get COORDINATOR_NOT_AVAILABLE.
	MaxBacklog int

	// Pack returns a batch of one or more of the first records.
	Pack func([]R) (batch.Batch, error)
	// Appended and Acknowledged are told of each record in log order, even after its write was reported as failed.
	Appended, Acknowledged func(R)
	// Failed is told of each write that is reported as failed.
	Failed func(subject string, cause error)

	timers   timers
	outbox   []*write[R]   // decided in this step, and not yet appended
	inFlight []inFlight[R] // appended and not yet acknowledged, in log order
	backlog  int           // bytes in flight
}

// Step moves the time to now, fires the timers that are due, and then runs event. Whatever each of them decides to
// write is handed to appendBatch before the next one runs.
func (c *Core[R]) Step(now time.Time, appendBatch Appender, event func()) {
	c.Now = now
	for at := c.WakeAt(); !at.IsZero() && !at.After(now); at = c.WakeAt() {
		due := c.timers.heap[0]
		c.timers.stop(due)
		due.fire()
		c.drain(appendBatch)
	}
	event()
	c.drain(appendBatch)
}

// WakeAt is when the machine needs a step even if nothing happens, or the zero time if it needs none.
func (c *Core[R]) WakeAt() time.Time {
	if len(c.timers.heap) == 0 {
		return time.Time{}
	}
	return c.timers.heap[0].at
}

// After sets t to fire after a wait, in place of whatever it was set to do.
func (c *Core[R]) After(t *Timer, wait time.Duration, fire func()) {
	c.timers.set(t, c.Now.Add(wait), fire)
}

// Stop keeps t from firing, if it is set.
func (c *Core[R]) Stop(t *Timer) { c.timers.stop(t) }

// Held returns how many timers are set and how many bytes await acknowledgement.
func (c *Core[R]) Held() (timers, backlog int) { return len(c.timers.heap), c.backlog }
