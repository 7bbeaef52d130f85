package shard

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// Machine is what a [Shard] drives. Embedding a [Core] provides it.
type Machine interface {
	Step(now time.Time, appendBatch Appender, event func())
	WakeAt() time.Time
	Awaited() (end kafka.Offset, ok bool)
	Acknowledge(end kafka.Offset)
	Stall(cause error)
}

// Config is what a [Set] needs from its coordinator. Every field must be set.
type Config[M Machine] struct {
	// Partitions returns the partition count of the internal topic, or 0 while there is no such topic.
	Partitions func() int32
	// Load begins a reading of a log. replay is given each batch, and build is called once all are acknowledged.
	Load func() (replay func(batch.Batch) error, build func(now time.Time) M)
	// Stepped takes what a step has left in the machine. It runs under the shard's lock, and must not block.
	Stepped func(*Shard[M], M)
	Logger  *slog.Logger
	// Loaded is told how long it took from leading a partition to serving it.
	Loaded func(took time.Duration)
}

// Set holds the shards of one internal topic that a node leads. It is safe for concurrent use.
type Set[M Machine] struct {
	config  Config[M]
	running sync.WaitGroup

	mu     sync.RWMutex
	shards map[int32]*Shard[M] // nil once closed
}

// NewSet returns a set that leads nothing yet.
func NewSet[M Machine](config Config[M]) *Set[M] {
	return &Set[M]{config: config, shards: map[int32]*Shard[M]{}}
}

// Lead takes over a partition, in place of any earlier epoch of it. It does not block: requests get
// COORDINATOR_LOAD_IN_PROGRESS until the log is read. It does nothing if the partition is already led under this
// epoch or a later one.
func (c *Set[M]) Lead(partition int32, epoch kafka.LeaderEpoch, log Log) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.shards[partition]
	if c.shards == nil || old != nil && old.Epoch >= epoch {
		return
	}
	if old != nil {
		old.resign()
	}
	s := &Shard[M]{Epoch: epoch, Logger: c.config.Logger.With("partition", partition), set: c, log: log}
	s.ctx, s.resign = context.WithCancel(context.Background())
	c.shards[partition] = s
	s.start()
}

// Resign forgets a partition, if it is led, and answers those who wait with NOT_COORDINATOR. It does not block, so
// a call to the partition's log may still be under way.
func (c *Set[M]) Resign(partition int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.shards[partition]; s != nil {
		s.resign()
		delete(c.shards, partition)
	}
}

// Close resigns every partition for good, and returns when no log is in use.
func (c *Set[M]) Close() {
	c.mu.Lock()
	for _, s := range c.shards {
		s.resign()
	}
	c.shards = nil
	c.mu.Unlock()
	c.running.Wait()
}

// partitionOf returns -1, which no shard has, while there is no topic.
func (c *Set[M]) partitionOf(id string) int32 {
	if partitions := c.config.Partitions(); partitions > 0 {
		return PartitionFor(id, partitions)
	}
	return -1
}

func (c *Set[M]) run(partition int32, event func(M)) (*Shard[M], error) {
	c.mu.RLock()
	s := c.shards[partition]
	c.mu.RUnlock()
	if s == nil {
		return nil, kerr.NotCoordinator
	}
	return s, s.run(event)
}

// Each runs an event on every machine. It returns COORDINATOR_LOAD_IN_PROGRESS if that left one out.
func (c *Set[M]) Each(event func(M)) (loading error) {
	c.mu.RLock()
	shards := slices.Collect(maps.Values(c.shards))
	c.mu.RUnlock()
	for _, s := range shards {
		if err := s.run(event); errors.Is(err, kerr.CoordinatorLoadInProgress) {
			loading = err
		}
	}
	return loading
}

// Run runs an event on the machine that holds id, and returns its error or the reason why it did not run.
func (c *Set[M]) Run(id string, event func(M) error) (err error) {
	if _, refusal := c.run(c.partitionOf(id), func(m M) { err = event(m) }); refusal != nil {
		return refusal
	}
	return err
}

// Ask runs an event on the machine that holds id, and waits for its reply. Giving up does not take the event back.
func Ask[M Machine, T any](ctx context.Context, c *Set[M], id string, event func(m M, reply func(T))) (T, error) {
	return AskPartition(ctx, c, c.partitionOf(id), event)
}

// AskPartition is [Ask] for the machine of a given partition.
func AskPartition[M Machine, T any](ctx context.Context, c *Set[M], partition int32, event func(m M, reply func(T))) (T, error) {
	var none T
	replies := make(chan T, 1)
	s, err := c.run(partition, func(m M) { event(m, func(reply T) { replies <- reply }) })
	if err != nil {
		return none, err
	}
	select {
	case reply := <-replies:
		return reply, nil
	case <-s.ctx.Done():
		return none, kerr.NotCoordinator
	case <-ctx.Done():
		return none, kerr.CoordinatorNotAvailable
	}
}
