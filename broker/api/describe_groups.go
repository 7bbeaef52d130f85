package api

// DescribeGroups 0-6. Unlike in Kafka, a group that is named twice is answered once.

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth/acl"
	"varve/wire/kafka"
)

func (s *Server) describeGroups(c *call, req *kmsg.DescribeGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	for _, id := range firstOfEach(req.Groups, itself) {
		var described kmsg.DescribeGroupsResponseGroup
		err := s.authorize(c, toDescribeGroup, id)
		if err == nil {
			described, err = s.groups.Describe(id)
		}
		if err != nil {
			described = kmsg.NewDescribeGroupsResponseGroup()
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			described.State = "Dead"
			if req.Version < 6 {
				err = nil
			}
		}
		described.Group, described.ErrorCode, described.ErrorMessage = id, kafka.Code(err), kafka.Message(err)
		described.AuthorizedOperations = c.operationsIf(err == nil && req.IncludeAuthorizedOperations, acl.Group(id))
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}
