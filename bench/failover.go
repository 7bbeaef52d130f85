package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"varve/test/harness"
)

const (
	// writeInterval is how often each of a few partitions is written to, and so how finely a pause is measured.
	writeInterval = 20 * time.Millisecond

	manyPartitions    = 3000
	manyWriteInterval = 250 * time.Millisecond

	// Before a fault the cluster runs undisturbed for between one and two calms, so that rounds do not all strike at
	// the same point between two renewals of a lease.
	calm = 750 * time.Millisecond
)

// fault is something that befalls a node, and the most seconds for which it may hold up writes.
type fault struct {
	name           string
	strike, repair func(*harness.Node) error
	limit          float64
}

func killing(limit float64) fault {
	return fault{"kill -9", func(node *harness.Node) error { node.Kill(); return nil }, (*harness.Node).Start, limit}
}

func freezing(limit float64) fault {
	return fault{"freeze", (*harness.Node).Freeze, (*harness.Node).Thaw, limit}
}

// measureFailover finds the longest pause in writes when one of three nodes, each the leader of a partition, fails.
func measureFailover(ctx context.Context, l *lab) ([]row, error) {
	return l.measurePauses(ctx, "pause", clusterNodes, writeInterval, killing(2), freezing(5))
}

// measureManyPartitions is [measureFailover] with a thousand leaderships to move.
func measureManyPartitions(ctx context.Context, l *lab) ([]row, error) {
	return l.measurePauses(ctx, fmt.Sprintf("pause, %d partitions", manyPartitions), manyPartitions, manyWriteInterval, killing(4))
}

func (l *lab) measurePauses(ctx context.Context, title string, partitions int, interval time.Duration, faults ...fault) ([]row, error) {
	c, err := l.startBusyCluster(ctx, partitions, interval)
	if err != nil {
		return nil, err
	}
	rows := []row{{name: title + ": no fault", unit: "s"}}
	for _, f := range faults {
		for _, victim := range []struct {
			name       string
			raftLeader bool
		}{{"a leader", false}, {"the raft leader", true}} {
			r := row{name: fmt.Sprintf("%s: %s of %s", title, f.name, victim.name), unit: "s", target: neverOver(f.limit)}
			for range min(l.rounds, slowRounds) {
				before, after, err := c.suffer(ctx, f, victim.raftLeader)
				if err != nil {
					return nil, fmt.Errorf("%s of %s: %w", f.name, victim.name, err)
				}
				rows[0].samples, r.samples = append(rows[0].samples, before), append(r.samples, after)
			}
			rows = append(rows, r)
		}
	}
	if err := c.settle(ctx); err != nil {
		return nil, err
	}
	if err := c.verify(ctx); err != nil {
		return nil, err
	}
	if failures := c.failed(); len(failures) > 0 {
		return rows, fmt.Errorf("%d writes failed, the first with: %w", len(failures), failures[0])
	}
	return rows, nil
}

// suffer returns the longest pause before a fault and after it. The node stays down until every partition has
// taken a write without it.
func (c *busyCluster) suffer(ctx context.Context, f fault, raftLeader bool) (before, after float64, err error) {
	if err := c.settle(ctx); err != nil {
		return 0, 0, err
	}
	time.Sleep(calm + rand.N(calm))
	if before, err = c.longestPause(ctx); err != nil {
		return 0, 0, err
	}
	victim, err := c.pick(ctx, raftLeader)
	if err != nil {
		return 0, 0, err
	}
	if err := f.strike(victim); err != nil {
		return 0, 0, err
	}
	// Twice, because a signal takes a moment, in which the node may still answer.
	for range 2 {
		pause, err := c.longestPause(ctx)
		if err != nil {
			return 0, 0, err
		}
		after = max(after, pause)
	}
	return before, after, f.repair(victim)
}
