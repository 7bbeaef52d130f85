package api

// InitProducerId 0-5, for idempotent producers. One with a transactional id is told that this node is not its
// coordinator.

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// producerIDs is what is left of the block that this node last reserved. The rest of it is dropped at a restart,
// so no id is ever given twice.
type producerIDs struct {
	mu        sync.Mutex
	next, end int64
}

func (s *Server) initProducerID(c *call, req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := kmsg.NewPtrInitProducerIDResponse()
	resp.ProducerID, resp.ProducerEpoch = -1, -1
	switch {
	case (req.ProducerID == -1) != (req.ProducerEpoch == -1), req.TransactionalID != nil && *req.TransactionalID == "":
		resp.ErrorCode = kerr.InvalidRequest.Code
	case req.TransactionalID != nil:
		resp.ErrorCode = kerr.NotCoordinator.Code
	default:
		id, err := s.nextProducerID(c.ctx)
		if err != nil {
			resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code // a timeout would be fatal to old clients
			break
		}
		resp.ProducerID, resp.ProducerEpoch = id, 0
	}
	return resp
}

func (s *Server) nextProducerID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, producerIDTimeout)
	defer cancel()
	ids := &s.producerIDs
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.next == ids.end {
		first, err := s.metadata.ReserveProducerIDs(ctx, producerIDBlock)
		if err != nil {
			return 0, err
		}
		ids.next, ids.end = first, first+producerIDBlock
	}
	ids.next++
	return ids.next - 1, nil
}
