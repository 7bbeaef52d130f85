package groups

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

func (v venue) consumer(t *testing.T, options ...kgo.Opt) *kgo.Client {
	return fixture.Client(t, v.node, append(options,
		kgo.ConsumerGroup(v.topic), kgo.ConsumeTopics(v.topic), kgo.DisableAutoCommit(),
		kgo.HeartbeatInterval(50*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))...)
}

// produce writes the value to both partitions.
func (v venue) produce(t *testing.T, value string) {
	producer := fixture.Client(t, v.node, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for index := range int32(2) {
		require.NoError(t, producer.ProduceSync(fixture.Context(t), &kgo.Record{Topic: v.topic, Partition: index, Value: []byte(value)}).FirstErr())
	}
}

// consume requires that the next records have the value, and commits them.
func consume(t *testing.T, consumer *kgo.Client, count int, value string) {
	records := fixture.Poll(t, consumer, count)
	for _, record := range records {
		require.Equal(t, value, string(record.Value))
	}
	require.NoError(t, consumer.CommitRecords(fixture.Context(t), records...))
}

// awaitShares waits until the group is stable, with one partition for each of two members.
func (v venue) awaitShares(t *testing.T) {
	p := v.peerOf(t, v.topic)
	fixture.Eventually(t, func(t require.TestingT) {
		g := p.describe(5)
		require.Equal(t, "Stable with 2", fmt.Sprint(g.State, " with ", len(g.Members)))
		for _, member := range g.Members {
			var share kmsg.ConsumerMemberAssignment
			require.NoError(t, share.ReadFrom(member.MemberAssignment))
			require.Len(t, share.Topics, 1)
			require.Len(t, share.Topics[0].Partitions, 1)
		}
	})
}

func TestConsumersShareAndHandOver(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			v := openVenue(t)
			first := v.consumer(t, kgo.Balancers(balancer))
			v.produce(t, "alone")
			consume(t, first, 2, "alone")

			second := v.consumer(t, kgo.Balancers(balancer))
			v.awaitShares(t)
			v.produce(t, "shared")
			consume(t, first, 1, "shared")
			consume(t, second, 1, "shared")

			first.Close()
			v.produce(t, "inherited")
			for _, record := range fixture.Poll(t, second, 2) {
				require.Equal(t, "inherited", string(record.Value))
			}
		})
	}
}

func TestStaticConsumerReturnsWithoutRebalance(t *testing.T) {
	v := openVenue(t)
	static := func(instance string) *kgo.Client {
		return v.consumer(t, kgo.InstanceID(instance), kgo.Balancers(kgo.RangeBalancer()))
	}
	stays, goes := static("stays"), static("goes")
	v.awaitShares(t)
	v.produce(t, "before")
	consume(t, stays, 1, "before")
	consume(t, goes, 1, "before")
	_, generation := stays.GroupMetadata()

	goes.Close()
	v.produce(t, "after")
	returned := static("goes")
	consume(t, returned, 1, "after")
	_, present := returned.GroupMetadata()
	require.Equal(t, generation, present)
}

func TestGroupAndOffsetsSurviveAKill(t *testing.T) {
	v := openVenue(t)
	p := v.newGroup(t).settle()
	require.Equal(t, map[int32]error{0: nil}, p.commit(10, 5, "note", 0))
	before := p.describe(6)

	v.node.Kill()
	require.NoError(t, v.node.Start())
	p.conn = v.peerOf(t, p.group).conn
	require.Equal(t, before, p.describe(6))
	requireCode(t, nil, p.heartbeat(4))
	require.Equal(t, map[int32]position{0: {5, 3, "note", nil}}, p.fetch(10))
}

func TestTopicMadeAgainHasNoOffsets(t *testing.T) {
	v := openVenue(t)
	p := v.newGroup(t)
	require.Equal(t, map[int32]error{0: nil}, p.commit(8, 5, "", 0))
	_, err := fixture.Admin(t, v.node).DeleteTopic(fixture.Context(t), v.topic)
	require.NoError(t, err)
	fixture.CreateTopic(t, v.node, v.topic, 2, nil)
	fixture.Eventually(t, func(t require.TestingT) { require.Empty(t, p.fetch(8)) })
	require.EqualValues(t, -1, p.fetch(8, 0)[0].offset)
}

func TestOtherCoordinatorsAreRefusedByName(t *testing.T) {
	p := openVenue(t).newGroup(t)
	for keyType, want := range map[int8]struct {
		code error
		says string
	}{2: {kerr.InvalidRequest, "share groups"}, 3: {kerr.InvalidRequest, "key type 3"}} {
		request := &kmsg.FindCoordinatorRequest{CoordinatorType: keyType, CoordinatorKeys: []string{"key"}}
		found := fixture.Do[*kmsg.FindCoordinatorResponse](t, p.conn, 6, request).Coordinators[0]
		requireCode(t, want.code, found.ErrorCode)
		require.Contains(t, *found.ErrorMessage, want.says)
		require.EqualValues(t, -1, found.NodeID)
	}
}
