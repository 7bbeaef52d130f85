package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"varve/wire/batch"
)

const (
	// A crowd is that many producers on that many partitions. Each waits for the answer before it sends its next record.
	crowdProducers  = 64
	crowdPartitions = 8
	smallValueBytes = 100
)

// crowdRound is what a crowd's requests took.
type crowdRound struct {
	spent
	requests float64
}

func (r crowdRound) perSecond() float64    { return r.requests / r.wall.Seconds() }
func (r crowdRound) perCPUSecond() float64 { return r.requests / r.cpu.Seconds() }

// measureSmallRequests sends one record of 100 bytes in each request, with acks=1.
func measureSmallRequests(ctx context.Context, l *lab, p *pair) ([]row, error) {
	load := crowdLoad(smallValueBytes, l.load.bytes()/(8<<10))
	rounds, err := alternate(ctx, l.warmUps(), l.rounds, p.varve.crowding(load, leaderAck, nil), p.kafka.crowding(load, leaderAck, nil))
	if err != nil {
		return nil, err
	}
	return slices.Concat(
		versus("small requests: rate", "a second", rounds, crowdRound.perSecond, target{}),
		versus("small requests: for each CPU second", "requests", rounds, crowdRound.perCPUSecond, atLeast(2))), nil
}

// measureFlushing has every record flushed to disk before it is acknowledged.
func measureFlushing(ctx context.Context, l *lab, p *pair) ([]row, error) {
	load := crowdLoad(valueBytes, l.load.bytes()/(32<<10))
	rounds, err := alternate(ctx, l.warmUps(), l.rounds,
		p.varve.crowding(load, allAcks, map[string]*string{"varve.flush.before.ack": new("always")}),
		p.kafka.crowding(load, allAcks, map[string]*string{"flush.messages": new("1")}))
	if err != nil {
		return nil, err
	}
	return slices.Concat(
		versus("flushed requests: rate", "a second", rounds, crowdRound.perSecond, atLeast(3)),
		versus("flushed requests: for each CPU second", "requests", rounds, crowdRound.perCPUSecond, target{})), nil
}

// crowdLoad has about that many batches of one record, and as many for each producer as for any other.
func crowdLoad(valueBytes int, requests int64) *load {
	load := shape{valueBytes: valueBytes, batchRecords: 1, partitions: crowdPartitions}.load(1)
	load.count = int(requests/crowdProducers+1) * crowdProducers / crowdPartitions
	return load
}

// crowding returns a player for [alternate]. The records are read back once the clock has stopped.
func (c *contender) crowding(load *load, acks int16, settings map[string]*string) func(context.Context) (crowdRound, error) {
	return func(ctx context.Context) (crowdRound, error) {
		t, err := c.createTopic(ctx, load, settings)
		if err != nil {
			return crowdRound{}, err
		}
		placed := make([][]batch.Batch, load.partitions)
		for i := range placed {
			placed[i] = make([]batch.Batch, load.count)
		}
		took, err := timed(ctx, c.pids(), func(ctx context.Context) error {
			group, ctx := errgroup.WithContext(ctx)
			for producer := range crowdProducers {
				partition := producer % crowdPartitions
				group.Go(func() error { return t.produceAmongOthers(ctx, acks, int32(partition), placed[partition]) })
			}
			return group.Wait()
		})
		if err != nil {
			return crowdRound{}, err
		}
		if err := t.read(ctx, func(partition int32, i int, got batch.Batch) error {
			if i >= load.count || placed[partition][i] == nil {
				return fmt.Errorf("no write was acknowledged at offset %d", i)
			}
			return load.checkPlaced(i, got, placed[partition][i])
		}); err != nil {
			return crowdRound{}, err
		}
		return crowdRound{took, float64(load.count * load.partitions)}, c.drop(ctx, t)
	}
}

// produceAmongOthers writes one producer's share of a partition, and notes each batch in placed at the offset that it got.
func (t *topic) produceAmongOthers(ctx context.Context, acks int16, partition int32, placed []batch.Batch) error {
	conn, err := dial(t.broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	var frames [][]byte
	for i := range distinctBatches {
		frames = append(frames, t.produceFrame(acks, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: t.load.batch(partition, i)}))
	}
	return conn.pipeline(ctx, frames, len(placed)*crowdPartitions/crowdProducers, 1, func(i int, reply []byte) error {
		taken, err := acknowledged(reply)
		if err != nil {
			return err
		}
		offset := taken[0].BaseOffset
		if offset < 0 || offset >= int64(len(placed)) {
			return fmt.Errorf("partition %d gave a record offset %d", partition, offset)
		}
		placed[offset] = t.load.batch(partition, i)
		return nil
	})
}
