package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"varve/wire/batch"
)

// The load leaves most of two cores free.
const (
	// The producer whose latency is measured sends tailRequests a second, each of one record.
	tailRequests = 2000
	// Others write and replay at these rates, in bytes a second. A segment fills in four seconds.
	backgroundRate = 32 * mib
	replayRate     = 64 * mib
	// tailTime is two segments' worth, so that every turn has the same number of flushes and uploads in it.
	tailTime = 8 * time.Second
	// The replay begins replayLead before the turn, to reach its pace. It has records for as long again as the turn, so
	// that read-ahead does not run out of them.
	replayLead = time.Second
)

// measureTail sets a producer's latency while the node uploads and replays against that while it does neither.
func measureTail(ctx context.Context, l *lab) ([]row, error) {
	length := tailTime
	if l.quick {
		length /= 2
	}
	node, bucket, err := l.startTieredNode()
	if err != nil {
		return nil, err
	}
	history, err := archiveSlowly(ctx, node, bucket, newLoad(int64(replayRate*(replayLead+2*length).Seconds())))
	if err != nil {
		return nil, err
	}
	turns, err := alternate(ctx, 0, l.rounds,
		func(ctx context.Context) (tailTurn, error) { return history.playTail(ctx, length, false) },
		func(ctx context.Context) (tailTurn, error) { return history.playTail(ctx, length, true) })
	if err != nil {
		return nil, err
	}
	var rows []row
	at := func(turns []tailTurn, percentile float64) samples {
		return each(turns, func(t tailTurn) float64 { return t.acks.at(percentile) })
	}
	for i, name := range []string{"tail, with neither", "tail, with upload and replay"} {
		for _, percentile := range []float64{50, 99, 99.9} {
			rows = append(rows, row{name: fmt.Sprintf("%s: p%g", name, percentile), unit: "ms", samples: at(turns[i], percentile)})
		}
		drawn := latency{chart: "Acknowledgement of a tail producer", line: name}
		for _, turn := range turns[i] {
			drawn.rounds = append(drawn.rounds, turn.acks)
		}
		l.latencies = append(l.latencies, drawn)
		rows = append(rows, row{name: name + ": broker CPU", unit: "cores", samples: each(turns[i], func(t tailTurn) float64 { return float64(t.cpu) / float64(t.wall) })})
	}
	return append(rows, row{"tail: p99 with upload and replay, over neither", "x", at(turns[1], 99).over(at(turns[0], 99)), atMost(1.2)}), nil
}

type tailTurn struct {
	spent
	acks *histogram
}

// playTail runs the measured producer and the background one, and with tiering also the uploads and a replay.
func (a *archived) playTail(ctx context.Context, length time.Duration, tiering bool) (turn tailTurn, err error) {
	if err := a.chill(ctx); err != nil {
		return turn, err
	}
	settings := map[string]*string{"remote.storage.enable": new(fmt.Sprint(tiering))}
	small := shape{valueBytes: valueBytes, batchRecords: 1, partitions: 1}.load(1)
	small.count = int(tailRequests * length.Seconds())
	measured, err := createTopic(ctx, a.broker, small, settings)
	if err != nil {
		return turn, err
	}
	// The background is nearly a segment ahead, so that the first is sealed as the turn begins.
	const lead = 120 * mib
	background, err := createTopic(ctx, a.broker, newLoad(lead), settings)
	if err != nil {
		return turn, err
	}
	if err := background.produce(ctx); err != nil {
		return turn, err
	}
	background.from = background.load.count
	background.load.count += int(backgroundRate * length.Seconds() / float64(background.load.plainBytes))

	replaying, stop := context.WithCancel(ctx)
	defer stop()
	var replay errgroup.Group
	if tiering {
		replay.Go(func() error { return a.replayPaced(replaying) })
	}
	time.Sleep(replayLead)
	a.bucket.ResetCounts()
	turn.acks = newHistogram()
	turn.spent, err = timed(ctx, []int{a.node.PID()}, func(ctx context.Context) error {
		defer stop()
		return together(ctx,
			func(ctx context.Context) error {
				return measured.producePaced(ctx, float64(tailRequests*small.plainBytes), turn.acks)
			},
			func(ctx context.Context) error { return background.producePaced(ctx, backgroundRate, newHistogram()) })
	})
	if ended := replay.Wait(); !errors.Is(ended, context.Canceled) {
		err = errors.Join(err, ended)
	}
	if err != nil {
		return turn, err
	}
	counts := a.bucket.Counts()
	uploaded, downloaded := float64(counts.BytesUploaded)/length.Seconds(), float64(counts.BytesDownloaded)/length.Seconds()
	if tiering != (uploaded > backgroundRate*0.75) || tiering != (downloaded > replayRate*0.75) {
		return turn, fmt.Errorf("with tiering %t, %.0f MiB/s were uploaded and %.0f downloaded", tiering, uploaded/mib, downloaded/mib)
	}
	background.from = 0
	for _, written := range []*topic{measured, background} {
		if err := written.consume(ctx); err != nil {
			return turn, err
		}
		if err := written.delete(ctx); err != nil {
			return turn, err
		}
	}
	return turn, awaitQuiet(ctx, a.bucket, catalogQuiet)
}

// replayPaced reads the archive no faster than [replayRate].
func (a *archived) replayPaced(ctx context.Context) error {
	s, err := a.schedule(replayRate)
	if err != nil {
		return err
	}
	return a.read(ctx, func(partition int32, i int, got batch.Batch) error {
		time.Sleep(time.Until(s.due(partition, i)))
		return a.load.checkBatch(partition, i, got)
	})
}
