package api

// DescribeTransactions 0. Unlike in Kafka, an id that is named twice is answered once, and a transaction that is
// ending lists all its partitions until the last has its marker.

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/txn"
	"varve/wire/kafka"
)

func (s *Server) describeTransactions(c *call, req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	for _, id := range firstOfEach(req.TransactionalIDs, itself) {
		if err := s.authorize(c, toDescribeTxnID, id); err != nil {
			resp.TransactionStates = append(resp.TransactionStates, kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: kafka.Code(err)})
			continue
		}
		d, err := s.transactions.Describe(id)
		answer := kmsg.DescribeTransactionsResponseTransactionState{
			TransactionalID: id, ErrorCode: kafka.Code(err), TimeoutMillis: int32(d.Timeout.Milliseconds()), StartTimestamp: d.StartedAt,
			ProducerID: d.Producer.ID, ProducerEpoch: d.Producer.Epoch,
			Topics: txn.ByTopic(d.Partitions, func(topic string, indexes []int32) kmsg.DescribeTransactionsResponseTransactionStateTopic {
				return kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic, Partitions: indexes}
			}),
		}
		answer.Topics = slices.DeleteFunc(answer.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
			return !c.may(toDescribeTopic, t.Topic)
		})
		if err == nil {
			answer.State = d.State.String()
		}
		resp.TransactionStates = append(resp.TransactionStates, answer)
	}
	return resp
}
