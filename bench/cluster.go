package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/harness"
)

const (
	clusterNodes = 3
	clusterTopic = "bench"
)

// busyTopic has a replica on each of three brokers, and a producer.
type busyTopic struct {
	brokers []string
	*producer
}

// busyCluster is three voters with default settings, and a busy topic.
type busyCluster struct {
	*harness.Cluster
	*busyTopic
}

// newCluster prepares voters inside a new folder, which it returns too.
func (l *lab) newCluster(voters int, options harness.Options) (*harness.Cluster, string, error) {
	dir, err := l.newFolder()
	if err != nil {
		return nil, "", err
	}
	cluster, err := harness.NewCluster(l.binary, dir, voters, options)
	if err == nil {
		l.later(cluster.Close)
	}
	return cluster, dir, err
}

func (l *lab) startCluster(voters int, options harness.Options) (*harness.Cluster, error) {
	cluster, _, err := l.newCluster(voters, options)
	if err != nil {
		return nil, err
	}
	return cluster, cluster.Start()
}

func (l *lab) startBusyCluster(ctx context.Context, partitions int, interval time.Duration) (*busyCluster, error) {
	cluster, err := l.startCluster(clusterNodes, harness.Options{})
	if err != nil {
		return nil, err
	}
	t, err := l.startBusyTopic(ctx, cluster.Brokers(), partitions, interval, deliveryTimeout)
	return &busyCluster{cluster, t}, err
}

func (l *lab) startBusyTopic(ctx context.Context, brokers []string, partitions int, interval, delivery time.Duration) (*busyTopic, error) {
	if err := createClusterTopic(ctx, brokers, partitions); err != nil {
		return nil, err
	}
	p, err := l.startProducer(ctx, brokers, clusterTopic, partitions, interval, delivery)
	return &busyTopic{brokers, p}, err
}

// createClusterTopic gives each partition a replica on every broker.
func createClusterTopic(ctx context.Context, brokers []string, partitions int) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		return err
	}
	defer admin.Close()
	if _, err := admin.CreateTopic(ctx, int32(partitions), int16(len(brokers)), nil, clusterTopic); err != nil {
		return fmt.Errorf("creating a topic: %w", err)
	}
	return nil
}

// settle returns once every replica is in sync and every node leads its share, and forgets the pauses so far.
func (c *busyTopic) settle(ctx context.Context) error {
	leaders := map[int32]bool{}
	for _, broker := range c.brokers {
		if err := awaitPreferred(ctx, quietWindow, broker, clusterTopic, func(p kmsg.MetadataResponseTopicPartition) bool {
			leaders[p.Replicas[0]] = true
			return len(p.ISR) == clusterNodes
		}); err != nil {
			return err
		}
	}
	if len(leaders) != clusterNodes {
		return fmt.Errorf("only %d of %d nodes lead a partition", len(leaders), clusterNodes)
	}
	_, err := c.longestPause(ctx)
	return err
}

// awaitPreferred waits until a broker shows every partition of a topic as ready, and has its first replica elected.
func awaitPreferred(ctx context.Context, interval time.Duration, broker, topic string, ready func(kmsg.MetadataResponseTopicPartition) bool) error {
	conn, err := harness.Dial(broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	return awaitEvery(ctx, interval, "the preferred leaders", func() (bool, error) {
		response, err := conn.Do(&kmsg.MetadataRequest{Version: 9, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
		if err != nil {
			return false, err
		}
		partitions := response.(*kmsg.MetadataResponse).Topics[0].Partitions
		elect := kmsg.ElectLeadersRequestTopic{Topic: topic}
		for _, p := range partitions {
			if !ready(p) {
				return false, nil
			}
			if p.Leader != p.Replicas[0] {
				elect.Partitions = append(elect.Partitions, p.Partition)
			}
		}
		if len(elect.Partitions) == 0 {
			return len(partitions) > 0, nil
		}
		response, err = conn.Do(&kmsg.ElectLeadersRequest{
			Version: 2, Topics: []kmsg.ElectLeadersRequestTopic{elect}, TimeoutMillis: int32(harness.Patience.Milliseconds()),
		})
		if err != nil {
			return false, err
		}
		return false, kerr.ErrorForCode(response.(*kmsg.ElectLeadersResponse).ErrorCode)
	})
}

// pick returns the raft leader, or the node after it.
func (c *busyCluster) pick(ctx context.Context, raftLeader bool) (*harness.Node, error) {
	var leaders []int
	err := await(ctx, "one raft leader", func() (bool, error) {
		leaders = nil
		for i, node := range c.Nodes {
			leads, err := node.Metric("varve_metadata_controller")
			if err != nil {
				return false, err
			}
			if leads == 1 {
				leaders = append(leaders, i)
			}
		}
		return len(leaders) == 1, nil
	})
	switch {
	case err != nil:
		return nil, err
	case raftLeader:
		return c.Nodes[leaders[0]], nil
	}
	return c.Nodes[(leaders[0]+1)%len(c.Nodes)], nil
}

// verify stops the producer, and is an error unless the topic holds what was acknowledged.
func (c *busyTopic) verify(ctx context.Context) error {
	ledgers, err := c.finish(ctx)
	if err != nil {
		return err
	}
	return readBack(ctx, c.brokers, clusterTopic, ledgers)
}
