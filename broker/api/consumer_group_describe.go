package api

// ConsumerGroupDescribe 0-1. Unlike in Kafka, a group that is named twice is answered once.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) consumerGroupDescribe(_ *call, req *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	for _, id := range firstOfEach(req.Groups, itself) {
		described, err := s.groups.DescribeConsumerGroup(id)
		if err != nil {
			described = kmsg.NewConsumerGroupDescribeResponseGroup()
		} else if req.IncludeAuthorizedOperations {
			described.AuthorizedOperations = groupOperations
		}
		described.Group, described.ErrorCode, described.ErrorMessage = id, kafka.Code(err), kafka.Message(err)
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}
