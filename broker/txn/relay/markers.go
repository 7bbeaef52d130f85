package relay

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/pause"
	"varve/broker/txn"
	"varve/wire/kafka"
)

// Deliver is [txn.Config.Deliver]. It follows each partition's leader, however long it takes there to be one.
func (r *Relay) Deliver(ctx context.Context, markers txn.Markers) error {
	for wait := firstPause; ; wait = min(2*wait, maxPause) {
		var cause error
		if markers.Partitions, cause = r.deliverOnce(ctx, markers); len(markers.Partitions) == 0 {
			return nil
		}
		if !pause.For(ctx, wait) {
			return ctx.Err()
		}
		if first := markers.Partitions[0]; wait == maxPause {
			r.complaints.Do(func() {
				r.config.Logger.Warn("a transaction cannot end until its markers are written; trying again", "producer", markers.Producer.ID,
					"partitions", len(markers.Partitions), "topic", first.Topic, "partition", first.Index, "cause", cause)
			})
		}
	}
}

// deliverOnce returns the partitions that are still owed their marker, and why the first of them is.
func (r *Relay) deliverOnce(ctx context.Context, markers txn.Markers) (owed []txn.Partition, cause error) {
	image, byLeader := r.config.Image(), map[kafka.NodeID][]txn.Partition{}
	for _, p := range markers.Partitions {
		// A coordinator has seen every partition that it added, and its successor has a newer image. So one that
		// is missing was deleted.
		if topic := image.Topic(p.Topic); topic != nil && p.Index < topic.Partitions {
			leader := image.Partition(kafka.PartitionID{Topic: topic.ID, Index: p.Index}).Leader
			byLeader[leader] = append(byLeader[leader], p)
		}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for leader, partitions := range byLeader {
		calls.Go(func() {
			left, err := r.deliverTo(ctx, leader, markers, partitions)
			mu.Lock()
			defer mu.Unlock()
			if len(owed) == 0 {
				cause = err
			}
			owed = append(owed, left...)
		})
	}
	calls.Wait()
	return owed, cause
}

func (r *Relay) deliverTo(ctx context.Context, leader kafka.NodeID, markers txn.Markers, partitions []txn.Partition) (owed []txn.Partition, cause error) {
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: markers.Producer.ID, ProducerEpoch: markers.Producer.Epoch, Committed: markers.Commit, CoordinatorEpoch: markers.CoordinatorEpoch,
		Topics: txn.ByTopic(partitions, func(topic string, indexes []int32) kmsg.WriteTxnMarkersRequestMarkerTopic {
			return kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: topic, Partitions: indexes}
		}),
	}
	if markers.Bumped {
		marker.TransactionVersion = txn.BumpingVersion
	}
	response, err := r.call(ctx, leader, &kmsg.WriteTxnMarkersRequest{Version: WriteMarkersVersion, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}})
	if err != nil {
		return partitions, err
	}
	done := map[txn.Partition]bool{}
	for _, answer := range response.(*kmsg.WriteTxnMarkersResponse).Markers {
		for _, topic := range answer.Topics {
			for _, p := range topic.Partitions {
				// A partition that has seen a later epoch of the producer is past this transaction.
				if err := kerr.ErrorForCode(p.ErrorCode); err == nil || errors.Is(err, kerr.InvalidProducerEpoch) {
					done[txn.Partition{Topic: topic.Topic, Index: p.Partition}] = true
				} else if cause == nil {
					cause = err
				}
			}
		}
	}
	return slices.DeleteFunc(partitions, func(p txn.Partition) bool { return done[p] }), cause
}
