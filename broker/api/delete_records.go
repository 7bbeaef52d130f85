package api

// DeleteRecords 0-2. The new start is recorded in the metadata store, so the reply need not wait for followers.

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) deleteRecords(c *call, req *kmsg.DeleteRecordsRequest) kmsg.Response {
	ctx, cancel := context.WithTimeout(c.ctx, max(time.Duration(req.TimeoutMillis)*time.Millisecond, time.Second))
	defer cancel()
	var leadership leadershipCheck
	resp := kmsg.NewPtrDeleteRecordsResponse()
	for _, topic := range req.Topics {
		reply := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		denial := s.authorize(c, toDeleteTopic, topic.Topic)
		for _, p := range topic.Partitions {
			start, err := kafka.NoOffset, denial
			if err == nil {
				start, err = s.deleteBefore(ctx, topic.Topic, p.Partition, kafka.Offset(p.Offset))
			}
			if errors.Is(err, kerr.OffsetOutOfRange) && p.Offset >= 0 {
				if err = s.checkLeadership(ctx, &leadership); err == nil {
					start, err = s.deleteBefore(ctx, topic.Topic, p.Partition, kafka.Offset(p.Offset))
				}
			}
			reply.Partitions = append(reply.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: kafka.Code(err), LowWatermark: int64(start)})
		}
		resp.Topics = append(resp.Topics, reply)
	}
	return resp
}

func (s *Server) deleteBefore(ctx context.Context, topic string, index int32, offset kafka.Offset) (kafka.Offset, error) {
	partition, err := s.localReplica(topic, index)
	if err != nil {
		return kafka.NoOffset, err
	}
	if kafka.IsInternal(topic) {
		return kafka.NoOffset, kerr.InvalidTopicException
	}
	start, err := partition.DeleteRecords(ctx, offset)
	switch {
	case errors.Is(err, kerr.FencedLeaderEpoch):
		err = kerr.NotLeaderForPartition
	case err != nil && ctx.Err() != nil:
		err = kerr.RequestTimedOut
	}
	return start, err
}
