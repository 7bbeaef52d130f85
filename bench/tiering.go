package main

import "context"

// measureTieringCPU is [measureCPU] with every byte also uploaded to S3, which the floor does not do.
func measureTieringCPU(ctx context.Context, l *lab) ([]row, error) {
	node, _, err := l.startTieredNode()
	if err != nil {
		return nil, err
	}
	floor, varve, err := l.againstFloor(ctx, min(l.rounds, slowRounds), contender{node.PID(), func(ctx context.Context) (round, error) {
		topic, err := createTopic(ctx, node.Broker(), l.load, nil)
		return tieredRound{nodeRound{topic, node}}, err
	}})
	if err != nil {
		return nil, err
	}
	return []row{
		{name: "tiering on: CPU in and upload, Varve", unit: "s/GiB", samples: varve.in.cpu},
		{name: "tiering on: CPU in, upload and out, over the floor", unit: "x", samples: varve.total().over(floor.total())},
	}, nil
}

type tieredRound struct{ nodeRound }

func (r tieredRound) produce(ctx context.Context) error {
	if err := r.topic.produce(ctx); err != nil {
		return err
	}
	return r.archive(ctx)
}
