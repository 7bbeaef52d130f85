package api

// DescribeGroups 0-6. Unlike in Kafka, a group that is named twice is answered once.

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

// groupOperations is everything that can be done to a group. Nothing forbids any of it.
const groupOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
	1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

func (s *Server) describeGroups(_ *call, req *kmsg.DescribeGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	for _, id := range firstOfEach(req.Groups, itself) {
		described, err := s.groups.Describe(id)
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
		if err == nil && req.IncludeAuthorizedOperations {
			described.AuthorizedOperations = groupOperations
		}
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}
