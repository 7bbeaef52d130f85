package api

// EndTxn 0-5; from 5 it gives the producer a new epoch. As in Kafka, the reply comes once the outcome is final, and
// the markers follow.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/txn"
	"varve/wire/kafka"
)

func (s *Server) endTxn(c *call, req *kmsg.EndTxnRequest) kmsg.Response {
	next, err := s.transactions.End(c.ctx, txn.End{
		ID: req.TransactionalID, Producer: kafka.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, Commit: req.Commit, Bump: req.Version >= 5,
	}, s.nextProducerID)
	resp := kmsg.NewPtrEndTxnResponse()
	resp.ProducerID, resp.ProducerEpoch, resp.ErrorCode = next.ID, next.Epoch, fencingCode(err, req.Version >= 2)
	return resp
}
