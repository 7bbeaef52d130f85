package api

// ConsumerGroupHeartbeat 0-1; from 1 the member makes its own id and may subscribe by regular expression. Unlike in
// Kafka, an expression is matched before the reply, a static member may repeat its join, and one that returns to a
// full group gets its place back.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group"
)

func (s *Server) consumerGroupHeartbeat(c *call, req *kmsg.ConsumerGroupHeartbeatRequest) kmsg.Response {
	return s.groups.ConsumerHeartbeat(c.ctx, group.Client{ID: c.clientID, Host: "/" + c.host}, req)
}
