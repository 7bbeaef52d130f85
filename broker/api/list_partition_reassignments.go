// ListPartitionReassignments, version 0. No departures from Kafka.

package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) listPartitionReassignments(c *call, req *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	ctx, cancel := adminContext(c, req.TimeoutMillis)
	defer cancel()
	resp := req.ResponseKind().(*kmsg.ListPartitionReassignmentsResponse)
	// A stale image would call a move finished that has only just begun.
	if err := s.metadata.Sync(ctx); err != nil {
		resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
		return resp
	}
	asked := map[namedPartition]bool{}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			asked[namedPartition{t.Topic, index}] = true
		}
	}
	image := s.metadata.Image()
	for topic := range image.Topics() {
		listed := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Name}
		for p := range image.PartitionsOf(topic.ID) {
			if p.Reassigning() && (req.Topics == nil || asked[namedPartition{topic.Name, p.Index}]) {
				listed.Partitions = append(listed.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: p.Index, Replicas: convertNodes[int32](p.Replicas),
					AddingReplicas: convertNodes[int32](p.Adding), RemovingReplicas: convertNodes[int32](p.Removing),
				})
			}
		}
		if len(listed.Partitions) > 0 {
			resp.Topics = append(resp.Topics, listed)
		}
	}
	return resp
}
