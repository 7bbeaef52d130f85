package shard

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// write is the records of one decision, and who waits for them.
type write[R any] struct {
	subject string
	records []R
	done    func(error) // nil once called
	timeout Timer
}

// inFlight is a batch in the log. It stays in flight until it is acknowledged, even when its write has been
// reported as failed: it is still in the log, so a reload would find it, and memory has to agree.
type inFlight[R any] struct {
	end      kafka.Offset
	size     int
	records  []R
	finishes *write[R] // set on the entry, with no records, that follows a write's last batch
}

// Write queues records for the log. done gets nil when they and all before them are acknowledged, so a write of no
// records waits for the earlier ones. An error leaves it unknown how many of the records were stored.
func (c *Core[R]) Write(subject string, records []R, done func(error)) {
	c.outbox = append(c.outbox, &write[R]{subject: subject, records: records, done: done})
}

// Wrote reports whether the present event or timer has queued a write.
func (c *Core[R]) Wrote() bool { return len(c.outbox) > 0 }

// drain appends the queued writes, including any that their failures lead to.
func (c *Core[R]) drain(appendBatch Appender) {
	for len(c.outbox) > 0 {
		w := c.outbox[0]
		c.outbox = slices.Delete(c.outbox, 0, 1)
		if err := c.appendWrite(w, appendBatch); err != nil || len(c.inFlight) == 0 {
			c.finish(w, err)
			continue
		}
		// This entry has a nominal size, so that the backlog's limit also bounds writes of no records.
		c.enqueue(inFlight[R]{end: c.inFlight[len(c.inFlight)-1].end, size: batch.HeaderSize, finishes: w})
		c.After(&w.timeout, c.WriteTimeout, func() {
			c.finish(w, kafka.Errorf(kerr.RequestTimedOut, "no acknowledgement within %v", c.WriteTimeout))
		})
	}
}

// appendWrite spreads a write over as many batches as it needs, and stops at the first that cannot be appended.
func (c *Core[R]) appendWrite(w *write[R], appendBatch Appender) error {
	for rest := w.records; c.backlog < c.MaxBacklog; {
		if len(rest) == 0 {
			return nil
		}
		b, err := c.Pack(rest)
		if err != nil {
			return err
		}
		end, err := appendBatch(b)
		if err != nil {
			return err
		}
		c.enqueue(inFlight[R]{end: end, size: len(b), records: rest[:b.Count()]})
		if rest = rest[b.Count():]; len(rest) == 0 {
			return nil
		}
	}
	return kafka.Errorf(kerr.NotEnoughReplicas, "%d bytes are already waiting for acknowledgement", c.backlog)
}

func (c *Core[R]) enqueue(f inFlight[R]) {
	c.inFlight = append(c.inFlight, f)
	c.backlog += f.size
	for _, r := range f.records {
		c.Appended(r)
	}
}

// Awaited returns the log offset whose acknowledgement the machine needs next.
func (c *Core[R]) Awaited() (end kafka.Offset, ok bool) {
	if len(c.inFlight) == 0 {
		return 0, false
	}
	return c.inFlight[0].end, true
}

// Acknowledge is the event that everything below end is safe.
func (c *Core[R]) Acknowledge(end kafka.Offset) {
	for len(c.inFlight) > 0 && c.inFlight[0].end <= end {
		first := c.inFlight[0]
		c.inFlight[0], c.inFlight = inFlight[R]{}, c.inFlight[1:]
		c.backlog -= first.size
		for _, r := range first.records {
			c.Acknowledged(r)
		}
		c.finish(first.finishes, nil)
	}
}

// Stall is the event that the log cannot acknowledge anything for now. Those who wait are told so.
func (c *Core[R]) Stall(cause error) {
	for _, f := range c.inFlight {
		c.finish(f.finishes, cause)
	}
}

// finish reports the outcome of w, if there is one and it has not been reported.
func (c *Core[R]) finish(w *write[R], cause error) {
	if w == nil || w.done == nil {
		return
	}
	done := w.done
	w.done = nil
	c.timers.stop(&w.timeout)
	if cause == nil {
		done(nil)
		return
	}
	c.Failed(w.subject, cause)
	done(kafka.Errorf(codeForClients(cause), "writing to %s: %w", c.Topic, cause))
}

// codeForClients turns a log's error into one that clients expect of a coordinator.
func codeForClients(cause error) *kerr.Error {
	switch {
	case errors.Is(cause, kerr.InvalidProducerEpoch):
		return kerr.InvalidProducerEpoch
	case errors.Is(cause, kerr.NotLeaderForPartition), errors.Is(cause, kerr.FencedLeaderEpoch), errors.Is(cause, kerr.KafkaStorageError):
		return kerr.NotCoordinator
	case errors.Is(cause, kerr.MessageTooLarge), errors.Is(cause, kerr.RecordListTooLarge):
		return kerr.UnknownServerError
	default:
		return kerr.CoordinatorNotAvailable
	}
}
