// RemoveRaftVoter, version 0.
//
// Departures from Kafka: the directory id is not used, and a removal that would leave no quorum running is refused.

package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) removeRaftVoter(c *call, req *kmsg.RemoveRaftVoterRequest) kmsg.Response {
	ctx, cancel := adminContext(c, 0)
	defer cancel()
	err := s.checkVoter(req.ClusterID, req.VoterID)
	if err == nil {
		err = s.metadata.RemoveVoter(ctx, kafka.NodeID(req.VoterID))
	}
	resp := req.ResponseKind().(*kmsg.RemoveRaftVoterResponse)
	resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
	return resp
}
