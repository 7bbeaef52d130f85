package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"varve/cache"
	"varve/objectstore/s3/s3test"
	"varve/test/harness"
	"varve/wire/batch"
)

// The bucket during a replay: about what one connection to a cloud's store gives on a bad day.
const (
	bucketDelay = 50 * time.Millisecond
	bucketRate  = 20 * mib
	// replayLoads times the usual load is replayed, so that a replay lasts seconds at any rate that is in reach.
	replayLoads = 2
	// firstRoundTrips is how long the first record may take.
	firstRoundTrips = 4
)

// archived is a topic that is only in a slow bucket.
type archived struct {
	*topic
	node   *harness.Node
	bucket *s3test.Server
}

// reading is what one pass over an archive took.
type reading struct {
	spent
	// beside is the CPU of this process, which is the consumer and the bucket.
	beside time.Duration
	counts s3test.Counts
	// toFirst and firstRequests are for the first record, and toEveryFirst for the partition that was last to begin.
	toFirst, toEveryFirst time.Duration
	firstRequests         int
}

// measureReplay sets a consumer of a slow bucket against bare GETs from it.
func measureReplay(ctx context.Context, l *lab) (rows []row, err error) {
	for _, partitions := range []int{1, 48} {
		measured, err := l.replayRows(ctx, partitions)
		if l.clear(); err != nil {
			return nil, err
		}
		rows = append(rows, measured...)
	}
	return rows, nil
}

func (l *lab) replayRows(ctx context.Context, partitions int) ([]row, error) {
	node, bucket, err := l.startTieredNode()
	if err != nil {
		return nil, err
	}
	a, err := archiveSlowly(ctx, node, bucket, shape{valueBytes: valueBytes, batchRecords: batchRecords, partitions: partitions}.load(replayLoads*l.load.bytes()))
	if err != nil {
		return nil, err
	}
	connections := min(partitions*cache.MaxReaderDownloads, cache.MaxDownloads)
	turns, err := alternate(ctx, 0, l.rounds, a.replay, func(ctx context.Context) (reading, error) {
		began := time.Now()
		err := getAll(ctx, bucket, connections)
		return reading{spent: spent{wall: time.Since(began)}}, err
	})
	if err != nil {
		return nil, err
	}
	seeks, err := alternate(ctx, 0, l.rounds, a.seek)
	if err != nil {
		return nil, err
	}

	name, served, replays := fmt.Sprintf("cold replay of %d", partitions), float64(a.load.bytes()), turns[0]
	rate := func(r reading) float64 { return served / mib / r.wall.Seconds() }
	perGiB := func(figure func(reading) float64) samples {
		return each(replays, func(r reading) float64 { return figure(r) * gib / served })
	}
	rows := []row{
		{name: fmt.Sprintf("%s: bare GETs on %d connections", name, connections), unit: "MiB/s", samples: each(turns[1], rate)},
		{name: name + ": Varve", unit: "MiB/s", samples: each(replays, rate)},
		{name + ": over bare GETs", "x", each(replays, rate).over(each(turns[1], rate)), atLeast(0.8)},
		{name: name + ": broker CPU", unit: "s/GiB", samples: perGiB(func(r reading) float64 { return r.cpu.Seconds() })},
		{name: name + ": cores busy, with consumer and bucket", samples: each(replays, func(r reading) float64 { return float64(r.cpu+r.beside) / float64(r.wall) })},
		{name + ": downloaded over served", "x", each(replays, func(r reading) float64 { return float64(r.counts.BytesDownloaded) / served }), atMost(1.2)},
		{name: name + ": GETs", unit: "a GiB", samples: perGiB(func(r reading) float64 { return float64(r.counts.Gets) })},
		{name: name + ": other requests", unit: "a GiB", samples: perGiB(func(r reading) float64 { return float64(r.counts.Requests - r.counts.Gets) })},
	}
	rows = append(rows, firstRecordRows(name+": first record", partitions, replays)...)
	return append(rows, firstRecordRows(name+": first record after a seek", partitions, seeks[0])...), nil
}

func firstRecordRows(name string, partitions int, readings []reading) []row {
	rows := []row{
		{name, "s", each(readings, func(r reading) float64 { return r.toFirst.Seconds() }), atMost((firstRoundTrips * bucketDelay).Seconds())},
		{name + ", requests in sequence", "", each(readings, func(r reading) float64 { return float64(r.firstRequests) }), atMost(firstRoundTrips)},
	}
	if partitions > 1 {
		rows = append(rows, row{name: name + ", of every partition", unit: "s", samples: each(readings, func(r reading) float64 { return r.toEveryFirst.Seconds() })})
	}
	return rows
}

// archiveSlowly moves a load to the bucket at full speed, and then slows the bucket down.
func archiveSlowly(ctx context.Context, node *harness.Node, bucket *s3test.Server, load *load) (*archived, error) {
	topic, err := createTopic(ctx, node.Broker(), load, nil)
	if err != nil {
		return nil, err
	}
	if err := topic.produce(ctx); err != nil {
		return nil, err
	}
	if err := topic.evict(ctx); err != nil {
		return nil, err
	}
	if err := awaitQuiet(ctx, bucket, catalogQuiet); err != nil {
		return nil, err
	}
	bucket.SetDelay(bucketDelay)
	bucket.SetRate(bucketRate)
	return &archived{topic, node, bucket}, nil
}

func (a *archived) replay(ctx context.Context) (reading, error) {
	r, err := a.readCold(ctx, a.topic)
	if err == nil && r.counts.BytesDownloaded < a.load.bytes() {
		err = fmt.Errorf("only %d bytes were downloaded, so the cache was not cold", r.counts.BytesDownloaded)
	}
	return r, err
}

// seek reads one batch from the middle of every partition.
func (a *archived) seek(ctx context.Context) (reading, error) {
	middle, load := *a.topic, *a.load
	middle.load, middle.from, load.count = &load, load.count/2, load.count/2+1
	return a.readCold(ctx, &middle)
}

// readCold reads and checks some of the archive from a node that has just started. The times include connecting.
func (a *archived) readCold(ctx context.Context, part *topic) (r reading, err error) {
	if err := a.chill(ctx); err != nil {
		return r, err
	}
	before, err := cpuTime(os.Getpid())
	if err != nil {
		return r, err
	}
	r.spent, err = timed(ctx, []int{a.node.PID()}, func(ctx context.Context) error {
		began := time.Now()
		return part.read(ctx, func(partition int32, i int, got batch.Batch) error {
			if i == part.from {
				if r.toEveryFirst = time.Since(began); r.toFirst == 0 {
					r.toFirst, r.firstRequests = r.toEveryFirst, a.bucket.Counts().Sequence
				}
			}
			return part.load.checkBatch(partition, i, got)
		})
	})
	if err != nil {
		return r, err
	}
	after, err := cpuTime(os.Getpid())
	r.beside, r.counts = after-before, a.bucket.Counts()
	return r, err
}

// chill restarts the node cold, and zeroes the bucket's counts once it has made the requests of a start.
func (a *archived) chill(ctx context.Context) error {
	if err := restartCold(a.node); err != nil {
		return err
	}
	if err := a.awaitOffset(ctx, "the leaders", logEnd, a.load.records()); err != nil {
		return err
	}
	err := awaitQuiet(ctx, a.bucket, firstRoundTrips*bucketDelay)
	a.bucket.ResetCounts()
	return err
}

// restartCold leaves the node with nothing of the archive in memory or on disk.
func restartCold(node *harness.Node) error {
	if err := node.Stop(); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(node.DataDir, "cache")); err != nil {
		return err
	}
	return node.Start()
}
