package api

// LeaveGroup 0-5. Unlike in Kafka, giving back a member id that never joined does not rebalance the group.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group"
	"varve/wire/kafka"
)

func (s *Server) leaveGroup(c *call, req *kmsg.LeaveGroupRequest) kmsg.Response {
	var leaving []group.Identity
	if req.Version < 3 {
		leaving = append(leaving, group.Identity{MemberID: req.MemberID})
	}
	for _, member := range req.Members {
		leaving = append(leaving, group.Identity{MemberID: member.MemberID, InstanceID: member.InstanceID})
	}
	outcomes, err := s.groups.Leave(c.ctx, req.Group, leaving)
	if err == nil && req.Version < 3 {
		err = outcomes[0]
	}
	resp := kmsg.NewPtrLeaveGroupResponse()
	resp.ErrorCode = kafka.Code(err)
	for i, outcome := range outcomes {
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{
			MemberID: leaving[i].MemberID, InstanceID: leaving[i].InstanceID, ErrorCode: kafka.Code(outcome),
		})
	}
	return resp
}
