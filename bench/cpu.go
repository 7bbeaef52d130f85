package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	"varve/wire/batch"
)

const perGiB, mibPerSecond = "s/GiB", "MiB/s"

// party is processes whose CPU is measured while they take a load in and give it back.
type party struct {
	pids  []int
	dir   string
	begin func(context.Context, *load) (round, error)
}

// round is one pass of a load through a party.
type round interface {
	produce(context.Context) error
	// consume fails unless it gets back exactly what was produced.
	consume(context.Context) error
	// delete returns once the data has left the disk.
	delete(context.Context) error
}

// pass is what a round took in each direction.
type pass struct {
	bytes   float64
	in, out spent
}

func (p pass) cpuIn() float64   { return p.in.cpu.Seconds() * gib / p.bytes }
func (p pass) cpuOut() float64  { return p.out.cpu.Seconds() * gib / p.bytes }
func (p pass) cpu() float64     { return p.cpuIn() + p.cpuOut() }
func (p pass) rateIn() float64  { return p.bytes / mib / p.in.wall.Seconds() }
func (p pass) rateOut() float64 { return p.bytes / mib / p.out.wall.Seconds() }
func (p pass) rate() float64    { return p.bytes / mib / (p.in.wall + p.out.wall).Seconds() }

// playing returns a player for [alternate].
func (p party) playing(load *load) func(context.Context) (pass, error) {
	return func(ctx context.Context) (result pass, err error) {
		round, err := p.begin(ctx, load)
		if err != nil {
			return pass{}, err
		}
		if err := touchMemory(p.dir, load.bytes()); err != nil {
			return pass{}, err
		}
		result.bytes = float64(load.bytes())
		if result.in, err = timed(ctx, p.pids, round.produce); err != nil {
			return pass{}, err
		}
		if result.out, err = timed(ctx, p.pids, round.consume); err != nil {
			return pass{}, err
		}
		return result, round.delete(ctx)
	}
}

// touchMemory fills that much page cache and frees it again. A VM's host takes back memory that has been free for a
// while, and the next to touch it pays severalfold.
func touchMemory(dir string, size int64) error {
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return err
	}
	for block := make([]byte, mib); size > 0 && err == nil; size -= mib {
		_, err = file.Write(block)
	}
	return errors.Join(err, os.Remove(file.Name()), file.Close())
}

func (c *contender) party() party { return c.partyWith(nil) }

func (c *contender) partyWith(settings map[string]*string) party {
	return party{c.pids(), c.dir, func(ctx context.Context, load *load) (round, error) {
		topic, err := c.createTopic(ctx, load, settings)
		return topicRound{topic, c}, err
	}}
}

type topicRound struct {
	*topic
	on *contender
}

func (r topicRound) delete(ctx context.Context) error { return r.on.drop(ctx, r.topic) }

// measureCPU sends large batches through one node of each contender and through the floor.
func measureCPU(ctx context.Context, l *lab, p *pair) ([]row, error) {
	floor, err := l.startFloor()
	if err != nil {
		return nil, err
	}
	passes, err := alternate(ctx, l.warmUps(), l.rounds, p.varve.party().playing(l.load), p.kafka.party().playing(l.load), floor.playing(l.load),
		p.varve.partyWith(map[string]*string{"segment.bytes": new(strconv.Itoa(defaultSegmentBytes))}).playing(l.load))
	if err != nil {
		return nil, err
	}
	floorCPU := each(passes[2], pass.cpu)
	rows := slices.Concat(
		versus("large batches: produce", mibPerSecond, passes, pass.rateIn, target{}),
		versus("large batches: consume", mibPerSecond, passes, pass.rateOut, target{}),
		versus("large batches: produce, then consume", mibPerSecond, passes, pass.rate, atLeast(1.2)),
		versus("large batches: CPU in", perGiB, passes, pass.cpuIn, target{}),
		versus("large batches: CPU out", perGiB, passes, pass.cpuOut, target{}),
		[]row{
			{name: "large batches: the floor, produce, then consume", unit: mibPerSecond, samples: each(passes[2], pass.rate)},
			{name: "large batches: the floor's CPU in", unit: perGiB, samples: each(passes[2], pass.cpuIn)},
			{name: "large batches: the floor's CPU out", unit: perGiB, samples: each(passes[2], pass.cpuOut)},
			{"large batches: CPU in and out, Varve over the floor", "x", each(passes[0], pass.cpu).over(floorCPU), atMost(1.3)},
			{name: "large batches: CPU in and out, Kafka over the floor", unit: "x", samples: each(passes[1], pass.cpu).over(floorCPU)},
			{name: "large batches: Varve's default segments, produce, then consume", unit: mibPerSecond, samples: each(passes[3], pass.rate)},
			{name: "large batches: Varve's default segments, CPU in and out", unit: perGiB, samples: each(passes[3], pass.cpu)},
		})
	return rows, nil
}

// measureCodecs is [measureCPU] for compressed batches, which a broker must expand to check them.
func measureCodecs(ctx context.Context, l *lab, p *pair) ([]row, error) {
	var rows []row
	for _, codec := range []struct {
		name string
		batch.Codec
	}{{"lz4", batch.LZ4}, {"zstd", batch.Zstd}} {
		shape := l.load.shape
		shape.codec = codec.Codec
		load := shape.load(l.load.bytes() / 2)
		passes, err := alternate(ctx, l.warmUps(), l.rounds, p.varve.party().playing(load), p.kafka.party().playing(load))
		if err != nil {
			return nil, err
		}
		rows = slices.Concat(rows,
			[]row{{name: codec.name + ": compression", unit: "x", samples: samples{float64(load.plainBytes) / float64(len(load.batches[0]))}}},
			versus(codec.name+": produce, then consume", mibPerSecond, passes, pass.rate, target{}),
			versus(codec.name+": CPU in and out", perGiB, passes, pass.cpu, atMost(1)))
	}
	return rows, nil
}
