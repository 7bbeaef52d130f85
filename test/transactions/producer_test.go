package transactions

import (
	"errors"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// producer is a transactional client made of bare requests. A copy of it sends what the original would have then.
// It repeats a request that gets a passing error, and returns any other.
type producer struct {
	site
	kafka.Producer
	id       string
	versions versions
	// sequences is by topic, and is replaced when the epoch changes.
	sequences map[string]int32
}

type versions struct{ init, addPartitions, addOffsets, produce, commitOffset, end int16 }

func flow(version2 bool) versions {
	if version2 {
		return versions{init: 5, produce: 12, commitOffset: 5, end: 5}
	}
	return versions{init: 4, addPartitions: 3, addOffsets: 4, produce: 11, commitOffset: 4, end: 4}
}

func (s site) producer(id string, v versions, timeout time.Duration) *producer {
	p := &producer{site: s, id: id, versions: v}
	require.NoError(s.t, p.persist(func(t require.TestingT) int16 {
		r := ask[*kmsg.InitProducerIDResponse](t, s.coordinator(t, transactionKey), v.init, &kmsg.InitProducerIDRequest{
			TransactionalID: &id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: -1, ProducerEpoch: -1})
		p.become(r.ProducerID, r.ProducerEpoch)
		return r.ErrorCode
	}))
	return p
}

func (p *producer) become(id int64, epoch int16) {
	p.Producer, p.sequences = kafka.Producer{ID: id, Epoch: epoch}, map[string]int32{}
}

func (p *producer) persist(request func(require.TestingT) int16) (err error) {
	fixture.Eventually(p.t, func(t require.TestingT) {
		err = kerr.ErrorForCode(request(t))
		require.False(t, kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions), "%v", err)
	})
	return err
}

func (p *producer) add(topic string) error {
	return p.persist(func(t require.TestingT) int16 {
		return ask[*kmsg.AddPartitionsToTxnResponse](t, p.coordinator(t, transactionKey), p.versions.addPartitions, &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{0}}},
		}).Topics[0].Partitions[0].ErrorCode
	})
}

func (p *producer) produceRequest(topic, value string, sequence int32) *kmsg.ProduceRequest {
	b := batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)})
	b.SetTransaction(p.ID, p.Epoch, sequence)
	request := fixture.Partition{Topic: topic}.ProduceRequest(b)
	request.Version, request.TransactionID = p.versions.produce, &p.id
	return request
}

// produce writes to partition 0 without adding it first.
func (p *producer) produce(topic, value string) error {
	request := p.produceRequest(topic, value, p.sequences[topic])
	err := p.persist(func(t require.TestingT) int16 {
		return ask[*kmsg.ProduceResponse](t, p.leaderNow(t, topic, 1), request.Version, request).Topics[0].Partitions[0].ErrorCode
	})
	if err == nil {
		p.sequences[topic]++
	}
	return err
}

func (p *producer) write(topic, value string) {
	if p.versions.produce < 12 {
		require.NoError(p.t, p.add(topic))
	}
	require.NoError(p.t, p.produce(topic, value))
}

func (p *producer) end(commit bool) error {
	return p.persist(func(t require.TestingT) int16 {
		r := ask[*kmsg.EndTxnResponse](t, p.coordinator(t, transactionKey), p.versions.end,
			&kmsg.EndTxnRequest{TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit})
		if r.ErrorCode == 0 && r.Version >= 5 {
			p.become(r.ProducerID, r.ProducerEpoch)
		}
		return r.ErrorCode
	})
}

func (p *producer) commit() { require.NoError(p.t, p.end(true)) }
func (p *producer) abort()  { require.NoError(p.t, p.end(false)) }

// sendOffset commits an offset in partition 0 for the group that has the producer's id as its name.
func (p *producer) sendOffset(topic string, offset int64) error {
	if p.versions.commitOffset < 5 {
		require.NoError(p.t, p.persist(func(t require.TestingT) int16 {
			return ask[*kmsg.AddOffsetsToTxnResponse](t, p.coordinator(t, transactionKey), p.versions.addOffsets,
				&kmsg.AddOffsetsToTxnRequest{TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: p.id}).ErrorCode
		}))
	}
	return p.commitOffset(topic, offset)
}

func (p *producer) commitOffset(topic string, offset int64) error {
	return p.persist(func(t require.TestingT) int16 {
		node := p.coordinator(t, groupKey)
		id := ask[*kmsg.MetadataResponse](t, node, 12, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).Topics[0].TopicID
		require.NotZero(t, id)
		return ask[*kmsg.TxnOffsetCommitResponse](t, node, p.versions.commitOffset, &kmsg.TxnOffsetCommitRequest{
			TransactionalID: p.id, Group: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, TopicID: id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
		}).Topics[0].Partitions[0].ErrorCode
	})
}

// awaitOffset waits until fetching the offset that sendOffset commits gives this answer.
func (p *producer) awaitOffset(topic string, requireStable bool, offset int64, refusal error) {
	fixture.Eventually(p.t, func(t require.TestingT) {
		r := ask[*kmsg.OffsetFetchResponse](t, p.coordinator(t, groupKey), 7, &kmsg.OffsetFetchRequest{
			Group: p.id, RequireStable: requireStable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}})
		requireCode(t, nil, r.ErrorCode)
		requireCode(t, refusal, r.Topics[0].Partitions[0].ErrorCode)
		require.Equal(t, offset, r.Topics[0].Partitions[0].Offset)
	})
}

func (p *producer) awaitState(state string) (described kmsg.DescribeTransactionsResponseTransactionState) {
	fixture.Eventually(p.t, func(t require.TestingT) {
		request := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.id}}
		described = ask[*kmsg.DescribeTransactionsResponse](t, p.coordinator(t, transactionKey), 0, request).TransactionStates[0]
		require.Equal(t, state, described.State)
	})
	return described
}

// longEnough is a transaction timeout that no test reaches.
const longEnough = 10 * harness.Patience
