package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"varve/test/harness"
	"varve/wire/batch"
)

// paceLead lets the connections open before the first request is due.
const paceLead = 100 * time.Millisecond

// histogram holds latencies to three significant digits. It is safe for concurrent use.
type histogram struct {
	mu           sync.Mutex
	microseconds *hdr.Histogram
}

func newHistogram() *histogram {
	return &histogram{microseconds: hdr.New(1, (10 * harness.Patience).Microseconds(), 3)}
}

func (h *histogram) recordSince(due time.Time) error {
	waited := time.Since(due).Microseconds()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.microseconds.RecordValue(waited)
}

// at is the latency at a percentile, in milliseconds.
func (h *histogram) at(percentile float64) float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return float64(h.microseconds.ValueAtPercentile(percentile)) / 1000
}

// schedule is when each request is meant to be sent. Latency counts from then, however late a slow broker makes it.
type schedule struct {
	first    time.Time
	interval time.Duration
	// phase spreads the leaders over an interval. It is by partition.
	phase []time.Duration
}

// schedule offers the topic's load at a rate, in bytes a second.
func (t *topic) schedule(rate float64) (schedule, error) {
	routes, err := t.routes()
	s := schedule{phase: make([]time.Duration, t.load.partitions)}
	s.interval = time.Duration(float64(t.load.plainBytes) * float64(t.load.partitions) / rate * float64(time.Second))
	for i, r := range routes {
		for _, index := range r.partitions {
			s.phase[index] = s.interval * time.Duration(i) / time.Duration(len(routes))
		}
	}
	s.first = time.Now().Add(paceLead)
	return s, err
}

func (s schedule) due(partition int32, i int) time.Time {
	return s.first.Add(s.phase[partition] + time.Duration(i)*s.interval)
}

// sleepUntil blocks a thread, because the runtime's own timers can be a millisecond late.
func sleepUntil(due time.Time) {
	for wait := time.Until(due); wait > 0; wait = time.Until(due) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(wait.Nanoseconds()))) // an interrupted one is repeated
	}
}

// producePaced writes the load at a rate, in bytes a second, and adds each request's wait for its answer to acks.
func (t *topic) producePaced(ctx context.Context, rate float64, acks *histogram) error {
	s, err := t.schedule(rate)
	if err != nil {
		return err
	}
	return t.produceOn(ctx, s, acks)
}

func (t *topic) produceOn(ctx context.Context, s schedule, acks *histogram) error {
	count := t.load.count - t.from
	// Each producer sleeps on a thread, and must not keep the readers from theirs.
	runtime.GOMAXPROCS(runtime.NumCPU() + clusterNodes)
	return t.eachLeader(ctx, func(ctx context.Context, conn *link, partitions []int32) error {
		frames := t.produceFrames(partitions)
		group, ctx := errgroup.WithContext(ctx)
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		group.Go(func() (err error) {
			for i := 0; i < count && err == nil; i++ {
				sleepUntil(s.due(partitions[0], i))
				err = conn.send(ctx, frames[i%len(frames)])
			}
			return err
		})
		group.Go(func() error {
			for i := range count {
				reply, err := conn.readFrame()
				if err == nil {
					err = acks.recordSince(s.due(partitions[0], i))
				}
				if err == nil {
					err = t.checkAck(i, reply)
				}
				if err != nil {
					return fmt.Errorf("request %d: %w", i, err)
				}
			}
			return nil
		})
		return group.Wait()
	})
}

// streamPaced is [topic.producePaced] with a consumer at the tail. It adds each batch's wait for that to endToEnd.
func (t *topic) streamPaced(ctx context.Context, rate float64, endToEnd *histogram) error {
	s, err := t.schedule(rate)
	if err != nil {
		return err
	}
	return together(ctx,
		func(ctx context.Context) error { return t.produceOn(ctx, s, newHistogram()) },
		func(ctx context.Context) error {
			return t.read(ctx, func(partition int32, i int, got batch.Batch) error {
				if err := endToEnd.recordSince(s.due(partition, i-t.from)); err != nil {
					return err
				}
				return t.load.checkBatch(partition, i, got)
			})
		})
}

// together runs steps side by side, and returns the first error.
func together(ctx context.Context, steps ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, step := range steps {
		group.Go(func() error { return step(ctx) })
	}
	return group.Wait()
}
