// Package workload runs franz-go clients against one topic and records their history. It writes about 250 small
// records a second, and its clients outlast any fault that ends.
package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/faults/history"
)

const (
	producers    = 3
	groupMembers = 2
	// attemptTimeout is when a client gives up on a silent broker. It is below the length of a long fault, so that
	// retries meet a new leader while the old one still holds the first attempt.
	attemptTimeout = 2 * time.Second
	// maxComplaints keeps a client that fails in a loop from hiding the first causes.
	maxComplaints = 20
)

// Config names a cluster and a topic that exists and deletes nothing.
type Config struct {
	Brokers    []string
	Racks      []string
	Topic      string
	Partitions int32
}

// Workload is a set of running clients.
type Workload struct {
	Config
	recorder         *history.Recorder
	values           atomic.Int64
	writers, readers crew
	// open ends with Close, and so bounds the wait for writes in flight.
	open  context.Context
	close context.CancelFunc

	mu         sync.Mutex
	complaints []error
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
	w := &Workload{Config: config, recorder: history.NewRecorder()}
	w.open, w.close = context.WithCancel(context.Background())
	w.writers.ctx, w.writers.cancel = context.WithCancel(w.open)
	w.readers.ctx, w.readers.cancel = context.WithCancel(w.open)
	for i := range producers {
		w.writers.repeat(0, func(ctx context.Context, round int) { w.produce(ctx, fmt.Sprintf("producer %d.%d", i, round)) })
	}
	for _, broker := range w.Brokers {
		w.writers.loops.Go(func() { w.probe(w.writers.ctx, broker) })
	}
	w.writers.loops.Go(func() { w.leaveReceipts(w.writers.ctx) })
	for _, rack := range w.racksAndNone() {
		w.readers.loops.Go(func() { w.tail(w.readers.ctx, rack) })
	}
	w.readers.repeat(time.Second, w.replay)
	for range groupMembers {
		w.readers.repeat(0, func(ctx context.Context, _ int) { w.beMember(ctx) })
	}
	return w
}

func (w *Workload) racksAndNone() []string { return append(slices.Clone(w.Racks), "") }

// StopWriting waits for the outcome of every write, and then for each consumer to reach the end. The cluster must be
// whole. If ctx ends first, the workload is closed.
func (w *Workload) StopWriting(ctx context.Context) error {
	defer context.AfterFunc(ctx, w.close)()
	if w.writers.stop(); ctx.Err() != nil {
		return fmt.Errorf("the producers are stuck: %w", ctx.Err())
	}
	ends, err := w.ends(ctx)
	for err == nil {
		behind := w.behind(ends)
		if len(behind) == 0 {
			break
		}
		if !sleep(ctx, 100*time.Millisecond) {
			err = fmt.Errorf("consumers are stuck: %w", errors.Join(behind...))
		}
	}
	w.readers.stop()
	return err
}

// ReadBack reads the whole topic and every group's offsets, after StopWriting.
func (w *Workload) ReadBack(ctx context.Context) error {
	ends, err := w.ends(ctx)
	if err != nil {
		return err
	}
	return errors.Join(w.readUpTo(ctx, ends, reader{name: "the final read", final: true}), w.fetchBookmarks(ctx))
}

// Close stops the clients. The error lists what they met that no fault excuses.
func (w *Workload) Close() (h *history.History, err error) {
	w.close()
	w.writers.stop()
	w.readers.stop()
	w.recorder.With(func(recorded *history.History) { h = recorded })
	w.mu.Lock()
	defer w.mu.Unlock()
	return h, errors.Join(w.complaints...)
}

func (w *Workload) complain(client string, partition int32, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.complaints) < maxComplaints {
		w.complaints = append(w.complaints, fmt.Errorf("after %s, %s in partition %d: %w", w.recorder.Now(), client, partition, err))
	}
}

// client panics on options that contradict each other, which no run can change.
func (w *Workload) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.WithContext(w.open), kgo.SeedBrokers(w.Brokers...),
		// Otherwise franz-go takes a broker that is killed during a connection's first request for one that wants SASL.
		kgo.AlwaysRetryEOF(),
		kgo.DialTimeout(attemptTimeout), kgo.RequestTimeoutOverhead(attemptTimeout), kgo.ProduceRequestTimeout(attemptTimeout),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 200 * time.Millisecond }),
	}, options...)...)
	if err != nil {
		panic(err)
	}
	return client
}

// ends returns each partition's end offset, and tries until it has them all.
func (w *Workload) ends(ctx context.Context) ([]int64, error) {
	client := w.client()
	defer client.Close()
	for {
		listed, err := kadm.NewClient(client).ListEndOffsets(ctx, w.Topic)
		if err = errors.Join(err, listed.Error()); err == nil {
			ends := make([]int64, w.Partitions)
			listed.Each(func(end kadm.ListedOffset) { ends[end.Partition] = end.Offset })
			return ends, nil
		}
		if !sleep(ctx, time.Second) {
			return nil, fmt.Errorf("listing end offsets: %w", err)
		}
	}
}
