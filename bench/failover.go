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
	partitions := l.fewerIfQuick(manyPartitions)
	return l.measurePauses(ctx, fmt.Sprintf("pause, %d partitions", partitions), partitions, manyWriteInterval, killing(4))
}

func (l *lab) fewerIfQuick(partitions int) int {
	if l.quick {
		return partitions / 10
	}
	return partitions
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
	return rows, c.verifyNoneFailed(ctx)
}

func (c *busyTopic) verifyNoneFailed(ctx context.Context) error {
	if err := c.verify(ctx); err != nil {
		return err
	}
	if failures := c.failed(); len(failures) > 0 {
		return fmt.Errorf("%d writes failed, the first with: %w", len(failures), failures[0])
	}
	return nil
}

// suffer returns the longest pause before a fault and after it. The node stays down until every partition has
// taken a write without it.
func (c *busyCluster) suffer(ctx context.Context, f fault, raftLeader bool) (before, after float64, err error) {
	var victim *harness.Node
	before, after, err = c.pausesAround(ctx, func() (err error) {
		if victim, err = c.pick(ctx, raftLeader); err != nil {
			return err
		}
		return f.strike(victim)
	})
	if err != nil {
		return 0, 0, err
	}
	return before, after, f.repair(victim)
}

// pausesAround strikes a settled cluster, and returns the longest pause before that and after it.
func (c *busyTopic) pausesAround(ctx context.Context, strike func() error) (before, after float64, err error) {
	if err := c.settle(ctx); err != nil {
		return 0, 0, err
	}
	time.Sleep(calm + rand.N(calm))
	if before, err = c.longestPause(ctx); err != nil {
		return 0, 0, err
	}
	if err := strike(); err != nil {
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
	return before, after, nil
}

// measureKillBesideKafka kills each of three nodes in turn, in Varve and in Kafka, under the same producer.
func measureKillBesideKafka(ctx context.Context, l *lab) ([]row, error) {
	varve, kafka, err := l.startBoth(ctx, clusterNodes)
	if err != nil {
		return nil, err
	}
	var topics []*busyTopic
	var players []func(context.Context) (float64, error)
	for _, c := range []*contender{varve, kafka} {
		t, err := l.startBusyTopic(ctx, c.brokers(), clusterNodes, writeInterval, patientDelivery)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		topics, players = append(topics, t), append(players, killingInTurn(c, t))
	}
	pauses, err := alternate(ctx, 0, l.rounds, players...)
	for _, t := range topics {
		if err == nil {
			err = t.verifyNoneFailed(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	return versus("pause after kill -9", "s", pauses, func(pause float64) float64 { return pause }, atMost(0.25)), nil
}

// killingInTurn brings a victim back only at the start of the next round, so that a JVM's start disturbs nobody else's.
func killingInTurn(c *contender, t *busyTopic) func(context.Context) (float64, error) {
	round := 0
	return func(ctx context.Context) (pause float64, err error) {
		if err = c.start(); err == nil {
			_, pause, err = t.pausesAround(ctx, func() error {
				c.members[round%len(c.members)].Kill()
				return nil
			})
		}
		if round++; err != nil {
			return 0, fmt.Errorf("%s: %w", c.name, err)
		}
		return pause, nil
	}
}
