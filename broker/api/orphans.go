package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/replica"
	"varve/wire/kafka"
)

// abortOrphan keeps a transaction that has lost its marker from sharing the outcome of its producer's next one, which
// the coordinator has let writer begin. Nobody knows how it ended, and records of it may have gone with the marker.
func (s *Server) abortOrphan(ctx context.Context, partition *replica.Partition, topic string, writer kafka.Producer) error {
	orphan, found := partition.Orphan(writer)
	if !found {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, markerTimeout)
	defer cancel()
	index := partition.ID().Index
	wait, err := s.abortTransaction(topic, index, kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: orphan.ID, ProducerEpoch: orphan.Epoch, CoordinatorEpoch: max(orphan.CoordinatorEpoch, 0)})
	if err == nil {
		err = wait(ctx)
	}
	s.logger.Warn("aborting a transaction whose marker was lost, since its producer has begun another",
		"topic", topic, "partition", index, "producer", orphan.ID, "first_offset", orphan.OpenAt, "error", err)
	return err
}
