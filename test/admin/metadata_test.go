package admin_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestMetadataAtEveryVersion(t *testing.T) {
	p := start(t, nil)
	id := p.mustCreate(topic("listed", 2, 1))
	for version := range int16(14) {
		reply := do[*kmsg.MetadataResponse](p, version, &kmsg.MetadataRequest{Topics: named("listed", "listed")})
		require.Len(t, reply.Brokers, 1)
		require.Len(t, reply.Topics, 1)
		require.Len(t, reply.Topics[0].Partitions, 2)
		partition := reply.Topics[0].Partitions[0]
		require.EqualValues(t, 1, partition.Leader)
		require.Equal(t, [][]int32{{1}, {1}}, [][]int32{partition.Replicas, partition.ISR})
		require.Equal(t, version >= 1, reply.ControllerID == 1)
		require.Equal(t, version >= 2, reply.ClusterID != nil)
		require.Equal(t, version >= 10, reply.Topics[0].TopicID == id)
		require.EqualValues(t, math.MinInt32, reply.Topics[0].AuthorizedOperations)

		require.NotEmpty(t, do[*kmsg.MetadataResponse](p, version, &kmsg.MetadataRequest{}).Topics, "null asks for all")
		require.Equal(t, version > 0, len(do[*kmsg.MetadataResponse](p, version, &kmsg.MetadataRequest{Topics: named()}).Topics) == 0)
	}
	reply := do[*kmsg.MetadataResponse](p, 10, &kmsg.MetadataRequest{Topics: named("listed"), IncludeClusterAuthorizedOperations: true, IncludeTopicAuthorizedOperations: true})
	require.EqualValues(t, 8096, reply.AuthorizedOperations)
	require.EqualValues(t, 3576, reply.Topics[0].AuthorizedOperations)
}

func TestMetadataByID(t *testing.T) {
	p := start(t, nil)
	id := p.mustCreate(topic("by-id", 1, 1))
	ask := func(version int16, topics ...kmsg.MetadataRequestTopic) []kmsg.MetadataResponseTopic {
		return do[*kmsg.MetadataResponse](p, version, &kmsg.MetadataRequest{Topics: topics}).Topics
	}
	require.Equal(t, "by-id", *ask(12, kmsg.MetadataRequestTopic{TopicID: id})[0].Topic)
	unknown := ask(12, kmsg.MetadataRequestTopic{TopicID: [16]byte{9}})[0]
	p.expect(kerr.UnknownTopicID, unknown.ErrorCode)
	require.Nil(t, unknown.Topic)
	require.Equal(t, [16]byte{9}, unknown.TopicID)
	p.expect(kerr.InvalidRequest, ask(11, kmsg.MetadataRequestTopic{TopicID: id})[0].ErrorCode)
}

func TestAutoCreation(t *testing.T) {
	p := start(t, nil)
	p.expect(kerr.UnknownTopicOrPartition, p.lookUp("unasked").ErrorCode)
	p.expect(kerr.InvalidTopicException, p.lookUp("a/b").ErrorCode)
	p.expect(kerr.InvalidTopicException, do[*kmsg.MetadataResponse](p, 1, &kmsg.MetadataRequest{Topics: named("")}).Topics[0].ErrorCode)
	for _, version := range []int16{0, 3, 4, 13} {
		name := fmt.Sprint("auto-", version)
		do[*kmsg.MetadataResponse](p, version, &kmsg.MetadataRequest{Topics: named(name), AllowAutoTopicCreation: true})
		fixture.Eventually(t, func(t require.TestingT) { require.Len(t, p.lookUp(name).Partitions, 1) })
	}
	do[*kmsg.MetadataResponse](p, 13, &kmsg.MetadataRequest{Topics: named("__consumer_offsets"), AllowAutoTopicCreation: true})
	fixture.Eventually(t, func(t require.TestingT) { require.Len(t, p.lookUp("__consumer_offsets").Partitions, 50) })
	require.True(t, p.lookUp("__consumer_offsets").IsInternal)
	require.Equal(t, "compact", p.setting(kmsg.ConfigResourceTypeTopic, "__consumer_offsets", "cleanup.policy"))
	require.Equal(t, "false", p.setting(kmsg.ConfigResourceTypeTopic, "__consumer_offsets", "remote.storage.enable"))
	p.expect(kerr.UnknownTopicOrPartition, p.lookUp("unasked").ErrorCode)
}

func TestCreationAndDeletionCanBeSwitchedOff(t *testing.T) {
	p := start(t, harness.Settings{"auto.create.topics.enable": "false", "delete.topic.enable": "false"})
	p.expect(kerr.UnknownTopicOrPartition, do[*kmsg.MetadataResponse](p, 1, &kmsg.MetadataRequest{Topics: named("kept")}).Topics[0].ErrorCode)
	p.mustCreate(topic("kept", 1, 1))
	for version, want := range map[int16]*kerr.Error{2: kerr.InvalidRequest, 3: kerr.TopicDeletionDisabled} {
		p.expect(want, do[*kmsg.DeleteTopicsResponse](p, version, &kmsg.DeleteTopicsRequest{TopicNames: []string{"kept"}}).Topics[0].ErrorCode)
	}
	p.expect(nil, p.lookUp("kept").ErrorCode)
}

func TestDescribeCluster(t *testing.T) {
	p := start(t, nil)
	metadata := do[*kmsg.MetadataResponse](p, 13, &kmsg.MetadataRequest{})
	for version := range int16(3) {
		reply := do[*kmsg.DescribeClusterResponse](p, version, &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true})
		p.expect(nil, reply.ErrorCode)
		require.Equal(t, *metadata.ClusterID, reply.ClusterID)
		require.EqualValues(t, 1, reply.ControllerID)
		require.Equal(t, metadata.Brokers[0].Port, reply.Brokers[0].Port)
		require.EqualValues(t, 8096, reply.ClusterAuthorizedOperations)
	}
	p.expect(kerr.MismatchedEndpointType, do[*kmsg.DescribeClusterResponse](p, 1, &kmsg.DescribeClusterRequest{EndpointType: 2}).ErrorCode)
	p.expect(kerr.UnsupportedEndpointType, do[*kmsg.DescribeClusterResponse](p, 1, &kmsg.DescribeClusterRequest{EndpointType: 7}).ErrorCode)
}
