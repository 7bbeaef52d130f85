package admin_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (p peer) elect(version int16, kind int8, topics ...kmsg.ElectLeadersRequestTopic) *kmsg.ElectLeadersResponse {
	return do[*kmsg.ElectLeadersResponse](p, version, &kmsg.ElectLeadersRequest{ElectionType: kind, Topics: topics, TimeoutMillis: timeoutMs})
}

func TestElectLeadersRefusals(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("led", 1, 1))
	for version := range int16(3) {
		for _, c := range []struct {
			topic     string
			partition int32
			want      *kerr.Error
		}{{"led", 0, kerr.ElectionNotNeeded}, {"led", 1, kerr.UnknownTopicOrPartition}, {"absent", 0, kerr.UnknownTopicOrPartition}} {
			reply := p.elect(version, int8(version/2), kmsg.ElectLeadersRequestTopic{Topic: c.topic, Partitions: []int32{c.partition}})
			p.expect(c.want, reply.Topics[0].Partitions[0].ErrorCode)
		}
		for _, topic := range p.elect(version, 0).Topics {
			require.Empty(t, topic.Partitions, "an election for all reports only those that needed one")
		}
	}
	p.expect(kerr.InvalidRequest, p.elect(2, 7, kmsg.ElectLeadersRequestTopic{Topic: "led", Partitions: []int32{0}}).ErrorCode)
}

func (p peer) reassign(version int16, resize bool, name string, partition int32, replicas []int32) int16 {
	return do[*kmsg.AlterPartitionAssignmentsResponse](p, version, &kmsg.AlterPartitionAssignmentsRequest{
		TimeoutMillis: timeoutMs, AllowReplicationFactorChange: resize,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: name,
			Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func TestReassignmentRefusals(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("stays", 1, 1))
	for version := range int16(2) {
		p.expect(nil, p.reassign(version, true, "stays", 0, []int32{1}))
		p.expect(kerr.NoReassignmentInProgress, p.reassign(version, true, "stays", 0, nil))
		p.expect(kerr.InvalidReplicaAssignment, p.reassign(version, true, "stays", 0, []int32{}))
		p.expect(kerr.InvalidReplicaAssignment, p.reassign(version, true, "stays", 0, []int32{2}))
		p.expect(kerr.InvalidReplicaAssignment, p.reassign(version, true, "stays", 0, []int32{1, 1}))
		p.expect(kerr.UnknownTopicOrPartition, p.reassign(version, true, "stays", 1, []int32{1}))
		p.expect(kerr.UnknownTopicOrPartition, p.reassign(version, true, "absent", 0, []int32{1}))
	}
	listed := do[*kmsg.ListPartitionReassignmentsResponse](p, 0, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMs,
		Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: "stays", Partitions: []int32{0, 1}}, {Topic: "absent", Partitions: []int32{0}}}})
	p.expect(nil, listed.ErrorCode)
	require.Empty(t, listed.Topics)
	p.expect(kerr.BrokerIDNotRegistered, do[*kmsg.UnregisterBrokerResponse](p, 0, &kmsg.UnregisterBrokerRequest{BrokerID: 9}).ErrorCode)
}

func TestDescribeTopicPartitionsPages(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("page-a", 3, 1))
	p.mustCreate(topic("page-b", 1, 1))
	p.mustCreate(topic("page-c", 1, 1))
	type cursor = kmsg.DescribeTopicPartitionsRequestCursor
	ask := func(from *cursor, names ...string) *kmsg.DescribeTopicPartitionsResponse {
		request := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2, Cursor: from}
		for _, name := range names {
			request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
		}
		return do[*kmsg.DescribeTopicPartitionsResponse](p, 0, request)
	}
	var pages [][]any
	for from := (*cursor)(nil); ; {
		reply := ask(from, "page-c", "page-a", "page-b")
		var page []any
		for _, topic := range reply.Topics {
			page = append(page, *topic.Topic)
			require.EqualValues(t, 3576, topic.AuthorizedOperations)
			for _, partition := range topic.Partitions {
				page = append(page, int(partition.Partition))
				require.Equal(t, []int32{}, partition.EligibleLeaderReplicas)
			}
		}
		if pages = append(pages, page); reply.NextCursor == nil {
			break
		}
		from = &cursor{Topic: reply.NextCursor.Topic, Partition: reply.NextCursor.Partition}
	}
	require.Equal(t, [][]any{{"page-a", 0, 1}, {"page-a", 2, "page-b", 0}, {"page-c", 0}}, pages)
	require.NotNil(t, ask(nil).NextCursor, "no names ask for all")
	p.expect(kerr.UnknownTopicOrPartition, ask(nil, "absent").Topics[0].ErrorCode)
	p.expect(kerr.InvalidTopicException, ask(nil, "a/b").Topics[0].ErrorCode)
	p.expect(kerr.InvalidRequest, ask(&cursor{Topic: "page-b"}, "page-a").Topics[0].ErrorCode)
	p.expect(kerr.InvalidRequest, ask(&cursor{Topic: "page-a", Partition: -1}, "page-a").Topics[0].ErrorCode)
}

func TestDescribeQuorum(t *testing.T) {
	p := start(t, nil)
	ask := func(version int16, name string) *kmsg.DescribeQuorumResponse {
		return do[*kmsg.DescribeQuorumResponse](p, version, &kmsg.DescribeQuorumRequest{
			Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: name, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}})
	}
	for version := range int16(3) {
		reply := ask(version, "__cluster_metadata")
		quorum := reply.Topics[0].Partitions[0]
		p.expect(nil, quorum.ErrorCode)
		require.EqualValues(t, 1, quorum.LeaderID)
		require.Positive(t, quorum.HighWatermark)
		require.Len(t, quorum.CurrentVoters, 1)
		require.Equal(t, version == 2, len(reply.Nodes) == 1)
	}
	p.expect(kerr.UnknownTopicOrPartition, ask(2, "other").Topics[0].Partitions[0].ErrorCode)
}

func TestDescribeLogDirs(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("sized", 2, 1))
	for version := int16(1); version <= 5; version++ {
		dirs := do[*kmsg.DescribeLogDirsResponse](p, version, &kmsg.DescribeLogDirsRequest{
			Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: "sized", Partitions: []int32{1, 2}}, {Topic: "absent", Partitions: []int32{0}}}}).Dirs
		require.Len(t, dirs, 1)
		require.Equal(t, []kmsg.DescribeLogDirsResponseDirTopic{{Topic: "sized", Partitions: []kmsg.DescribeLogDirsResponseDirTopicPartition{{Partition: 1}}}}, dirs[0].Topics)
		require.Equal(t, version >= 4, dirs[0].TotalBytes > 0 && dirs[0].UsableBytes > 0)
	}
}
