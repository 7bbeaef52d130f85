package main

import "context"

// measureTieringCPU is [measureCPU] with every byte also uploaded to S3, which the floor does not do.
func measureTieringCPU(ctx context.Context, l *lab) ([]row, error) {
	node, _, err := l.startTieredNode()
	if err != nil {
		return nil, err
	}
	floor, err := l.startFloor()
	if err != nil {
		return nil, err
	}
	varve := &contender{name: varveName, members: []member{node}, dir: node.DataDir}
	tiered := party{varve.pids(), node.DataDir, func(ctx context.Context, load *load) (round, error) {
		topic, err := createTopic(ctx, node.Broker(), load, nil)
		return tieredRound{topicRound{topic, varve}}, err
	}}
	local := party{varve.pids(), node.DataDir, func(ctx context.Context, load *load) (round, error) {
		topic, err := createTopic(ctx, node.Broker(), load, map[string]*string{"remote.storage.enable": new("false")})
		return topicRound{topic, varve}, err
	}}
	passes, err := alternate(ctx, 1, l.rounds, tiered.playing(l.load), floor.playing(l.load), local.playing(l.load))
	if err != nil {
		return nil, err
	}
	return []row{
		{name: "tiering on: CPU in and upload, Varve", unit: perGiB, samples: each(passes[0], pass.cpuIn)},
		{name: "tiering off: CPU in, the same node", unit: perGiB, samples: each(passes[2], pass.cpuIn)},
		{name: "tiering on: CPU in and upload, over tiering off", unit: "x", samples: each(passes[0], pass.cpuIn).over(each(passes[2], pass.cpuIn))},
		{name: "tiering on: CPU in, upload and out, over the floor", unit: "x", samples: each(passes[0], pass.cpu).over(each(passes[1], pass.cpu))},
	}, nil
}

type tieredRound struct{ topicRound }

func (r tieredRound) produce(ctx context.Context) error {
	if err := r.topic.produce(ctx); err != nil {
		return err
	}
	return r.archive(ctx)
}
