package api

// DescribeProducers 0. Unlike in Kafka, a producer's last timestamp is by the broker's clock, and a partition that is
// named twice is answered once.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/txn"
	"varve/metadata/model"
	"varve/wire/kafka"
)

func (s *Server) describeProducers(c *call, req *kmsg.DescribeProducersRequest) kmsg.Response {
	var asked []txn.Partition
	for _, topic := range req.Topics {
		asked = appendPartitions(asked, topic.Topic, topic.Partitions)
	}
	resp := kmsg.NewPtrDescribeProducersResponse()
	resp.Topics = txn.ByTopic(firstOfEach(asked, itself), func(topic string, indexes []int32) kmsg.DescribeProducersResponseTopic {
		answer := kmsg.DescribeProducersResponseTopic{Topic: topic}
		for _, index := range indexes {
			producers, err := s.producersOf(c, topic, index)
			answer.Partitions = append(answer.Partitions, kmsg.DescribeProducersResponseTopicPartition{
				Partition: index, ActiveProducers: producers, ErrorCode: kafka.Code(err), ErrorMessage: kafka.Message(err),
			})
		}
		return answer
	})
	return resp
}

func (s *Server) producersOf(c *call, topic string, index int32) (producers []kmsg.DescribeProducersResponseTopicPartitionActiveProducer, err error) {
	if err := model.CheckTopicName(topic); err != nil {
		return nil, err
	}
	if err := s.authorize(c, toReadTopic, topic); err != nil {
		return nil, err
	}
	partition, err := s.localReplica(topic, index)
	if err != nil {
		return nil, err
	}
	standings, err := partition.Producers()
	for _, p := range standings {
		producers = append(producers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.SeenAt,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: int64(p.OpenAt),
		})
	}
	return producers, err
}
