package groups

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

// beat sends a full ConsumerGroupHeartbeat that owns nothing, and takes the id and epoch that it is given.
func (p *peer) beat(version int16, epoch int32) *kmsg.ConsumerGroupHeartbeatResponse {
	resp := fixture.Do[*kmsg.ConsumerGroupHeartbeatResponse](p.t, p.conn, version, &kmsg.ConsumerGroupHeartbeatRequest{
		Group: p.group, MemberID: p.id, MemberEpoch: epoch, InstanceID: p.instance, RackID: new("r1"), RebalanceTimeoutMillis: 300_000,
		SubscribedTopicNames: []string{p.topic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
	if resp.ErrorCode == 0 {
		p.id, p.generation = *resp.MemberID, resp.MemberEpoch
	}
	return resp
}

func (p *peer) describeConsumers(version int16) kmsg.ConsumerGroupDescribeResponseGroup {
	request := &kmsg.ConsumerGroupDescribeRequest{Groups: []string{p.group}}
	return fixture.Do[*kmsg.ConsumerGroupDescribeResponse](p.t, p.conn, version, request).Groups[0]
}

func TestConsumerGroupAtEachVersion(t *testing.T) {
	t.Parallel()
	v := openVenue(t)
	for version := range int16(2) {
		p := v.newGroup(t)
		requireCode(t, kerr.GroupIDNotFound, p.describeConsumers(version).ErrorCode)
		if version == 1 {
			requireCode(t, kerr.InvalidRequest, p.beat(version, 0).ErrorCode)
			p.id = "made by the member"
		}
		joined := p.beat(version, 0)
		require.NotEmpty(t, p.id)
		require.EqualValues(t, 50, joined.HeartbeatIntervalMillis)
		require.Equal(t, []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{{TopicID: v.topicID, Partitions: []int32{0, 1}}}, joined.Assignment.Topics)

		both := kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{TopicID: v.topicID, Topic: v.topic, Partitions: []int32{0, 1}}}}
		g := p.describeConsumers(version)
		require.Equal(t, []any{"Stable", p.generation, p.generation, "uniform"}, []any{g.State, g.Epoch, g.AssignmentEpoch, g.AssignorName})
		require.Len(t, g.Members, 1)
		m := g.Members[0]
		require.Equal(t, []any{p.id, "r1", []string{v.topic}, both, both}, []any{m.MemberID, *m.RackID, m.SubscribedTopics, m.Assignment, m.TargetAssignment})

		requireCode(t, kerr.FencedMemberEpoch, p.beat(version, p.generation+1).ErrorCode)
		requireCode(t, nil, p.beat(version, -1).ErrorCode)
		require.Equal(t, "Empty", p.describeConsumers(version).State)
	}
}

func TestOtherRequestsKnowAConsumerGroup(t *testing.T) {
	t.Parallel()
	v := openVenue(t)
	classic, p := v.newGroup(t).settle(), v.newGroup(t)
	p.beat(0, 0)
	requireCode(t, kerr.GroupIDNotFound, classic.describeConsumers(1).ErrorCode)
	requireCode(t, kerr.GroupIDNotFound, p.describe(6).ErrorCode)
	require.Equal(t, "Dead", p.describe(5).State)
	for groupType, want := range map[string]string{"Consumer": p.group, "classic": classic.group} {
		listed := fixture.Do[*kmsg.ListGroupsResponse](t, p.conn, 5, &kmsg.ListGroupsRequest{TypesFilter: []string{groupType}}).Groups
		require.Len(t, listed, 1)
		require.Equal(t, []string{want, "consumer", "Stable"}, []string{listed[0].Group, listed[0].ProtocolType, listed[0].GroupState})
	}

	require.Equal(t, map[int32]error{0: kerr.UnsupportedVersion}, p.commit(8, 5, "", 0))
	require.Equal(t, map[int32]error{0: nil}, p.commit(9, 5, "", 0))
	fetchAs := func(id string, epoch int32) int16 {
		request := &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: p.group, MemberID: &id, MemberEpoch: epoch}}}
		return fixture.Do[*kmsg.OffsetFetchResponse](t, p.conn, 9, request).Groups[0].ErrorCode
	}
	requireCode(t, nil, fetchAs(p.id, p.generation))
	requireCode(t, kerr.StaleMemberEpoch, fetchAs(p.id, p.generation-1))
	requireCode(t, kerr.UnknownMemberID, fetchAs("stranger", p.generation))
	p.generation++
	require.Equal(t, map[int32]error{0: kerr.StaleMemberEpoch}, p.commit(10, 6, "", 0))
}

func TestATransactionsOffsetsAreCheckedByMemberEpoch(t *testing.T) {
	t.Parallel()
	v := openVenue(t)
	p := v.newGroup(t)
	p.beat(0, 0)
	id, epoch, err := fixture.Client(t, v.node, kgo.TransactionalID("tx")).ProducerID(fixture.Context(t))
	require.NoError(t, err)
	commit := func(version int16, memberEpoch int32) int16 {
		return fixture.Do[*kmsg.TxnOffsetCommitResponse](t, p.conn, version, &kmsg.TxnOffsetCommitRequest{
			TransactionalID: "tx", ProducerID: id, ProducerEpoch: epoch, Group: p.group, MemberID: p.id, Generation: memberEpoch,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: v.topic, TopicID: v.topicID, Partitions: make([]kmsg.TxnOffsetCommitRequestTopicPartition, 1)}},
		}).Topics[0].Partitions[0].ErrorCode
	}
	requireCode(t, nil, commit(5, p.generation))
	requireCode(t, kerr.IllegalGeneration, commit(5, p.generation-1))
	requireCode(t, kerr.StaleMemberEpoch, commit(6, p.generation-1))
}

func TestAPatternFollowsNewTopics(t *testing.T) {
	t.Parallel()
	v := openVenue(t)
	consumer := fixture.Client(t, v.node, kgo.ConsumerGroup("g"), kgo.ServerSideBalancer(), kgo.DisableAutoCommit(),
		kgo.ConsumeRegex(), kgo.ConsumeTopics("^topic-.*"), kgo.MetadataMinAge(quick), kgo.MetadataMaxAge(quick), kgo.FetchMaxWait(quick))
	v.produce(t, "first")
	consume(t, consumer, 2, "first")
	v.topic = "topic-later"
	fixture.CreateTopic(t, v.node, v.topic, 2, nil)
	v.produce(t, "later")
	consume(t, consumer, 2, "later")
	require.NotEmpty(t, *v.peerOf(t, "g").describeConsumers(1).Members[0].SubscribedTopicRegex)
}
