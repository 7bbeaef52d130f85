// CreatePartitions, versions 0 to 3.
//
// Departure from Kafka: internal topics cannot grow, because their partition count decides who coordinates what.

package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) createPartitions(c *call, req *kmsg.CreatePartitionsRequest) kmsg.Response {
	ctx, cancel := adminContext(c, req.TimeoutMillis)
	defer cancel()
	resp := req.ResponseKind().(*kmsg.CreatePartitionsResponse)
	topics, repeated := distinct(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	for _, t := range topics {
		var assignment [][]kafka.NodeID
		if t.Assignment != nil {
			assignment = make([][]kafka.NodeID, len(t.Assignment))
			for i, a := range t.Assignment {
				assignment[i] = convertNodes[kafka.NodeID](a.Replicas)
			}
		}
		err := s.authorize(c, toAlterTopic, t.Topic)
		switch {
		case repeated[t.Topic]:
			err = errRepeated("topic")
		case err != nil:
		case kafka.IsInternal(t.Topic):
			err = kafka.Errorf(kerr.InvalidRequest, "%s is internal, and keeps its number of partitions", t.Topic)
		default:
			err = s.metadata.CreatePartitions(ctx, t.Topic, int(t.Count), assignment, s.settings.At(s.metadata.Image()).Tenants.Partitions, req.ValidateOnly)
		}
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: kafka.Code(err), ErrorMessage: kafka.Message(err)})
	}
	return resp
}
