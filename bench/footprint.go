package main

import "context"

// measureFootprint reads a node's resident memory at the end of each round of traffic on 48 partitions. Kafka has the
// heap of its start script, a sixth of what its manual advises, and touches only what it uses.
func measureFootprint(ctx context.Context, l *lab) ([]row, error) {
	kafka, err := l.startKafkaOn(ctx, kafkaJVM(scriptHeapMiB), 1, nil)
	if err != nil {
		return nil, err
	}
	varve, err := l.startVarve(1, nil)
	if err != nil {
		return nil, err
	}
	load := replicatedShape().load(l.load.bytes() / 2)
	loading := func(c *contender) func(context.Context) (int64, error) {
		return func(ctx context.Context) (int64, error) {
			t, err := c.createTopic(ctx, load, nil)
			if err != nil {
				return 0, err
			}
			if err := flatOut(ctx, t); err != nil {
				return 0, err
			}
			resident, err := residentBytes(c.pids()[0])
			if err != nil {
				return 0, err
			}
			return resident, c.drop(ctx, t)
		}
	}
	resident, err := alternate(ctx, l.warmUps(), l.rounds, loading(varve), loading(kafka))
	if err != nil {
		return nil, err
	}
	return versus("resident memory under load", "MiB", resident, func(bytes int64) float64 { return float64(bytes) / mib }, atMost(0.25)), nil
}
