package group

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group/consumer"
	"varve/broker/shard"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// Join answers a JoinGroup, which may wait for as long as the group's rebalance takes.
func (c *Coordinator) Join(ctx context.Context, client Client, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	j, err := parseJoin(c.config, client, req)
	if err != nil {
		return joinRefusal(req.MemberID, err)
	}
	resp, err := shard.Ask(ctx, c.shards, req.Group, func(m *machine, reply func(*kmsg.JoinGroupResponse)) { m.join(j, reply) })
	if err != nil {
		return joinRefusal(req.MemberID, err)
	}
	return resp
}

// Sync answers a SyncGroup, which waits until the leader's assignment is stored.
func (c *Coordinator) Sync(ctx context.Context, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	if req.Group == "" {
		return syncRefusal(kerr.InvalidGroupID)
	}
	resp, err := shard.Ask(ctx, c.shards, req.Group, func(m *machine, reply func(*kmsg.SyncGroupResponse)) { m.sync(req, reply) })
	switch {
	case errors.Is(err, kerr.CoordinatorLoadInProgress):
		// The rebalance was lost with the last coordinator, and old clients do not expect that code here.
		return syncRefusal(kerr.RebalanceInProgress)
	case err != nil:
		return syncRefusal(err)
	}
	return resp
}

// Heartbeat renews a member's session. It succeeds while the group is loading, so that a failover costs no rebalance.
func (c *Coordinator) Heartbeat(group string, generation int32, who Identity) error {
	if group == "" {
		return kerr.InvalidGroupID
	}
	err := c.shards.Run(group, func(m *machine) error { return m.heartbeat(group, generation, who) })
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		return nil
	}
	return err
}

// Leave removes members. It returns an outcome for each, or an error for all.
func (c *Coordinator) Leave(ctx context.Context, group string, leaving []Identity) ([]error, error) {
	if group == "" {
		return nil, kerr.InvalidGroupID
	}
	return shard.Ask(ctx, c.shards, group, func(m *machine, reply func([]error)) { m.leave(group, leaving, reply) })
}

// ConsumerHeartbeat answers a ConsumerGroupHeartbeat, which waits until what it tells the member is stored.
func (c *Coordinator) ConsumerHeartbeat(ctx context.Context, client Client, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	h, err := consumer.ParseHeartbeat(req, client.ID, client.Host, c.config.ConsumerRules(req.Group))
	if err == nil {
		h.Sight = client.Sight
		err = c.searchTopics(h)
	}
	var resp heartbeatReply
	if err == nil {
		resp, err = shard.Ask(ctx, c.shards, req.Group, func(m *machine, reply func(heartbeatReply)) { m.consumerHeartbeat(h, reply) })
	}
	if err != nil {
		return heartbeatRefusal(err)
	}
	return resp
}

// searchTopics matches the member's regular expression, if that is due, on the caller's time and not the shard's.
func (c *Coordinator) searchTopics(h *consumer.Heartbeat) error {
	var pattern string
	err := c.shards.Run(h.Group, func(m *machine) error {
		pattern = m.stalePattern(h)
		return nil
	})
	if pattern == "" {
		return err
	}
	return h.Search(pattern, c.config.Topics())
}

// DescribeConsumerGroup is [Coordinator.Describe] for a group of the consumer protocol.
func (c *Coordinator) DescribeConsumerGroup(group string) (described kmsg.ConsumerGroupDescribeResponseGroup, err error) {
	if group == "" {
		return described, kerr.InvalidGroupID
	}
	err = c.shards.Run(group, func(m *machine) (err error) {
		described, err = m.describeConsumerGroup(group)
		return err
	})
	return described, err
}

// CheckFetcher reports whether one that fetches offsets as a member of a consumer group has its epoch right.
func (c *Coordinator) CheckFetcher(group, memberID string, epoch int32) error {
	return c.shards.Run(group, func(m *machine) error { return m.checkFetcher(group, memberID, epoch) })
}

// Commit returns an outcome for each position, which is nil once the position is acknowledged. A position that
// failed with NOT_COORDINATOR or COORDINATOR_NOT_AVAILABLE may still have been stored.
func (c *Coordinator) Commit(ctx context.Context, commit Commit) []error {
	outcomes, err := shard.Ask(ctx, c.shards, commit.Group, func(m *machine, reply func([]error)) { m.commit(commit, reply) })
	if err != nil {
		return fill(make([]error, len(commit.Positions)), err)
	}
	var stored int64
	for _, err := range outcomes {
		if err == nil {
			stored++
		}
	}
	c.metrics.commits.Add(ctx, stored)
	return outcomes
}

// WriteMarker ends a transaction in a partition of the offsets topic, and returns nil once that is acknowledged.
// check can refuse the marker; nothing else is appended between its call and the marker.
func (c *Coordinator) WriteMarker(ctx context.Context, partition int32, producer kafka.Producer, marker batch.Marker, check func() error) error {
	refusal, err := shard.AskPartition(ctx, c.shards, partition, func(m *machine, reply func(error)) {
		if err := check(); err != nil {
			reply(err)
			return
		}
		m.Write("", []record{markerRecord{producer, marker}}, reply)
	})
	return cmp.Or(err, refusal)
}

// Fetch returns the group's position in each partition, or [NoPosition]. An unknown group has no positions.
func (c *Coordinator) Fetch(group string, partitions []Partition) (positions []Position, err error) {
	err = c.shards.Run(group, func(m *machine) error {
		positions = m.fetch(group, partitions)
		return nil
	})
	return positions, err
}

// FetchAll returns all of the group's positions, ordered by topic and index.
func (c *Coordinator) FetchAll(group string) (positions []PartitionPosition, err error) {
	err = c.shards.Run(group, func(m *machine) error {
		positions = m.fetchAll(group)
		return nil
	})
	return positions, err
}

// DeleteOffsets removes positions in topics that no member reads. It returns an outcome for each, or an error for all.
func (c *Coordinator) DeleteOffsets(ctx context.Context, group string, partitions []Partition) ([]error, error) {
	if group == "" {
		return nil, kerr.InvalidGroupID
	}
	result, err := shard.Ask(ctx, c.shards, group, func(m *machine, reply func(outcome[[]error])) { m.deleteOffsets(group, partitions, reply) })
	return result.value, cmp.Or(err, result.err)
}

// Delete removes a group that has no members, with its positions.
func (c *Coordinator) Delete(ctx context.Context, group string) error {
	refusal, err := shard.Ask(ctx, c.shards, group, func(m *machine, reply func(error)) { m.deleteGroup(group, reply) })
	return cmp.Or(err, refusal)
}

// Describe returns a classic group's state and members. The caller must not change the byte slices.
func (c *Coordinator) Describe(group string) (described kmsg.DescribeGroupsResponseGroup, err error) {
	err = c.shards.Run(group, func(m *machine) (err error) {
		described, err = m.describe(group)
		return err
	})
	return described, err
}

// List returns this node's groups, ordered by id. It fails while any of them are loading.
func (c *Coordinator) List() ([]kmsg.ListGroupsResponseGroup, error) {
	var listed []kmsg.ListGroupsResponseGroup
	if err := c.shards.Each(func(m *machine) { listed = append(listed, m.list()...) }); err != nil {
		return nil, err
	}
	slices.SortFunc(listed, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return listed, nil
}
