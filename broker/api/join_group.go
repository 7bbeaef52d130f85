package api

// JoinGroup 0-9. Unlike in Kafka, a returning static member is described with its new client id and host.

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *Server) joinGroup(c *call, req *kmsg.JoinGroupRequest) kmsg.Response {
	resp := s.groups.Join(c.ctx, c.groupClient(), req)
	if resp.Protocol == nil && req.Version < 7 {
		resp.Protocol = new("") // it cannot be null yet
	}
	return resp
}
