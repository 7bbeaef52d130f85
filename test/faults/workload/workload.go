// Package workload runs franz-go clients against some topics and records their history. It writes about 450 small
// records a second, and its clients outlast any fault that ends.
package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/faults/history"
)

const (
	producers    = 2
	groupMembers = 2
	// attemptTimeout is when a client gives up on a silent broker. It is below the length of a long fault, so that
	// retries meet a new leader while the old one still holds the first attempt.
	attemptTimeout = 2 * time.Second
	// maxComplaints keeps a client that fails in a loop from hiding the first causes.
	maxComplaints = 20
)

// Topic is one that exists, and from which retention deletes nothing.
type Topic struct {
	Name       string
	Partitions int32
}

func names(topics []Topic) (names []string) {
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	return names
}

func partitionsOf(topics ...Topic) (partitions []history.Partition) {
	for _, topic := range topics {
		for index := range topic.Partitions {
			partitions = append(partitions, history.Partition{Topic: topic.Name, Index: index})
		}
	}
	return partitions
}

// Config names a cluster and its topics.
type Config struct {
	Brokers []string
	Racks   []string
	// Ledger is written to in every way, and what is committed there is copied to Copies.
	Ledger, Copies Topic
	// Tables are compacted, and keep a tombstone for DeleteRetention.
	Tables          []Topic
	DeleteRetention time.Duration
}

// Workload is a set of running clients.
type Workload struct {
	Config
	recorder         *history.Recorder
	writers, readers crew
	// open ends with Close, and so bounds the wait for writes in flight.
	open  context.Context
	close context.CancelFunc

	mu         sync.Mutex
	complaints []error
	done       map[work]int
	reached    map[string]offsets // by consumer
}

// crew is some loops that are stopped together.
type crew struct {
	ctx    context.Context
	cancel context.CancelFunc
	loops  sync.WaitGroup
}

// repeat calls step, with a pause after each call, until the crew is stopped.
func (c *crew) repeat(pause time.Duration, step func(ctx context.Context, round int)) {
	c.loops.Go(func() {
		for round := 0; c.ctx.Err() == nil; round++ {
			step(c.ctx, round)
			sleep(c.ctx, pause)
		}
	})
}

// succeed runs one client after another, each for its lifetime.
func (c *crew) succeed(live func(ctx context.Context, round int)) {
	c.repeat(0, func(ctx context.Context, round int) {
		ctx, cancel := lifetime(ctx, round)
		defer cancel()
		live(ctx, round)
	})
}

func (c *crew) stop() {
	c.cancel()
	c.loops.Wait()
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Start runs the clients until StopWriting or Close.
func Start(config Config) *Workload {
	w := &Workload{Config: config, recorder: history.NewRecorder(), done: nothingDone(), reached: map[string]offsets{}}
	w.recorder.With(func(h *history.History) {
		h.Copied, h.Compacted = w.Ledger.Name, map[string]time.Duration{}
		for _, table := range w.Tables {
			h.Compacted[table.Name] = w.DeleteRetention
		}
	})
	w.open, w.close = context.WithCancel(context.Background())
	w.writers.ctx, w.writers.cancel = context.WithCancel(w.open)
	w.readers.ctx, w.readers.cancel = context.WithCancel(w.open)
	w.startWriters()
	w.startReaders()
	return w
}

func (w *Workload) startWriters() {
	for i := range producers {
		w.writers.succeed(func(ctx context.Context, round int) {
			w.produce(ctx, fmt.Sprintf("producer %d.%d", i, round), w.Ledger)
		})
	}
	w.writers.succeed(func(ctx context.Context, round int) {
		w.produce(ctx, fmt.Sprintf("keyed producer %d", round), w.Tables...)
	})
	for _, f := range flows() {
		w.writers.repeat(transactionPause, func(ctx context.Context, round int) { w.transact(ctx, f, round) })
	}
	for _, broker := range w.Brokers {
		w.writers.loops.Go(func() { w.probe(w.writers.ctx, broker) })
	}
	w.writers.loops.Go(func() { w.leaveReceipts(w.writers.ctx) })
}

func (w *Workload) startReaders() {
	for _, tail := range w.tails() {
		w.readers.loops.Go(func() { _ = w.readUpTo(w.readers.ctx, nil, tail) }) // it ends only with its context
	}
	w.readers.repeat(time.Second, func(ctx context.Context, round int) { w.replay(ctx, round, w.Ledger) })
	w.readers.repeat(time.Second, func(ctx context.Context, round int) { w.replay(ctx, round, w.Tables...) })
	for _, g := range readingGroups() {
		for i := range groupMembers {
			w.readers.succeed(func(ctx context.Context, round int) { w.beMember(ctx, g, (i+round)%4 == 0) })
		}
	}
	for _, f := range flows() {
		w.readers.repeat(transactionPause, func(ctx context.Context, round int) { w.copyLedger(ctx, f, round) })
	}
}

func (w *Workload) racksAndNone() []string { return append(slices.Clone(w.Racks), "") }

// Close stops the clients. The error lists what they met that no fault excuses.
func (w *Workload) Close() error {
	w.close()
	w.writers.stop()
	w.readers.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.complaints...)
}

func (w *Workload) complain(client string, partition history.Partition, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.complaints) < maxComplaints {
		w.complaints = append(w.complaints, fmt.Errorf("after %s, %s in %s: %w", w.recorder.Now(), client, partition, err))
	}
}

func (w *Workload) clientOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.WithContext(w.open), kgo.SeedBrokers(w.Brokers...),
		// Otherwise franz-go takes a broker that is killed during a connection's first request for one that wants SASL.
		kgo.AlwaysRetryEOF(),
		kgo.DialTimeout(attemptTimeout), kgo.RequestTimeoutOverhead(attemptTimeout), kgo.ProduceRequestTimeout(attemptTimeout),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 200 * time.Millisecond }),
	}
}

// client panics on options that contradict each other, which no run can change.
func (w *Workload) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(w.clientOptions(), options...)...)
	if err != nil {
		panic(err)
	}
	return client
}

// ends returns each partition's end offset, or its last stable one, and tries until it has them all.
func (w *Workload) ends(ctx context.Context, stable bool, topics ...string) (offsets, error) {
	admin := kadm.NewClient(w.client())
	defer admin.Close()
	list := admin.ListEndOffsets
	if stable {
		list = admin.ListCommittedOffsets
	}
	ends := offsets{}
	return ends, await(ctx, func() error {
		listed, err := list(ctx, topics...)
		if err = errors.Join(err, listed.Error()); err != nil {
			return fmt.Errorf("listing end offsets: %w", err)
		}
		listed.Each(func(end kadm.ListedOffset) {
			ends[history.Partition{Topic: end.Topic, Index: end.Partition}] = end.Offset
		})
		return nil
	})
}
