// DescribeQuorum, versions 0 to 2.
//
// Departures from Kafka: offsets are raft indexes, and a member's is the last that it knows to be committed, or -1 if
// it does not answer. Observers are the members that are catching up in order to vote. There are no directory ids.

package api

import (
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

const raftListener = "RAFT"

func (s *Server) describeQuorum(c *call, req *kmsg.DescribeQuorumRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeQuorumResponse)
	if len(req.Topics) != 1 || req.Topics[0].Topic != metadataTopic || len(req.Topics[0].Partitions) != 1 || req.Topics[0].Partitions[0].Partition != 0 {
		for _, t := range req.Topics {
			topic := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.DescribeQuorumResponseTopicPartition{
					Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code,
					ErrorMessage: new("ask for partition 0 of " + metadataTopic + " alone"),
				})
			}
			resp.Topics = append(resp.Topics, topic)
		}
		return resp
	}
	ctx, cancel := adminContext(c, quorumTimeoutMillis)
	defer cancel()
	status, err := s.metadata.Quorum(ctx)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
		return resp
	}
	group := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: int32(status.Leader), LeaderEpoch: int32(status.Term), HighWatermark: status.Committed}
	now := time.Now().UnixMilli()
	for _, member := range status.Members {
		state := kmsg.NewDescribeQuorumResponseTopicPartitionReplicaState()
		state.ReplicaID, state.LogEndOffset = int32(member.Node), member.Committed
		if member.Committed >= 0 {
			state.LastFetchTimestamp = now
		}
		if member.Committed >= status.Committed {
			state.LastCaughtUpTimestamp = now
		}
		if member.Learner {
			group.Observers = append(group.Observers, state)
		} else {
			group.CurrentVoters = append(group.CurrentVoters, state)
		}
		host, portText, _ := net.SplitHostPort(member.Address)
		port, _ := strconv.ParseUint(portText, 10, 16)
		resp.Nodes = append(resp.Nodes, kmsg.DescribeQuorumResponseNode{
			NodeID: int32(member.Node), Listeners: []kmsg.DescribeQuorumResponseNodeListener{{Name: raftListener, Host: host, Port: uint16(port)}},
		})
	}
	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{group}}}
	return resp
}
