package api

// OffsetForLeaderEpoch 2-4. Epochs that only the archive remembers are looked up there.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) offsetForLeaderEpoch(c *call, req *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	ctx, cancel := context.WithTimeout(c.ctx, lookupTimeout)
	defer cancel()
	var leadership leadershipCheck
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range req.Topics {
		reply := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		var denial error
		if !c.mayOnCluster(toActAsCluster) {
			denial = s.authorize(c, toDescribeTopic, topic.Topic)
		}
		for _, p := range topic.Partitions {
			epoch, end, err := kafka.NoEpoch, kafka.NoOffset, denial
			if err == nil {
				epoch, end, err = s.endOfEpoch(ctx, topic.Topic, p)
			}
			if err == nil && epoch == kafka.NoEpoch && p.LeaderEpoch >= 0 {
				if err = s.checkLeadership(ctx, &leadership); err == nil {
					epoch, end, err = s.endOfEpoch(ctx, topic.Topic, p)
				}
			}
			reply.Partitions = append(reply.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, ErrorCode: kafka.Code(err), LeaderEpoch: int32(epoch), EndOffset: int64(end)})
		}
		resp.Topics = append(resp.Topics, reply)
	}
	return resp
}

func (s *Server) endOfEpoch(ctx context.Context, topic string, p kmsg.OffsetForLeaderEpochRequestTopicPartition) (kafka.LeaderEpoch, kafka.Offset, error) {
	partition, err := s.localReplica(topic, p.Partition)
	if err != nil {
		return kafka.NoEpoch, kafka.NoOffset, err
	}
	return partition.EndOfEpoch(ctx, kafka.LeaderEpoch(p.CurrentLeaderEpoch), kafka.LeaderEpoch(p.LeaderEpoch))
}
