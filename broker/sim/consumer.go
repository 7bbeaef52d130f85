package sim

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/replica"
	"varve/wire/kafka"
)

// consumer reads from leaders and followers, and now and then goes back to read history.
type consumer struct {
	client
	offset kafka.Offset
}

func (c *consumer) poll() {
	w := c.w
	if w.quiet {
		return
	}
	w.after(w.between(100*time.Millisecond, 800*time.Millisecond), c.poll)
	if c.refresh() {
		c.offset = 0
	} else if w.chance(10) {
		c.offset = kafka.Offset(w.random.Int64N(int64(c.offset) + 1))
	}
	if len(c.replicas) == 0 {
		return
	}
	id, from := c.id, c.offset
	c.request(oneOf(w, c.leader, oneOf(w, c.replicas...)), func(server *process) {
		partition, err := server.replica(id)
		if err != nil {
			return
		}
		l := w.auditor.ledgers[id]
		l.checkLatest(server, partition)
		if l.settings.Compact && w.chance(10) {
			_, _ = l.readTable(server, partition, partition.Status().Start) // consume judges errors
		}
		next, err := l.consume(server, partition, from, new([]kafka.Offset))
		if errors.Is(err, kerr.OffsetOutOfRange) {
			next, err = partition.Status().Start, nil
		}
		server.send(clientAddress, nil, func() {
			if err == nil && c.id == id {
				c.offset = next
			}
		})
	})
}

// consume makes one fetch as a consumer, checks the answer, adds its records' offsets to shown, and returns the offset
// to go on from.
func (l *ledger) consume(server *process, partition *replica.Partition, from kafka.Offset, shown *[]kafka.Offset) (kafka.Offset, error) {
	fetched, err := partition.Fetch(replica.Fetch{
		Position: replica.Position{Offset: from, LeaderEpoch: kafka.NoEpoch, LastEpoch: kafka.NoEpoch},
		Follower: kafka.NoNode, AnyReplica: true, MaxBytes: 2000, AtLeastOne: true,
	})
	if err != nil || fetched.Len == 0 {
		return from, err
	}
	defer fetched.Release()
	data, err := fetched.Bytes()
	if err != nil {
		return from, err
	}
	s := partition.Status()
	if !s.Leading {
		l.w.Reached[readFromFollower]++
	}
	if fetched.Cold {
		l.w.Reached[readFromArchive]++
	}
	before := len(*shown)
	next, err := l.eraOf(s.State.LeaderEpoch).witnessBatches(server.node.name, data, from, shown)
	l.checkNotRemoved(server, (*shown)[before:])
	if err != nil && (fetched.Cold || !l.replicas[server.node.id].damaged) {
		l.w.violate(Forked, "%s: %s serves bytes at offset %d that are no batch: %v", l, server.node.name, next, err)
	}
	return next, err
}

// checkLatest asks for the end offset. A leader may decline to say, but may not go back on what any before it showed.
func (l *ledger) checkLatest(server *process, partition *replica.Partition) {
	latest, err := partition.Lookup(context.Background(), replica.Lookup{Timestamp: replica.Latest, LeaderEpoch: kafka.NoEpoch})
	if err != nil {
		return
	}
	if e := l.eraOf(latest.Epoch); latest.Epoch >= e.committedBy && latest.Offset < e.committed {
		l.w.violate(Watermark, "%s: %s gives the end offset %d in epoch %d, after clients were shown %d",
			l, server.node.name, latest.Offset, latest.Epoch, e.committed)
	}
}
