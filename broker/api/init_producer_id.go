package api

// InitProducerId 0-5. Unlike in Kafka, one that has to abort a transaction first waits a moment for that, and a
// producer that has been fenced cannot abort the transaction of its successor.

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/pause"
	"varve/broker/txn"
	"varve/wire/kafka"
)

// producerIDs is what is left of the block that this node last reserved. The rest of it is dropped at a restart,
// so no id is ever given twice.
type producerIDs struct {
	mu        sync.Mutex
	next, end int64
}

func (s *Server) initProducerID(c *call, req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := kmsg.NewPtrInitProducerIDResponse()
	producer, err := txn.NoProducer(), s.authorizeProducer(c, req.TransactionalID)
	if err == nil {
		err = c.chargeProducerID(s.settings.At(s.metadata.Image()).Tenants.ProducerIDRate)
	}
	if err == nil {
		producer, err = s.initProducer(c.ctx, req)
	}
	resp.ProducerID, resp.ProducerEpoch, resp.ErrorCode = producer.ID, producer.Epoch, fencingCode(err, req.Version >= 4)
	return resp
}

// chargeProducerID waits for the request's turn, or returns an error that clients retry if that is too far off.
func (c *call) chargeProducerID(rate int) error {
	verdict, admitted := c.quota.ChargeProducerID(rate)
	if c.owe(verdict); !admitted {
		return kerr.CoordinatorLoadInProgress
	}
	if verdict.Hold > 0 {
		pause.For(c.ctx, verdict.Hold)
	}
	return nil
}

// authorizeProducer gives an id for idempotence to any client that may write to some topic.
func (s *Server) authorizeProducer(c *call, transactionalID *string) error {
	switch {
	case transactionalID != nil:
		return s.authorize(c, toWriteTxnID, *transactionalID)
	case c.rights.AllowsOnSome(kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic):
		return nil
	}
	return s.authorizeOnCluster(c, toWriteIdempotently)
}

func (s *Server) initProducer(ctx context.Context, req *kmsg.InitProducerIDRequest) (kafka.Producer, error) {
	switch {
	case (req.ProducerID == -1) != (req.ProducerEpoch == -1), req.TransactionalID != nil && *req.TransactionalID == "":
		return txn.NoProducer(), kerr.InvalidRequest
	case req.TransactionalID != nil && s.settings.Replay:
		return txn.NoProducer(), s.refuseTransactions()
	case req.TransactionalID != nil:
		return s.transactions.Init(ctx, txn.Init{
			ID: *req.TransactionalID, Timeout: time.Duration(req.TransactionTimeoutMillis) * time.Millisecond,
			Was: kafka.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
		}, s.nextProducerID)
	}
	id, err := s.nextProducerID(ctx)
	if err != nil {
		return txn.NoProducer(), err
	}
	return kafka.Producer{ID: id}, nil
}

func (s *Server) nextProducerID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(housekeeping(ctx), producerIDTimeout)
	defer cancel()
	ids := &s.producerIDs
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.next == ids.end {
		first, err := s.metadata.ReserveProducerIDs(ctx, producerIDBlock)
		if err != nil {
			return 0, kafka.Errorf(kerr.CoordinatorLoadInProgress, "%w", err) // a timeout would be fatal to old clients
		}
		ids.next, ids.end = first, first+producerIDBlock
	}
	ids.next++
	return ids.next - 1, nil
}
