package api

// Heartbeat 0-4, as in Kafka.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group"
	"varve/wire/kafka"
)

func (s *Server) heartbeat(_ *call, req *kmsg.HeartbeatRequest) kmsg.Response {
	resp := kmsg.NewPtrHeartbeatResponse()
	resp.ErrorCode = kafka.Code(s.groups.Heartbeat(req.Group, req.Generation, group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}))
	return resp
}
