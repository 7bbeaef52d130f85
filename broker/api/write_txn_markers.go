package api

// WriteTxnMarkers 2, as a transaction's coordinator sends it to the peer listener.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/txn"
	"varve/wire/batch"
	"varve/wire/kafka"
)

func (s *Server) writeTxnMarkers(c *call, req *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	return answerMarkers(c, req, func(topic string, index int32, asked kmsg.WriteTxnMarkersRequestMarker) (func(context.Context) error, error) {
		return s.writeMarker(c.ctx, topic, index, asked)
	})
}

// markerWriter writes one marker to one partition. The function that it returns gives nil once that is acknowledged.
type markerWriter func(topic string, index int32, asked kmsg.WriteTxnMarkersRequestMarker) (func(context.Context) error, error)

func answerMarkers(c *call, req *kmsg.WriteTxnMarkersRequest, write markerWriter) kmsg.Response {
	ctx, cancel := context.WithTimeout(c.ctx, markerTimeout)
	defer cancel()
	var waits []func() // so that the partitions replicate their markers side by side
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, asked := range req.Markers {
		answer := kmsg.WriteTxnMarkersResponseMarker{ProducerID: asked.ProducerID}
		for _, topic := range asked.Topics {
			outcomes := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(topic.Partitions))
			answer.Topics = append(answer.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic, Partitions: outcomes})
			for i, index := range topic.Partitions {
				wait, err := write(topic.Topic, index, asked)
				if outcomes[i].Partition, outcomes[i].ErrorCode = index, kafka.Code(err); err == nil {
					waits = append(waits, func() { outcomes[i].ErrorCode = kafka.Code(wait(ctx)) })
				}
			}
		}
		resp.Markers = append(resp.Markers, answer)
	}
	for _, wait := range waits {
		wait()
	}
	return resp
}

func (s *Server) writeMarker(ctx context.Context, topic string, index int32, asked kmsg.WriteTxnMarkersRequestMarker) (func(context.Context) error, error) {
	partition, err := s.localReplica(topic, index)
	if err != nil {
		return nil, err
	}
	producer, bumped := kafka.Producer{ID: asked.ProducerID, Epoch: asked.ProducerEpoch}, asked.TransactionVersion >= txn.BumpingVersion
	marker := batch.Marker{Commit: asked.Committed, CoordinatorEpoch: asked.CoordinatorEpoch}
	writer := producer
	if bumped {
		writer.Epoch--
	}
	if err := s.abortOrphan(ctx, partition, topic, writer); err != nil {
		return nil, err
	}
	if topic == kafka.OffsetsTopic { // its coordinator must see every record in log order
		return func(ctx context.Context) error {
			return s.groups.WriteMarker(ctx, index, producer, marker, func() error { return partition.CheckMarker(producer, marker, bumped) })
		}, nil
	}
	ack, err := partition.WriteMarker(producer, marker, bumped)
	if err != nil {
		return nil, err
	}
	return ack.Wait, nil
}
