package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/harness"
)

const (
	idlePartitions  = 10_000
	idleDescriptors = 4096
	// Two idleWindows span the minute after which a node checkpoints every log.
	idleWindow      = 30 * time.Second
	quickIdleWindow = time.Second
)

// packedNode is one node with a topic of many partitions, and what has been acknowledged in each.
type packedNode struct {
	*harness.Node
	ledgers []ledger
}

// measureIdle gives a node many more partitions than descriptors, and finds how soon it serves them all after a
// restart and what they cost it when nothing happens.
func measureIdle(ctx context.Context, l *lab) ([]row, error) {
	window := idleWindow
	if l.quick {
		window = quickIdleWindow
	}
	c, err := l.startPackedNode(ctx)
	if err != nil {
		return nil, err
	}
	var restart, crash, resident samples
	noteMemory := func() error {
		bytes, err := residentBytes(c.PID())
		resident = append(resident, float64(bytes)/mib)
		return err
	}
	for range l.rounds {
		if err := c.Stop(); err != nil {
			return nil, err
		}
		if err := c.timeReturn(ctx, &restart); err != nil {
			return nil, fmt.Errorf("after a clean stop: %w", err)
		}
		c.Kill()
		if err := c.timeReturn(ctx, &crash); err != nil {
			return nil, fmt.Errorf("after kill -9: %w", err)
		}
		if err := noteMemory(); err != nil {
			return nil, err
		}
	}
	alone, err := c.idleCPU(ctx, window)
	if err != nil {
		return nil, err
	}
	if err := c.parkConsumer(ctx, l); err != nil {
		return nil, err
	}
	watched, err := c.idleCPU(ctx, window)
	if err == nil {
		err = noteMemory()
	}
	title := fmt.Sprintf("%d partitions: ", len(c.ledgers))
	return []row{
		{title + "serving after a clean stop", "s", restart, neverOver(5)},
		{title + "serving after kill -9", "s", crash, neverOver(5)},
		{title + "idle CPU", "% of a core", alone, under(5)},
		{title + "idle CPU, with a consumer", "% of a core", watched, under(5)},
		{title + "resident memory", "MiB", resident, neverOver(512)},
	}, err
}

func (l *lab) startPackedNode(ctx context.Context) (*packedNode, error) {
	node, err := l.newNode(harness.Options{Wrapper: harness.LimitDescriptors(idleDescriptors)})
	if err == nil {
		err = node.Start()
	}
	if err != nil {
		return nil, err
	}
	partitions := l.fewerIfQuick(idlePartitions)
	if err := createClusterTopic(ctx, []string{node.Broker()}, partitions); err != nil {
		return nil, err
	}
	c := &packedNode{Node: node, ledgers: make([]ledger, partitions)}
	return c, c.writeToAll(ctx)
}

// writeToAll has a new client write a record with a key of 1 KiB to every partition, with acks=all.
func (c *packedNode) writeToAll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*harness.Patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Broker()), kgo.DefaultProduceTopic(clusterTopic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	records, key := make([]*kgo.Record, len(c.ledgers)), make([]byte, 1024)
	for partition, written := range c.ledgers {
		records[partition] = &kgo.Record{Partition: int32(partition), Key: key, Value: fmt.Appendf(nil, ledgerValue, partition, len(written))}
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("writing to every partition: %w", err)
	}
	for partition, record := range records {
		c.ledgers[partition] = append(c.ledgers[partition], record.Offset)
	}
	return nil
}

// timeReturn times the stopped node from its launch until every partition has taken a write and has been read in full.
func (c *packedNode) timeReturn(ctx context.Context, into *samples) error {
	began := time.Now()
	if err := c.Start(); err != nil {
		return err
	}
	if err := c.writeToAll(ctx); err != nil {
		return err
	}
	err := readBack(ctx, []string{c.Broker()}, clusterTopic, c.ledgers)
	*into = append(*into, time.Since(began).Seconds())
	return err
}

// parkConsumer returns once a consumer has read every record, and leaves it waiting for more.
func (c *packedNode) parkConsumer(ctx context.Context, l *lab) error {
	// The wait is the Java client's. franz-go's own is ten times as long, and would cost the node less.
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Broker()), kgo.ConsumeTopics(clusterTopic), kgo.FetchMaxWait(500*time.Millisecond))
	if err != nil {
		return err
	}
	l.later(client.Close)
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	for left := len(c.ledgers) * len(c.ledgers[0]); left > 0; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("with %d records left to read: %w", left, err)
		}
		left -= fetches.NumRecords()
	}
	return nil
}

// idleCPU returns the percentage of a core that the node uses over a window.
func (c *packedNode) idleCPU(ctx context.Context, window time.Duration) (samples, error) {
	before, err := settledCPU(ctx, c.PID())
	if err != nil {
		return nil, err
	}
	began := time.Now()
	select {
	case <-time.After(window):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	after, err := cpuTime(c.PID())
	return samples{100 * float64(after-before) / float64(time.Since(began))}, err
}
