package group

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.opentelemetry.io/otel/metric"

	"varve/wire/kafka"
)

// Coordinator serves the groups of the offsets partitions that its node leads. It is safe for concurrent use.
// Every error that it returns carries the Kafka code for the client. It keeps no byte slice of a request.
type Coordinator struct {
	config  Config
	logger  *slog.Logger
	metrics *metrics
	running sync.WaitGroup

	mu     sync.RWMutex
	shards map[int32]*shard // nil once closed
}

// New returns a coordinator that leads nothing yet.
func New(config Config, logger *slog.Logger, meter metric.Meter) (*Coordinator, error) {
	if config.RetentionCheckInterval <= 0 {
		return nil, errors.New("offsets.retention.check.interval.ms must be positive")
	}
	c := &Coordinator{config: config, logger: logger, shards: map[int32]*shard{}}
	var err error
	if c.metrics, err = newMetrics(meter, c.countGroups); err != nil {
		return nil, fmt.Errorf("group metrics: %w", err)
	}
	return c, nil
}

// Lead takes over a partition of the offsets topic, in place of any earlier epoch of it. It does not block: the
// partition's groups get COORDINATOR_LOAD_IN_PROGRESS until the log is read. It does nothing if the partition is
// already led under this epoch or a later one.
func (c *Coordinator) Lead(partition int32, epoch kafka.LeaderEpoch, log Log) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.shards[partition]
	if c.shards == nil || old != nil && old.epoch >= epoch {
		return
	}
	if old != nil {
		old.resign()
	}
	s := &shard{epoch: epoch, log: log, logger: c.logger.With("offsets_partition", partition), metrics: c.metrics, running: &c.running}
	s.ctx, s.resign = context.WithCancel(context.Background())
	c.shards[partition] = s
	s.start(c.config)
}

// Resign forgets a partition's groups, if it is led, and answers those who wait with NOT_COORDINATOR. It does not
// block, so a call to the partition's log may still be under way.
func (c *Coordinator) Resign(partition int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.shards[partition]; s != nil {
		s.resign()
		delete(c.shards, partition)
	}
}

// Close resigns every partition for good, and returns when no log is in use.
func (c *Coordinator) Close() {
	c.mu.Lock()
	for _, s := range c.shards {
		s.resign()
	}
	c.shards = nil
	c.mu.Unlock()
	c.running.Wait()
	if err := c.metrics.census.Unregister(); err != nil {
		c.logger.Warn("cannot unregister group metrics", "error", err)
	}
}

func (c *Coordinator) shardOf(group string) (*shard, error) {
	partitions := c.config.Partitions()
	if partitions == 0 {
		return nil, kerr.NotCoordinator
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if s := c.shards[PartitionFor(group, partitions)]; s != nil {
		return s, nil
	}
	return nil, kerr.NotCoordinator
}

func (c *Coordinator) allShards() []*shard {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.shards))
}

func (c *Coordinator) countGroups() map[state]int64 {
	counts := map[state]int64{}
	for _, s := range c.allShards() {
		s.tell(func(m *machine) {
			for _, g := range m.groups {
				counts[g.state]++
			}
		})
	}
	return counts
}

// run runs an event that is answered at once, and returns its error or the reason why it did not run.
func (c *Coordinator) run(group string, event func(*machine) error) error {
	s, err := c.shardOf(group)
	if err != nil {
		return err
	}
	if refusal := s.run(func(m *machine) { err = event(m) }); refusal != nil {
		return refusal
	}
	return err
}

// ask runs an event and waits for its reply. Giving up does not take the event back.
func ask[T any](ctx context.Context, c *Coordinator, group string, event func(m *machine, reply func(T))) (T, error) {
	var none T
	s, err := c.shardOf(group)
	if err != nil {
		return none, err
	}
	replies := make(chan T, 1)
	if err := s.run(func(m *machine) { event(m, func(reply T) { replies <- reply }) }); err != nil {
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
