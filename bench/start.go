package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/harness"
	"varve/wire/batch"
)

// idleFor lets the work that follows a start finish before memory is read.
const idleFor = time.Second

// startPoll is how finely the time to a first write is measured.
const startPoll = 2 * time.Millisecond

// measureStart times a node with default settings, alone and beside Kafka.
func measureStart(ctx context.Context, l *lab) ([]row, error) {
	rows, err := l.measureReadiness(ctx)
	if err != nil {
		return nil, err
	}
	times, err := alternate(ctx, 0, l.rounds, l.timeVarvesStart, l.timeKafkasStart)
	if err != nil {
		return rows, err
	}
	return append(rows, versus("launch to the first write", "s", times, time.Duration.Seconds, atMost(0.1))...), nil
}

// timeVarvesStart starts from an empty folder, since Varve has no step for formatting one.
func (l *lab) timeVarvesStart(ctx context.Context) (time.Duration, error) {
	defer l.clear()
	node, err := l.newNode(harness.Options{})
	if err != nil {
		return 0, err
	}
	return timeFirstWrite(ctx, node.Start, node.Broker())
}

func (l *lab) timeKafkasStart(ctx context.Context) (time.Duration, error) {
	defer l.clear()
	dir, err := l.newFolder()
	if err != nil {
		return 0, err
	}
	kafka, err := harness.FormatKafka(ctx, dir, 1, harness.KafkaOptions{JVMFlags: kafkaJVM(scriptHeapMiB)})
	if err != nil {
		return 0, err
	}
	l.later(kafka.Close)
	return timeFirstWrite(ctx, kafka.Start, kafka.Brokers()[0])
}

// timeFirstWrite starts a broker, creates a topic, and repeats a write with acks=all until it is acknowledged.
func timeFirstWrite(ctx context.Context, start func() error, broker string) (time.Duration, error) {
	began := time.Now()
	if err := start(); err != nil {
		return 0, err
	}
	if err := createClusterTopic(ctx, []string{broker}, 1); err != nil {
		return 0, err
	}
	record := batch.Build(batch.Record{Timestamp: began.UnixMilli(), Value: fmt.Appendf(nil, ledgerValue, 0, 0)})
	request := &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: int32(harness.Patience.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{
		{Topic: clusterTopic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: record}}},
	}}
	if err := awaitEvery(ctx, startPoll, "the first write", func() (bool, error) {
		response, err := ask(broker, request)
		if err != nil {
			return false, err
		}
		if err = kerr.ErrorForCode(response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode); kerr.IsRetriable(err) {
			return false, nil
		}
		return true, err
	}); err != nil {
		return 0, err
	}
	took := time.Since(began)
	return took, readBack(ctx, []string{broker}, clusterTopic, []ledger{{0}})
}

// measureReadiness times a node from its launch to /readyz, and reads its memory when idle.
func (l *lab) measureReadiness(ctx context.Context) ([]row, error) {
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
