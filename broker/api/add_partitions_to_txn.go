package api

// AddPartitionsToTxn 0-3 for clients. Version 5, by which a leader has a write confirmed, is served to nodes only.
// Unlike in Kafka, a request that finds the last transaction still ending waits a moment for it.

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/txn"
	"varve/wire/kafka"
)

func (s *Server) addPartitionsToTxn(c *call, req *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	add := txn.Add{ID: req.TransactionalID, Producer: kafka.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}}
	denials := map[string]error{}
	denial := s.authorize(c, toWriteTxnID, add.ID)
	for _, topic := range req.Topics {
		add.Partitions = appendPartitions(add.Partitions, topic.Topic, topic.Partitions)
		switch {
		case denial != nil:
			denials[topic.Topic] = denial
		case kafka.IsInternal(topic.Topic):
			denials[topic.Topic] = kerr.TopicAuthorizationFailed
		default:
			denials[topic.Topic] = s.authorize(c, toWriteTopic, topic.Topic)
		}
	}
	var outcomes []error
	if denial == nil || len(add.Partitions) > 0 {
		outcomes = s.addPartitions(c.ctx, add, denials)
	}
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	for _, topic := range req.Topics {
		answer := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for i, index := range topic.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: fencingCode(outcomes[i], req.Version >= 2)})
		}
		resp.Topics, outcomes = append(resp.Topics, answer), outcomes[len(topic.Partitions):]
	}
	return resp
}

func (s *Server) addPartitionsForLeader(c *call, req *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	for _, asked := range req.Transactions {
		add := txn.Add{ID: asked.TransactionalID, Producer: kafka.Producer{ID: asked.ProducerID, Epoch: asked.ProducerEpoch}, VerifyOnly: asked.VerifyOnly}
		for _, topic := range asked.Topics {
			add.Partitions = appendPartitions(add.Partitions, topic.Topic, topic.Partitions)
		}
		outcomes := s.addPartitions(c.ctx, add, nil)
		transaction := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: add.ID}
		for _, topic := range asked.Topics {
			answer := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic}
			for i, index := range topic.Partitions {
				answer.Partitions = append(answer.Partitions,
					kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{Partition: index, ErrorCode: kafka.Code(outcomes[i])})
			}
			transaction.Topics, outcomes = append(transaction.Topics, answer), outcomes[len(topic.Partitions):]
		}
		resp.Transactions = append(resp.Transactions, transaction)
	}
	return resp
}

func appendPartitions(partitions []txn.Partition, topic string, indexes []int32) []txn.Partition {
	for _, index := range indexes {
		partitions = append(partitions, txn.Partition{Topic: topic, Index: index})
	}
	return partitions
}

// addPartitions adds all of the partitions or none. denials is by topic.
func (s *Server) addPartitions(ctx context.Context, add txn.Add, denials map[string]error) []error {
	image, refused := s.metadata.Image(), false
	outcomes := slices.Repeat([]error{kerr.OperationNotAttempted}, len(add.Partitions))
	for i, p := range add.Partitions {
		if err := denials[p.Topic]; err != nil {
			outcomes[i], refused = err, true
		} else if _, err := find(image, p.Topic, kafka.TopicID{}, false, p.Index); err != nil {
			outcomes[i], refused = err, true
		} else if p.Topic == kafka.TransactionsTopic { // a marker there would be unreadable
			outcomes[i], refused = kerr.InvalidTopicException, true
		}
	}
	if refused {
		return outcomes
	}
	return s.transactions.Add(ctx, add)
}

// fencingCode is [kafka.Code] for a client that may be older than PRODUCER_FENCED.
func fencingCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return kafka.Code(err)
}
