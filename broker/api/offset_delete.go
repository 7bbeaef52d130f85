package api

// OffsetDelete 0, as in Kafka.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group"
	"varve/wire/kafka"
)

func (s *Server) offsetDelete(c *call, req *kmsg.OffsetDeleteRequest) kmsg.Response {
	var partitions []group.Partition
	var codes []*int16 // where the outcome of each partition goes
	image := s.metadata.Image()
	resp := kmsg.NewPtrOffsetDeleteResponse()
	for _, topic := range req.Topics {
		answers := make([]kmsg.OffsetDeleteResponseTopicPartition, len(topic.Partitions))
		resp.Topics = append(resp.Topics, kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic, Partitions: answers})
		named := s.findTopic(c, image, toReadTopic, topic.Topic, kafka.TopicID{}, false)
		for i, asked := range topic.Partitions {
			_, err := named.partition(asked.Partition)
			answers[i].Partition, answers[i].ErrorCode = asked.Partition, kafka.Code(err)
			if err == nil {
				partitions = append(partitions, group.Partition{Topic: topic.Topic, Index: asked.Partition})
				codes = append(codes, &answers[i].ErrorCode)
			}
		}
	}
	outcomes, err := s.groups.DeleteOffsets(c.ctx, req.Group, partitions)
	if err != nil {
		resp.ErrorCode, resp.Topics = kafka.Code(err), nil
	}
	for i, outcome := range outcomes {
		*codes[i] = kafka.Code(outcome)
	}
	return resp
}
