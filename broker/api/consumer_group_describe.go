package api

// ConsumerGroupDescribe 0-1. Unlike in Kafka, a group that is named twice is answered once.

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth/acl"
	"varve/wire/kafka"
)

func (s *Server) consumerGroupDescribe(c *call, req *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	for _, id := range firstOfEach(req.Groups, itself) {
		described, err := s.describeConsumerGroup(c, id)
		if err != nil {
			described = kmsg.NewConsumerGroupDescribeResponseGroup()
		} else {
			described.AuthorizedOperations = c.operationsIf(req.IncludeAuthorizedOperations, acl.Group(id))
		}
		described.Group, described.ErrorCode, described.ErrorMessage = id, kafka.Code(err), kafka.Message(err)
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

// describeConsumerGroup refuses a group whose members have, or are to have, a topic that the client may not describe.
func (s *Server) describeConsumerGroup(c *call, id string) (described kmsg.ConsumerGroupDescribeResponseGroup, err error) {
	if err := s.authorize(c, toDescribeGroup, id); err != nil {
		return described, err
	}
	described, err = s.groups.DescribeConsumerGroup(id)
	for _, member := range described.Members {
		for _, topic := range slices.Concat(member.Assignment.TopicPartitions, member.TargetAssignment.TopicPartitions) {
			if s.authorize(c, toDescribeTopic, topic.Topic) != nil {
				return described, kafka.Errorf(kerr.TopicAuthorizationFailed, "the group reads a topic that the ACLs do not allow this client to describe")
			}
		}
	}
	return described, err
}
