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
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range req.Topics {
		reply := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			epoch, end := kafka.NoEpoch, kafka.NoOffset
			partition, err := s.localReplica(topic.Topic, p.Partition)
			if err == nil {
				epoch, end, err = partition.EndOfEpoch(ctx, kafka.LeaderEpoch(p.CurrentLeaderEpoch), kafka.LeaderEpoch(p.LeaderEpoch))
			}
			reply.Partitions = append(reply.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, ErrorCode: kafka.Code(err), LeaderEpoch: int32(epoch), EndOffset: int64(end)})
		}
		resp.Topics = append(resp.Topics, reply)
	}
	return resp
}
