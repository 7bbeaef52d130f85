// ElectLeaders, versions 0 to 2.

package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

const (
	preferredElection = 0
	uncleanElection   = 1
)

type election struct {
	topic string
	index int32
	err   error
}

func (s *Server) electLeaders(c *call, req *kmsg.ElectLeadersRequest) kmsg.Response {
	ctx, cancel := adminContext(c, req.TimeoutMillis)
	defer cancel()
	refusal := s.authorizeOnCluster(c, toAlterCluster)
	switch {
	case refusal != nil:
	case req.ElectionType == preferredElection, req.ElectionType == uncleanElection:
		refusal = s.metadata.Sync(ctx)
	default:
		refusal = kafka.Errorf(kerr.InvalidRequest, "%d is not a type of election", req.ElectionType)
	}
	image := s.metadata.Image()
	var elections []election
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			elections = append(elections, election{t.Topic, index, refusal})
		}
	}
	if req.Topics == nil && refusal == nil {
		for p := range image.Partitions() {
			e := election{topic: p.Topic, index: p.Index}
			if p.Leader != kafka.NoNode && (req.ElectionType == uncleanElection || p.Leader == p.Replicas[0]) {
				e.err = kerr.ElectionNotNeeded
			}
			elections = append(elections, e)
		}
	}

	var ids []kafka.PartitionID
	var held []*election
	for i := range elections {
		if e := &elections[i]; e.err == nil {
			p, err := find(image, e.topic, kafka.TopicID{}, false, e.index)
			if e.err = err; err == nil {
				ids, held = append(ids, p.ID()), append(held, e)
			}
		}
	}
	for i, err := range s.metadata.ElectLeaders(ctx, ids, req.ElectionType == uncleanElection) {
		held[i].err = err
	}

	resp := req.ResponseKind().(*kmsg.ElectLeadersResponse)
	resp.ErrorCode = kafka.Code(refusal)
	for _, e := range elections {
		if len(resp.Topics) == 0 || resp.Topics[len(resp.Topics)-1].Topic != e.topic {
			resp.Topics = append(resp.Topics, kmsg.ElectLeadersResponseTopic{Topic: e.topic})
		}
		if req.Topics == nil && errors.Is(e.err, kerr.ElectionNotNeeded) {
			continue
		}
		topic := &resp.Topics[len(resp.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: e.index, ErrorCode: kafka.Code(e.err), ErrorMessage: kafka.Message(e.err)})
	}
	return resp
}
