package main

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

const (
	// A JVM is warm once a round spends less than warmShare of its CPU compiling. After maxWarmUp it must do as it is.
	warmShare = 0.05
	maxWarmUp = 2 * time.Minute
	// warmUpRequests is past the counts at which a JVM compiles a method with its best compiler.
	warmUpRequests = 16_000
)

// warmUp sends many small batches through a contender, with a consumer at the tail, until it has stopped compiling.
// Large batches alone would leave the code for each request interpreted. Varve gets one round.
func (l *lab) warmUp(ctx context.Context, c *contender) error {
	load := shape{valueBytes: valueBytes, batchRecords: 2, partitions: 2 * len(c.members)}.load(1)
	if load.count = warmUpRequests / len(c.members); l.quick {
		load.count /= 16
	}
	play := c.watchingCompiler(c.flowing(load, flatOut))
	for began := time.Now(); ; {
		round, err := play(ctx)
		if err != nil {
			return fmt.Errorf("warming up %s: %w", c.name, err)
		}
		if l.quick || round.compilingShare() < warmShare || time.Since(began) > maxWarmUp {
			return nil
		}
	}
}

// watchingCompiler adds to each round of a player how long the contender spent compiling meanwhile.
func (c *contender) watchingCompiler(play func(context.Context) (flow, error)) func(context.Context) (flow, error) {
	return func(ctx context.Context) (flow, error) {
		before, err := c.compileTime(ctx)
		if err != nil {
			return flow{}, err
		}
		round, err := play(ctx)
		if err != nil {
			return flow{}, err
		}
		after, err := c.compileTime(ctx)
		round.compiling = after - before
		return round, err
	}
}

// compileTime is how long the contender's JVMs have spent compiling.
func (c *contender) compileTime(ctx context.Context) (total time.Duration, err error) {
	if c.name != kafkaName {
		return 0, nil
	}
	for _, pid := range c.pids() {
		output, err := exec.CommandContext(ctx, "jstat", "-compiler", strconv.Itoa(pid)).Output()
		if err != nil {
			return 0, fmt.Errorf("jstat, which comes with a JDK: %w", err)
		}
		var counts [3]int
		var seconds float64
		_, figures, _ := strings.Cut(string(output), "\n")
		if _, err := fmt.Sscan(figures, &counts[0], &counts[1], &counts[2], &seconds); err != nil {
			return 0, fmt.Errorf("reading %q from jstat: %w", output, err)
		}
		total += time.Duration(seconds * float64(time.Second))
	}
	return total, nil
}

// warmUps is how many rounds of a workload's own load are thrown away.
func (l *lab) warmUps() int {
	if l.quick {
		return 0
	}
	return 2
}
