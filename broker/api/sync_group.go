package api

// SyncGroup 0-5, as in Kafka.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *Server) syncGroup(c *call, req *kmsg.SyncGroupRequest) kmsg.Response {
	if req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil) {
		resp := kmsg.NewPtrSyncGroupResponse()
		resp.ErrorCode = kerr.InconsistentGroupProtocol.Code
		return resp
	}
	return s.groups.Sync(c.ctx, req)
}
