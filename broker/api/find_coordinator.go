package api

// FindCoordinator 0-6. The first one for a group creates the offsets topic. There is no coordinator for transactions
// or share groups: those keys get an error that says so and that Java's clients do not retry.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group"
	"varve/metadata/model"
	"varve/wire/kafka"
)

const (
	groupKeyType int8 = iota
	transactionKeyType
	shareKeyType
)

func (s *Server) findCoordinator(c *call, req *kmsg.FindCoordinatorRequest) kmsg.Response {
	keys := req.CoordinatorKeys
	if req.Version < 4 {
		keys = []string{req.CoordinatorKey}
	}
	refusal := s.prepareCoordinators(c.ctx, req.CoordinatorType)
	image := s.metadata.Image()
	resp := kmsg.NewPtrFindCoordinatorResponse()
	for _, key := range keys {
		found, err := kmsg.FindCoordinatorResponseCoordinator{}, refusal
		if err == nil {
			found, err = groupCoordinator(image, key, c.listener)
		}
		if err != nil {
			found.NodeID, found.Port = -1, -1
		}
		found.Key, found.ErrorCode, found.ErrorMessage = key, kafka.Code(err), kafka.Message(err)
		resp.Coordinators = append(resp.Coordinators, found)
	}
	if req.Version < 4 {
		only := resp.Coordinators[0]
		resp.NodeID, resp.Host, resp.Port, resp.ErrorCode, resp.ErrorMessage = only.NodeID, only.Host, only.Port, only.ErrorCode, only.ErrorMessage
	}
	return resp
}

func (s *Server) prepareCoordinators(ctx context.Context, keyType int8) error {
	switch keyType {
	case groupKeyType:
		if err := s.ensureOffsetsTopic(ctx); err != nil {
			return kafka.Errorf(kerr.CoordinatorNotAvailable, "creating %s: %w", kafka.OffsetsTopic, err)
		}
		return nil
	case transactionKeyType:
		return kafka.Errorf(kerr.UnsupportedVersion, "this broker does not support transactions")
	case shareKeyType:
		return kafka.Errorf(kerr.InvalidRequest, "this broker does not support share groups")
	default:
		return kafka.Errorf(kerr.InvalidRequest, "key type %d names no kind of coordinator", keyType)
	}
}

// groupCoordinator returns the leader of the group's partition of the offsets topic.
func groupCoordinator(image *model.Image, id, listener string) (found kmsg.FindCoordinatorResponseCoordinator, err error) {
	topic := image.Topic(kafka.OffsetsTopic)
	if topic == nil {
		return found, kafka.Errorf(kerr.CoordinatorNotAvailable, "%s does not exist yet", kafka.OffsetsTopic)
	}
	state := image.Partition(kafka.PartitionID{Topic: topic.ID, Index: group.PartitionFor(id, topic.Partitions)})
	leader := image.Broker(state.Leader)
	if leader == nil || image.Live(leader.ID) == nil {
		return found, kafka.Errorf(kerr.CoordinatorNotAvailable, "partition %d of %s has no leader", state.Index, kafka.OffsetsTopic)
	}
	address, ok := leader.Listener(listener)
	if !ok {
		return found, kafka.Errorf(kerr.CoordinatorNotAvailable, "node %d has no listener named %s", leader.ID, listener)
	}
	found.NodeID, found.Host, found.Port = int32(leader.ID), address.Host, address.Port
	return found, nil
}
