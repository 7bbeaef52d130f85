// DescribeTopicPartitions, version 0.
//
// Departure from Kafka: the last known replicas are all that were eligible until they crashed, not only the last leader.

package api

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth/acl"
	"varve/wire/kafka"
)

func (s *Server) describeTopicPartitions(c *call, req *kmsg.DescribeTopicPartitionsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeTopicPartitionsResponse)
	view := s.clientView(c)
	var names []string
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	refuse := func(name string, err error) {
		topic := kmsg.NewDescribeTopicPartitionsResponseTopic()
		topic.Topic, topic.ErrorCode = &name, kafka.Code(err)
		topic.AuthorizedOperations = c.operationsIf(!errors.Is(err, kerr.InvalidRequest) && c.may(toDescribeTopic, name), acl.Topic(name))
		resp.Topics = append(resp.Topics, topic)
	}
	var from kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		if from = *req.Cursor; from.Partition < 0 || len(names) > 0 && !slices.Contains(names, from.Topic) {
			for _, name := range names {
				refuse(name, kerr.InvalidRequest)
			}
			return resp
		}
	}
	if len(names) == 0 {
		for topic := range view.Topics() {
			if c.may(toDescribeTopic, topic.Name) {
				names = append(names, topic.Name)
			}
		}
	}

	room := min(max(req.ResponsePartitionLimit, 1), maxDescribedPartitions)
	start, _ := slices.BinarySearch(names, from.Topic)
	names = slices.DeleteFunc(names[start:], func(name string) bool {
		err := s.authorize(c, toDescribeTopic, name)
		if err != nil {
			refuse(name, err)
		}
		return err != nil
	})
	for _, name := range names {
		topic := view.Topic(name)
		if topic == nil {
			refuse(name, errAbsentTopic(name))
			continue
		}
		var first int32
		if name == from.Topic {
			first = min(from.Partition, topic.Partitions)
		}
		end := min(topic.Partitions, first+room)
		if room > 0 {
			resp.Topics = append(resp.Topics, kmsg.DescribeTopicPartitionsResponseTopic{
				Topic: &topic.Name, TopicID: topic.ID, IsInternal: kafka.IsInternal(name), AuthorizedOperations: c.operationsIf(true, acl.Topic(name)),
				Partitions: view.partitionDetails(topic.ID, first, end),
			})
		}
		if room -= end - first; end < topic.Partitions {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: end}
			break
		}
	}
	return resp
}

func (v clientView) partitionDetails(topic kafka.TopicID, first, end int32) []kmsg.DescribeTopicPartitionsResponseTopicPartition {
	var details []kmsg.DescribeTopicPartitionsResponseTopicPartition
	for index := first; index < end; index++ {
		p := v.Partition(kafka.PartitionID{Topic: topic, Index: index})
		details = append(details, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: index, LeaderID: v.leader(p), LeaderEpoch: int32(p.LeaderEpoch),
			Replicas: convertNodes[int32](p.Replicas), ISR: convertNodes[int32](p.ISR), OfflineReplicas: v.offline(p),
			EligibleLeaderReplicas: convertNodes[int32](p.ELR), LastKnownELR: convertNodes[int32](p.LastKnown),
		})
	}
	return details
}
