package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"
)

// replicatedShape has batches of 16 KiB, the Java producer's default.
func replicatedShape() shape { return shape{valueBytes: valueBytes, batchRecords: 15, partitions: 48} }

// flow is what it took to produce a load and consume it at the same time.
type flow struct {
	spent
	bytes float64
	// compiling is set only by [contender.watchingCompiler].
	compiling time.Duration
}

func (f flow) rate() float64      { return f.bytes / mib / f.wall.Seconds() }
func (f flow) cpuPerGiB() float64 { return f.cpu.Seconds() * gib / f.bytes }

// measureReplicated finds the peak of three nodes with acks=all, and then their latency at half of Kafka's peak.
func measureReplicated(ctx context.Context, l *lab) ([]row, error) {
	varve, kafka, err := l.startBoth(ctx, clusterNodes)
	if err == nil {
		err = errors.Join(l.warmUp(ctx, kafka), l.warmUp(ctx, varve))
	}
	if err != nil {
		return nil, err
	}
	load := replicatedShape().load(l.load.bytes() / 2)
	peaks, err := alternate(ctx, l.warmUps(), l.rounds, varve.flowing(load, flatOut), kafka.watchingCompiler(kafka.flowing(load, flatOut)))
	if err != nil {
		return nil, err
	}

	offered, lasting := each(peaks[1], flow.rate).median()/2, 5*time.Second
	if l.quick {
		lasting = time.Second
	}
	load = replicatedShape().load(int64(offered * mib * lasting.Seconds()))
	pacing := func(c *contender) func(context.Context) (*histogram, error) {
		return func(ctx context.Context) (*histogram, error) {
			waits := newHistogram()
			_, err := c.flowing(load, func(ctx context.Context, t *topic) error { return t.streamPaced(ctx, offered*mib, waits) })(ctx)
			return waits, err
		}
	}
	waits, err := alternate(ctx, l.warmUps()/2, l.rounds, pacing(varve), pacing(kafka))
	if err != nil {
		return nil, err
	}
	const chart = "Three nodes, acks=all: end to end at half of Kafka's peak"
	l.latencies = append(l.latencies, latency{chart, varveName, waits[0]}, latency{chart, kafkaName, waits[1]})
	return slices.Concat(
		versus("three nodes: produce and consume", mibPerSecond, peaks, flow.rate, atLeast(1.5)),
		versus("three nodes: CPU of all three", perGiB, peaks, flow.cpuPerGiB, target{}),
		[]row{
			{name: "three nodes: Kafka's time compiling, over its CPU", unit: "x", samples: each(peaks[1], flow.compilingShare)},
			{name: "three nodes: offered for latency", unit: mibPerSecond, samples: samples{offered}},
		},
		versus("three nodes: end-to-end p50", "ms", waits, func(h *histogram) float64 { return h.at(50) }, target{}),
		versus("three nodes: end-to-end p99", "ms", waits, func(h *histogram) float64 { return h.at(99) }, atMost(0.5))), nil
}

func (f flow) compilingShare() float64 { return f.compiling.Seconds() / f.cpu.Seconds() }

func flatOut(ctx context.Context, t *topic) error { return together(ctx, t.produce, t.consume) }

// flowing returns a player for [alternate], which runs traffic on a new topic whose minimum ISR is a majority.
func (c *contender) flowing(load *load, traffic func(context.Context, *topic) error) func(context.Context) (flow, error) {
	return func(ctx context.Context) (flow, error) {
		t, err := c.createTopic(ctx, load, map[string]*string{"min.insync.replicas": new(strconv.Itoa(len(c.members)/2 + 1))})
		if err != nil {
			return flow{}, err
		}
		// The clock starts once every follower fetches, which the acknowledgement of a first batch shows.
		first := *load
		first.count, t.load = 1, &first
		if err := t.produce(ctx); err != nil {
			return flow{}, err
		}
		rest := *load
		rest.count, t.load, t.from = load.count+1, &rest, 1
		took, err := timed(ctx, c.pids(), func(ctx context.Context) error { return traffic(ctx, t) })
		if err != nil {
			return flow{}, err
		}
		return flow{spent: took, bytes: float64(load.bytes())}, c.drop(ctx, t)
	}
}
