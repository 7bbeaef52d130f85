package main

import (
	"context"
	"time"

	"varve/test/harness"
)

// contender is a process whose CPU is measured while it takes a load in and gives it back.
type contender struct {
	pid   int
	begin func(context.Context) (round, error)
}

// round is one pass of the load through a contender.
type round interface {
	produce(context.Context) error
	// consume fails unless it gets back exactly what was produced.
	consume(context.Context) error
	// delete returns once the data has left the disk, so that each round starts from the same page cache.
	delete(context.Context) error
}

// cost is what one direction took in each round.
type cost struct {
	cpu  samples // seconds a GiB
	rate samples // MiB a second
}

type costs struct{ in, out cost }

func (c costs) total() samples {
	sums := make(samples, len(c.in.cpu))
	for i := range sums {
		sums[i] = c.in.cpu[i] + c.out.cpu[i]
	}
	return sums
}

// measureCPU compares a node, with tiering off, to the floor.
func measureCPU(ctx context.Context, l *lab) ([]row, error) {
	node, err := l.newNode(harness.Options{})
	if err != nil {
		return nil, err
	}
	if err := node.Start(); err != nil {
		return nil, err
	}
	floor, varve, err := l.againstFloor(ctx, l.rounds, contender{node.PID(), func(ctx context.Context) (round, error) {
		topic, err := createTopic(ctx, node.Broker(), l.load, map[string]*string{"remote.storage.enable": new("false")})
		return nodeRound{topic, node}, err
	}})
	if err != nil {
		return nil, err
	}
	const perGiB, limit = "s/GiB", 1.5
	return []row{
		{name: "CPU in, floor", unit: perGiB, samples: floor.in.cpu},
		{name: "CPU in, Varve", unit: perGiB, samples: varve.in.cpu},
		{"CPU in, over the floor", "x", varve.in.cpu.over(floor.in.cpu), atMost(limit)},
		{name: "CPU out, floor", unit: perGiB, samples: floor.out.cpu},
		{name: "CPU out, Varve", unit: perGiB, samples: varve.out.cpu},
		{"CPU out, over the floor", "x", varve.out.cpu.over(floor.out.cpu), atMost(limit)},
		{"CPU in and out, over the floor", "x", varve.total().over(floor.total()), atMost(limit)},
		{name: "produce, one connection", unit: "MiB/s", samples: varve.in.rate},
		{name: "consume, one connection", unit: "MiB/s", samples: varve.out.rate},
	}, nil
}

// againstFloor runs the floor and other in turn, after a round of each that warms them and the machine up.
func (l *lab) againstFloor(ctx context.Context, rounds int, other contender) (floorCosts, otherCosts costs, err error) {
	floor, err := l.startFloor()
	for i := 0; i <= rounds && err == nil; i++ {
		if i == 1 {
			floorCosts, otherCosts = costs{}, costs{}
		}
		if err = floor.play(ctx, l.load, &floorCosts); err == nil {
			err = other.play(ctx, l.load, &otherCosts)
		}
	}
	return floorCosts, otherCosts, err
}

func (c contender) play(ctx context.Context, load *load, into *costs) error {
	round, err := c.begin(ctx)
	if err != nil {
		return err
	}
	if err := c.measure(ctx, load, round.produce, &into.in); err != nil {
		return err
	}
	if err := c.measure(ctx, load, round.consume, &into.out); err != nil {
		return err
	}
	return round.delete(ctx)
}

// measure charges a step also for what the process goes on doing after it, such as flushing.
func (c contender) measure(ctx context.Context, load *load, step func(context.Context) error, into *cost) error {
	before, err := cpuTime(c.pid)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := step(ctx); err != nil {
		return err
	}
	into.rate = append(into.rate, float64(load.bytes())/mib/time.Since(began).Seconds())
	after, err := settledCPU(ctx, c.pid)
	into.cpu = append(into.cpu, (after-before).Seconds()*gib/float64(load.bytes()))
	return err
}

type nodeRound struct {
	*topic
	node *harness.Node
}

func (r nodeRound) delete(ctx context.Context) error {
	if err := r.topic.delete(ctx); err != nil {
		return err
	}
	if err := await(ctx, "the topic's segments to go", func() (bool, error) { return len(r.node.Segments()) == 0, nil }); err != nil {
		return err
	}
	_, err := settledCPU(ctx, r.node.PID())
	return err
}
