package api

// OffsetCommit 2-10; from 10 topics are named by id. A commit too large for one batch, which Kafka refuses, is
// spread over several, up to a limit of its own.

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group"
	"varve/metadata/model"
	"varve/wire/kafka"
)

func (s *Server) offsetCommit(c *call, req *kmsg.OffsetCommitRequest) kmsg.Response {
	commit := group.Commit{
		Group: req.Group, Generation: req.Generation, RetentionMillis: req.RetentionTimeMillis, BeforeEpochs: req.Version < 9,
		Identity: group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID},
	}
	var codes []*int16 // where the outcome of each position goes
	image, denial := s.metadata.Image(), s.authorize(c, toReadGroup, req.Group)
	resp := kmsg.NewPtrOffsetCommitResponse()
	for _, topic := range req.Topics {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(topic.Partitions))
		resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: answers})
		named := namedTopic{err: denial}
		if denial == nil {
			named = s.findTopic(c, image, toReadTopic, topic.Topic, topic.TopicID, req.Version >= 10)
		}
		for i, asked := range topic.Partitions {
			state, err := named.partition(asked.Partition)
			answers[i].Partition, answers[i].ErrorCode = asked.Partition, kafka.Code(err)
			if err != nil {
				continue
			}
			commit.Positions = append(commit.Positions, positionIn(state, asked.Offset, asked.LeaderEpoch, asked.Metadata))
			codes = append(codes, &answers[i].ErrorCode)
		}
	}
	if denial != nil {
		return resp
	}
	for i, err := range s.groups.Commit(c.ctx, commit) {
		if req.Version < 9 && errors.Is(err, kerr.GroupIDNotFound) {
			err = kerr.IllegalGeneration
		}
		*codes[i] = kafka.Code(err)
	}
	return resp
}

func positionIn(state *model.Partition, offset int64, leaderEpoch int32, metadata *string) group.PartitionPosition {
	position := group.Position{TopicID: state.TopicID, Offset: kafka.Offset(offset), LeaderEpoch: kafka.LeaderEpoch(leaderEpoch)}
	if metadata != nil {
		position.Metadata = *metadata
	}
	return group.PartitionPosition{Partition: group.Partition{Topic: state.Topic, Index: state.Index}, Position: position}
}
