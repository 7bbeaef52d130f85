package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire"
)

// spareProduce is the memory of a connection's last write, if that was to a few partitions of one topic. With it the
// next such write allocates nothing. It belongs to the connection's first goroutine.
type spareProduce struct {
	request wire.ProduceRequest
	reply   *produced
}

// take returns a blank reply with a place for each partition of the request.
func (s *spareProduce) take(request wire.ProduceRequest) *produced {
	p := s.reply
	if s.reply = nil; p == nil {
		p = &produced{}
	}
	topics := slices.Grow(p.response.Topics[:0], len(request.Topics))[:len(request.Topics)]
	for t, topic := range request.Topics {
		replies := slices.Grow(topics[t].Partitions[:0], len(topic.Partitions))[:len(topic.Partitions)]
		clear(replies)
		topics[t] = kmsg.ProduceResponseTopic{Topic: topic.Name, TopicID: topic.ID, Partitions: replies}
	}
	*p = produced{response: kmsg.ProduceResponse{Topics: topics}}
	return p
}

// keepRequest takes a request whose batches are no longer needed.
func (s *spareProduce) keepRequest(request wire.ProduceRequest) {
	if s.request = (wire.ProduceRequest{}); len(request.Topics) == 1 && len(request.Topics[0].Partitions) <= maxSparePartitions {
		clear(request.Topics[0].Partitions) // which point into the frame
		s.request.Topics = request.Topics
	}
}

// keepReply takes a reply that has been encoded.
func (s *spareProduce) keepReply(p *produced) {
	if topics := p.response.Topics; len(topics) == 1 && len(topics[0].Partitions) <= maxSparePartitions {
		s.reply = p
	}
}
