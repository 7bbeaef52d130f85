package main

import (
	"context"
	"net/http"
)

// rollingPartitions gives each node several leaderships to hand over.
const rollingPartitions = 30

// measureRollingRestart restarts each of three nodes as soon as it says that it is safe to stop.
func measureRollingRestart(ctx context.Context, l *lab) ([]row, error) {
	c, err := l.startBusyCluster(ctx, rollingPartitions, writeInterval)
	if err != nil {
		return nil, err
	}
	var failed, pauses samples
	for counted := 0; len(failed) < min(l.rounds, slowRounds); {
		if err := c.settle(ctx); err != nil {
			return nil, err
		}
		for _, node := range c.Nodes {
			if err := await(ctx, "/safe-to-stop", func() (bool, error) {
				status, _, err := node.Get("/safe-to-stop")
				return status == http.StatusOK, err
			}); err != nil {
				return nil, err
			}
			if err := node.Restart(); err != nil {
				return nil, err
			}
		}
		pause, err := c.longestPause(ctx)
		if err != nil {
			return nil, err
		}
		total := len(c.failed())
		failed, pauses, counted = append(failed, float64(total-counted)), append(pauses, pause), total
	}
	if err := c.settle(ctx); err != nil {
		return nil, err
	}
	if err := c.verify(ctx); err != nil {
		return nil, err
	}
	return []row{
		{"rolling restart: failed", "writes", failed, neverOver(0)},
		{name: "rolling restart: pause", unit: "s", samples: pauses},
	}, nil
}
