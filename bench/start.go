package main

import (
	"context"
	"time"

	"varve/test/harness"
)

// idleFor lets the work that follows a start finish before memory is read.
const idleFor = time.Second

// measureStart times a node with default settings from its launch to /readyz, and reads its memory when idle.
func measureStart(ctx context.Context, l *lab) ([]row, error) {
	var first, restart, crash, resident samples
	small := newLoad(16 * mib)
	for range l.rounds {
		node, err := l.newNode(harness.Options{})
		if err != nil {
			return nil, err
		}
		if err := timeStart(node, &first); err != nil {
			return nil, err
		}
		topic, err := createTopic(ctx, node.Broker(), small, nil)
		if err != nil {
			return nil, err
		}
		if err := topic.produce(ctx); err != nil {
			return nil, err
		}
		node.Kill()
		if err := timeStart(node, &crash); err != nil {
			return nil, err
		}
		if err := node.Stop(); err != nil {
			return nil, err
		}
		if err := timeStart(node, &restart); err != nil {
			return nil, err
		}
		// This gets one try, so a node that claims to be ready before it is fails the workload.
		if err := topic.consume(ctx); err != nil {
			return nil, err
		}
		time.Sleep(idleFor)
		bytes, err := residentBytes(node.PID())
		if err != nil {
			return nil, err
		}
		resident = append(resident, float64(bytes)/mib)
		l.clear()
	}
	return []row{
		{"ready, first start", "s", first, atMost(0.5)},
		{"ready, after a clean stop", "s", restart, atMost(0.5)},
		{"ready, after kill -9", "s", crash, atMost(0.5)},
		{"resident memory, idle", "MiB", resident, under(96)},
	}, nil
}

func timeStart(node *harness.Node, into *samples) error {
	began := time.Now()
	err := node.Start()
	*into = append(*into, time.Since(began).Seconds())
	return err
}
