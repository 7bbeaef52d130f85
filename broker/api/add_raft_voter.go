// AddRaftVoter, versions 0 and 1.
//
// Departures from Kafka: the node must already be running in the cluster, and knows its own address, so the request's
// listeners and directory id are not used. The reply always waits until the node votes.

package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) addRaftVoter(c *call, req *kmsg.AddRaftVoterRequest) kmsg.Response {
	ctx, cancel := adminContext(c, req.TimeoutMillis)
	defer cancel()
	err := s.checkVoter(req.ClusterID, req.VoterID)
	if err == nil {
		err = s.metadata.AddVoter(ctx, kafka.NodeID(req.VoterID))
	}
	resp := req.ResponseKind().(*kmsg.AddRaftVoterResponse)
	resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
	return resp
}

func (s *Server) checkVoter(claimed *string, voter int32) error {
	if id := s.metadata.Image().Cluster().ID; claimed != nil && *claimed != id {
		return kafka.Errorf(kerr.InconsistentClusterID, "this is cluster %s, not %.80q", id, *claimed)
	}
	if voter < 0 {
		return kafka.Errorf(kerr.InvalidRequest, "%d is not a node id", voter)
	}
	return nil
}
