// UnregisterBroker, version 0.
//
// Departure from Kafka: a node that is running, or is a voter, is refused.

package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) unregisterBroker(c *call, req *kmsg.UnregisterBrokerRequest) kmsg.Response {
	ctx, cancel := adminContext(c, 0)
	defer cancel()
	resp := req.ResponseKind().(*kmsg.UnregisterBrokerResponse)
	err := s.metadata.UnregisterBroker(ctx, kafka.NodeID(req.BrokerID))
	resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
	return resp
}
