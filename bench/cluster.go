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

// busyCluster is three voters with default settings, and a producer to a topic that has a replica on each.
type busyCluster struct {
	*harness.Cluster
	*producer
}

func (l *lab) startCluster(voters int, options harness.Options) (*harness.Cluster, error) {
	dir, err := l.newFolder()
	if err != nil {
		return nil, err
	}
	cluster, err := harness.NewCluster(l.binary, dir, voters, options)
	if err != nil {
		return nil, err
	}
	l.later(cluster.Close)
	return cluster, cluster.Start()
}

func (l *lab) startBusyCluster(ctx context.Context, partitions int, interval time.Duration) (*busyCluster, error) {
	cluster, err := l.startCluster(clusterNodes, harness.Options{})
	if err != nil {
		return nil, err
	}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(cluster.Brokers()...))
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	if _, err := admin.CreateTopic(ctx, int32(partitions), clusterNodes, nil, clusterTopic); err != nil {
		return nil, fmt.Errorf("creating a topic: %w", err)
	}
	c := &busyCluster{Cluster: cluster}
	c.producer, err = l.startProducer(ctx, cluster.Brokers(), clusterTopic, partitions, interval)
	return c, err
}

// settle returns once every replica is in sync and every node leads its share, and forgets the pauses so far.
func (c *busyCluster) settle(ctx context.Context) error {
	leaders := map[int32]bool{}
	for _, node := range c.Nodes {
		if err := awaitPreferred(ctx, quietWindow, node.Broker(), clusterTopic, func(p kmsg.MetadataResponseTopicPartition) bool {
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
func (c *busyCluster) verify(ctx context.Context) error {
	ledgers, err := c.finish(ctx)
	if err != nil {
		return err
	}
	return readBack(ctx, c.Brokers(), clusterTopic, ledgers)
}
