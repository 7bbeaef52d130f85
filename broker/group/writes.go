package group

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// write is the records of one decision, and who waits for them.
type write struct {
	group   string // for notices; empty for a retention check
	records []record
	done    func(error) // nil once called
	timeout timer
}

// inFlight is a batch in the log. It stays in flight until it is acknowledged, even when its write has been
// reported as failed: it is still in the log, so a reload would find it, and memory has to agree.
type inFlight struct {
	end      kafka.Offset
	size     int
	records  []record
	finishes *write // set on the entry, with no records, that follows a write's last batch
}

// write queues records for the log. done gets nil when they and all before them are acknowledged, so a write of no
// records waits for the earlier ones. An error leaves it unknown how many of the records were stored.
func (m *machine) write(group string, records []record, done func(error)) {
	m.outbox = append(m.outbox, &write{group: group, records: records, done: done})
}

// drain appends the queued writes, including any that their failures lead to.
func (m *machine) drain(appendBatch appender) {
	for len(m.outbox) > 0 {
		w := m.outbox[0]
		m.outbox = slices.Delete(m.outbox, 0, 1)
		if err := m.appendWrite(w, appendBatch); err != nil || len(m.inFlight) == 0 {
			m.finish(w, err)
			continue
		}
		// This entry has a nominal size, so that the backlog's limit also bounds writes of no records.
		m.enqueue(inFlight{end: m.inFlight[len(m.inFlight)-1].end, size: batch.HeaderSize, finishes: w})
		m.after(&w.timeout, m.config.WriteTimeout, func() {
			m.finish(w, kafka.Errorf(kerr.RequestTimedOut, "no acknowledgement within offsets.commit.timeout.ms (%v)", m.config.WriteTimeout))
		})
	}
}

// appendWrite spreads a write over as many batches as it needs, and stops at the first that cannot be appended.
func (m *machine) appendWrite(w *write, appendBatch appender) error {
	for rest := w.records; m.backlog < m.limits.backlog; {
		if len(rest) == 0 {
			return nil
		}
		b, err := pack(rest, m.now, m.config.MaxBatchBytes)
		if err != nil {
			return err
		}
		end, err := appendBatch(b)
		if err != nil {
			return err
		}
		m.enqueue(inFlight{end: end, size: len(b), records: rest[:b.Count()]})
		if rest = rest[b.Count():]; len(rest) == 0 {
			return nil
		}
	}
	return kafka.Errorf(kerr.NotEnoughReplicas, "%d bytes are already waiting for acknowledgement", m.backlog)
}

func (m *machine) enqueue(f inFlight) {
	m.inFlight = append(m.inFlight, f)
	m.backlog += f.size
	for _, r := range f.records {
		m.applyAppended(r)
	}
}

// applyAppended makes a record count for later decisions. A stored membership is a copy of what memory had already.
func (m *machine) applyAppended(r record) {
	switch r := r.(type) {
	case offsetRecord:
		m.appended.apply(r)
		m.ensureGroup(r.group)
	case groupRecord:
		if r.value == nil {
			m.dropGroup(r.group)
		}
	}
}

// awaited returns the log offset whose acknowledgement the machine needs next.
func (m *machine) awaited() (end kafka.Offset, ok bool) {
	if len(m.inFlight) == 0 {
		return 0, false
	}
	return m.inFlight[0].end, true
}

// acknowledge is the event that everything below end is safe.
func (m *machine) acknowledge(end kafka.Offset) {
	for len(m.inFlight) > 0 && m.inFlight[0].end <= end {
		first := m.inFlight[0]
		m.inFlight[0], m.inFlight = inFlight{}, m.inFlight[1:]
		m.backlog -= first.size
		for _, r := range first.records {
			if r, ok := r.(offsetRecord); ok {
				m.acknowledged.apply(r)
			}
		}
		m.finish(first.finishes, nil)
	}
}

// stall is the event that the log cannot acknowledge anything for now. Those who wait are told so.
func (m *machine) stall(cause error) {
	for _, f := range m.inFlight {
		m.finish(f.finishes, cause)
	}
}

// finish reports the outcome of w, if there is one and it has not been reported.
func (m *machine) finish(w *write, cause error) {
	if w == nil || w.done == nil {
		return
	}
	done := w.done
	w.done = nil
	m.timers.stop(&w.timeout)
	if cause == nil {
		done(nil)
		return
	}
	m.notify(writeFailed, w.group, cause.Error())
	done(kafka.Errorf(codeForClients(cause), "writing to %s: %w", kafka.OffsetsTopic, cause))
}

// codeForClients turns a log's error into one that clients expect of a coordinator.
func codeForClients(cause error) *kerr.Error {
	switch {
	case errors.Is(cause, kerr.NotLeaderForPartition), errors.Is(cause, kerr.FencedLeaderEpoch), errors.Is(cause, kerr.KafkaStorageError):
		return kerr.NotCoordinator
	case errors.Is(cause, kerr.MessageTooLarge), errors.Is(cause, kerr.RecordListTooLarge):
		return kerr.UnknownServerError
	default:
		return kerr.CoordinatorNotAvailable
	}
}
