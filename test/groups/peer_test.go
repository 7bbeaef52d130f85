package groups

import (
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

// quick is the interval of heartbeats and of clients' other waits.
const quick = 50 * time.Millisecond

func quickGroups(offsetsPartitions int) harness.Settings {
	interval := strconv.Itoa(int(quick.Milliseconds()))
	return harness.Settings{
		"offsets.topic.num.partitions": strconv.Itoa(offsetsPartitions), "group.consumer.assignment.interval.ms": interval,
		"group.consumer.heartbeat.interval.ms": interval, "group.consumer.min.heartbeat.interval.ms": interval,
	}
}

// venue is a node whose coordinator is ready, with a topic of two partitions.
type venue struct {
	node    *harness.Node
	topic   string
	topicID [16]byte
}

func openVenue(t *testing.T) venue {
	v := venue{topic: "topic-" + rand.Text()}
	v.node = fixture.Start(t, harness.Options{Settings: quickGroups(3)})
	v.topicID = fixture.CreateTopic(t, v.node, v.topic, 2, nil)
	for _, group := range []string{"a", "b", "c"} { // one in each partition of the offsets topic
		v.peerOf(t, group)
	}
	return v
}

// peer speaks for one member of a group over a connection of its own.
type peer struct {
	venue
	t          *testing.T
	conn       *harness.Conn
	group      string
	id         string
	instance   *string
	generation int32
}

// newGroup returns a peer of a group that does not exist yet.
func (v venue) newGroup(t *testing.T) *peer { return v.peerOf(t, "group-"+rand.Text()) }

// peerOf waits until the group's coordinator serves it.
func (v venue) peerOf(t *testing.T, group string) *peer {
	p := &peer{venue: v, t: t, conn: fixture.Dial(t, v.node), group: group, generation: -1}
	fixture.Eventually(t, func(t require.TestingT) {
		require.Zero(t, fixture.Do[*kmsg.FindCoordinatorResponse](t, p.conn, 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: group}).ErrorCode)
		require.Zero(t, fixture.Do[*kmsg.OffsetFetchResponse](t, p.conn, 7, &kmsg.OffsetFetchRequest{Group: group}).ErrorCode)
	})
	return p
}

func requireCode(t *testing.T, want error, code int16) {
	t.Helper()
	require.Equal(t, want, kerr.ErrorForCode(code))
}

func (p *peer) subscription() []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: []string{p.topic}}).AppendTo(nil)
}

func (p *peer) joinRequest() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Group: p.group, MemberID: p.id, InstanceID: p.instance, SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 300_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: p.subscription()}},
	}
}

func (p *peer) join(version int16) *kmsg.JoinGroupResponse {
	resp := fixture.Do[*kmsg.JoinGroupResponse](p.t, p.conn, version, p.joinRequest())
	p.id, p.generation = resp.MemberID, resp.Generation
	return resp
}

func (p *peer) sync(version int16) *kmsg.SyncGroupResponse {
	return fixture.Do[*kmsg.SyncGroupResponse](p.t, p.conn, version, &kmsg.SyncGroupRequest{
		Group: p.group, Generation: p.generation, MemberID: p.id, InstanceID: p.instance, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: p.id, MemberAssignment: []byte("share")}},
	})
}

// settle makes the peer the one member of a stable group.
func (p *peer) settle() *peer {
	requireCode(p.t, nil, p.join(3).ErrorCode)
	requireCode(p.t, nil, p.sync(3).ErrorCode)
	return p
}

func (p *peer) heartbeat(version int16) int16 {
	request := &kmsg.HeartbeatRequest{Group: p.group, Generation: p.generation, MemberID: p.id, InstanceID: p.instance}
	return fixture.Do[*kmsg.HeartbeatResponse](p.t, p.conn, version, request).ErrorCode
}

func (p *peer) leave(version int16) *kmsg.LeaveGroupResponse {
	return fixture.Do[*kmsg.LeaveGroupResponse](p.t, p.conn, version, &kmsg.LeaveGroupRequest{
		Group: p.group, MemberID: p.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: p.id, InstanceID: p.instance}},
	})
}

func (p *peer) describe(version int16) kmsg.DescribeGroupsResponseGroup {
	return fixture.Do[*kmsg.DescribeGroupsResponse](p.t, p.conn, version, &kmsg.DescribeGroupsRequest{Groups: []string{p.group}}).Groups[0]
}

// commit stores an offset, with leader epoch 3, in partitions of the peer's topic, and returns the outcome for each.
func (p *peer) commit(version int16, offset int64, metadata string, partitions ...int32) map[int32]error {
	topic := kmsg.OffsetCommitRequestTopic{Topic: p.topic, TopicID: p.topicID}
	for _, index := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: offset, LeaderEpoch: 3, Metadata: &metadata})
	}
	resp := fixture.Do[*kmsg.OffsetCommitResponse](p.t, p.conn, version, &kmsg.OffsetCommitRequest{
		Group: p.group, Generation: p.generation, MemberID: p.id, InstanceID: p.instance, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{topic},
	})
	require.Len(p.t, resp.Topics, 1)
	require.True(p.t, resp.Topics[0].Topic == p.topic || resp.Topics[0].TopicID == p.topicID)
	outcomes := map[int32]error{}
	for _, partition := range resp.Topics[0].Partitions {
		outcomes[partition.Partition] = kerr.ErrorForCode(partition.ErrorCode)
	}
	return outcomes
}

type position struct {
	offset   int64
	epoch    int32
	metadata string
	err      error
}

// fetch returns the positions in partitions of the peer's topic or, if none is named, all that the group has.
func (p *peer) fetch(version int16, partitions ...int32) map[int32]position {
	request := &kmsg.OffsetFetchRequest{Group: p.group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: p.group, MemberEpoch: -1}}}
	if partitions != nil {
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: p.topic, Partitions: partitions}}
		request.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: p.topic, TopicID: p.topicID, Partitions: partitions}}
	}
	resp := fixture.Do[*kmsg.OffsetFetchResponse](p.t, p.conn, version, request)
	requireCode(p.t, nil, resp.ErrorCode)
	found := map[int32]position{}
	for _, topic := range resp.Topics {
		require.Equal(p.t, p.topic, topic.Topic)
		for _, f := range topic.Partitions {
			found[f.Partition] = position{f.Offset, f.LeaderEpoch, *f.Metadata, kerr.ErrorForCode(f.ErrorCode)}
		}
	}
	for _, group := range resp.Groups {
		requireCode(p.t, nil, group.ErrorCode)
		for _, topic := range group.Topics {
			require.True(p.t, topic.Topic == p.topic || topic.TopicID == p.topicID)
			for _, f := range topic.Partitions {
				found[f.Partition] = position{f.Offset, f.LeaderEpoch, *f.Metadata, kerr.ErrorForCode(f.ErrorCode)}
			}
		}
	}
	return found
}
