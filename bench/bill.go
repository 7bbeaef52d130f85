package main

import (
	"context"
	"slices"
	"time"

	"varve/objectstore/s3/s3test"
	"varve/test/harness"
)

const (
	// catalogQuiet outlasts the pause that a node leaves between two writes of its catalog.
	catalogQuiet = 1200 * time.Millisecond
	// idlePeriod is how often a node with default settings looks at the bucket.
	idlePeriod = time.Minute
)

// measureBill counts the requests of a node with default settings. Those of a replay are among that workload's rows.
func measureBill(ctx context.Context, l *lab) ([]row, error) {
	var written []s3test.Counts
	var node *harness.Node
	var bucket *s3test.Server
	for range l.rounds {
		l.clear()
		var err error
		if node, bucket, err = l.startArchivingNode(nil); err != nil {
			return nil, err
		}
		counts, err := countUploads(ctx, node, bucket, l.load)
		if err != nil {
			return nil, err
		}
		written = append(written, counts)
	}
	rows := billRows("bill, written", "a GiB", written, func(c s3test.Counts) float64 { return gib / float64(c.BytesUploaded) })
	if l.quick {
		return append(rows, row{name: "bill, idle (takes a minute)"}), nil
	}

	bucket.ResetCounts()
	select {
	case <-time.After(idlePeriod):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	rows = append(rows, billRows("bill, idle", "an hour", []s3test.Counts{bucket.Counts()}, func(s3test.Counts) float64 { return float64(time.Hour / idlePeriod) })...)
	sweep, err := countSweep(ctx, node, bucket)
	return append(rows, billRows("bill, one clean-up", "", []s3test.Counts{sweep}, func(s3test.Counts) float64 { return 1 })...), err
}

// billRows has a row for all requests, and one for each kind that was seen.
func billRows(name, unit string, rounds []s3test.Counts, scale func(s3test.Counts) float64) []row {
	rows := []row{{name: name + ": all requests", unit: unit, samples: each(rounds, func(c s3test.Counts) float64 { return float64(c.Requests) * scale(c) })}}
	for kind := range s3test.Kinds {
		if counted := each(rounds, func(c s3test.Counts) float64 { return float64(c.ByKind[kind]) * scale(c) }); slices.Max(counted) > 0 {
			rows = append(rows, row{name: name + ": " + kind.String(), unit: unit, samples: counted})
		}
	}
	return rows
}

// countUploads leaves out the topic's creation, and the last segment, which is not full and stays on disk.
func countUploads(ctx context.Context, node *harness.Node, bucket *s3test.Server, load *load) (s3test.Counts, error) {
	load = load.load(max(load.bytes(), 2*defaultSegmentBytes))
	topic, err := createTopic(ctx, node.Broker(), load, nil)
	if err != nil {
		return s3test.Counts{}, err
	}
	if err := awaitQuiet(ctx, bucket, catalogQuiet); err != nil {
		return s3test.Counts{}, err
	}
	bucket.ResetCounts()
	if err := topic.produce(ctx); err != nil {
		return s3test.Counts{}, err
	}
	if err := await(ctx, "the uploads", func() (bool, error) { return bucket.Counts().BytesUploaded >= load.bytes()-defaultSegmentBytes, nil }); err != nil {
		return s3test.Counts{}, err
	}
	err = awaitQuiet(ctx, bucket, catalogQuiet/2)
	return bucket.Counts(), err
}

// countSweep counts what the deletion of replaced manifests adds to a restart, once it is no longer delayed.
func countSweep(ctx context.Context, node *harness.Node, bucket *s3test.Server) (sweep s3test.Counts, err error) {
	var restarts [2]s3test.Counts
	for i := range restarts {
		bucket.ResetCounts()
		if err := node.Restart(); err != nil {
			return sweep, err
		}
		if err := awaitQuiet(ctx, bucket, 2*catalogQuiet); err != nil {
			return sweep, err
		}
		restarts[i], node.Settings["varve.archive.delete.delay.ms"] = bucket.Counts(), "0"
	}
	sweep.Requests = restarts[1].Requests - restarts[0].Requests
	for kind := range s3test.Kinds {
		sweep.ByKind[kind] = restarts[1].ByKind[kind] - restarts[0].ByKind[kind]
	}
	return sweep, nil
}

// awaitQuiet returns once the bucket has had no request, and moved no byte, for a time.
func awaitQuiet(ctx context.Context, bucket *s3test.Server, quiet time.Duration) error {
	last, since := bucket.Counts(), time.Now()
	return awaitEvery(ctx, quiet/10, "the node to leave the bucket alone", func() (bool, error) {
		if counts := bucket.Counts(); counts != last {
			last, since = counts, time.Now()
		}
		return time.Since(since) >= quiet, nil
	})
}
