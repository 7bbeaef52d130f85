// AlterPartitionReassignments, versions 0 and 1.
//
// Departure from Kafka: a partition that is named twice is refused, since nobody can tell which target was meant.

package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/model"
	"varve/wire/kafka"
)

type reassignment struct {
	namedPartition
	target []int32 // nil cancels
	result *kmsg.AlterPartitionAssignmentsResponseTopicPartition
}

func (s *Server) alterPartitionReassignments(c *call, req *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	ctx, cancel := adminContext(c, req.TimeoutMillis)
	defer cancel()
	resp := req.ResponseKind().(*kmsg.AlterPartitionAssignmentsResponse)
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange || req.Version == 0
	var all []reassignment
	for _, t := range req.Topics {
		results := make([]kmsg.AlterPartitionAssignmentsResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			all = append(all, reassignment{namedPartition{t.Topic, p.Partition}, p.Replicas, &results[i]})
		}
		resp.Topics = append(resp.Topics, kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic, Partitions: results})
	}
	_, repeated := distinct(all, func(r reassignment) namedPartition { return r.namedPartition })

	failure := s.authorizeOnCluster(c, toAlterCluster)
	if resp.ErrorCode, resp.ErrorMessage = kafka.Code(failure), kafka.Message(failure); failure == nil {
		failure = s.metadata.Sync(ctx)
	}
	for batch := range slices.Chunk(all, reassignmentBatch) {
		refusals := make([]error, len(batch))
		if failure == nil {
			failure = s.metadata.Update(ctx, func(image *model.Image) (model.Txn, error) {
				txns := make([]model.Txn, len(batch))
				for i, r := range batch {
					if repeated[r.namedPartition] {
						refusals[i] = errRepeated("partition")
					} else {
						txns[i], refusals[i] = r.txn(image, resp.AllowReplicationFactorChange)
					}
				}
				return model.Merge(txns...), nil
			})
		}
		for i, r := range batch {
			err := cmp.Or(refusals[i], failure)
			r.result.Partition, r.result.ErrorCode, r.result.ErrorMessage = r.index, kafka.Code(err), kafka.Message(err)
		}
	}
	return resp
}

func (r reassignment) txn(image *model.Image, mayResize bool) (model.Txn, error) {
	p, err := find(image, r.topic, kafka.TopicID{}, false, r.index)
	switch {
	case err != nil:
		return model.Txn{}, err
	case r.target == nil:
		return model.Reassign(image, p.ID(), nil)
	}
	txn, err := model.Reassign(image, p.ID(), convertNodes[kafka.NodeID](r.target))
	if err == nil && !mayResize && len(r.target) != len(p.Target()) {
		return model.Txn{}, kafka.Errorf(kerr.InvalidReplicationFactor,
			"the request forbids changing the number of replicas, which would go from %d to %d", len(p.Target()), len(r.target))
	}
	return txn, err
}
