// WriteTxnMarkers, versions 1 and 2, on a client listener: how an operator aborts a hanging transaction.
//
// Departures from Kafka: a commit is CLUSTER_AUTHORIZATION_FAILED. The transaction must be open in the partition, under
// exactly the marker's producer epoch.

package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) abortTransactions(c *call, req *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	var denial error
	if !c.mayOnCluster(toActAsCluster) {
		denial = s.authorizeOnCluster(c, toAlterCluster)
	}
	return answerMarkers(c, req, func(topic string, index int32, asked kmsg.WriteTxnMarkersRequestMarker) (func(context.Context) error, error) {
		if denial != nil {
			return nil, denial
		}
		wait, err := s.abortTransaction(topic, index, asked)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context) error {
			err := wait(ctx)
			s.logger.Warn("a client asked to abort a transaction", "topic", topic, "partition", index, "producer", asked.ProducerID, "host", c.host, "error", err)
			return err
		}, nil
	})
}

func (s *Server) abortTransaction(topic string, index int32, asked kmsg.WriteTxnMarkersRequestMarker) (func(context.Context) error, error) {
	if asked.Committed || s.settings.Replay {
		return nil, kerr.ClusterAuthorizationFailed
	}
	partition, err := s.localReplica(topic, index)
	if err != nil {
		return nil, err
	}
	producer := kafka.Producer{ID: asked.ProducerID, Epoch: asked.ProducerEpoch}
	if topic != kafka.OffsetsTopic {
		ack, err := partition.Abort(producer, asked.CoordinatorEpoch)
		return ack.Wait, err
	}
	marker, err := partition.AbortMarker(producer, asked.CoordinatorEpoch)
	return func(ctx context.Context) error { // its coordinator must see every record in log order
		return s.groups.WriteMarker(ctx, index, producer, marker, func() error {
			_, err := partition.AbortMarker(producer, marker.CoordinatorEpoch)
			return err
		})
	}, err
}
