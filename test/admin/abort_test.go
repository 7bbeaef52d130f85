package admin_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/kafka"
)

func TestClientMayOnlyAbortAnOpenTransaction(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{Settings: harness.Settings{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "compression.type": "zstd"}})
	p, ctx := peer{t, fixture.Dial(t, node)}, fixture.Context(t)
	p.mustCreate(topic("held", 1, 1))
	producer := fixture.Client(t, node, kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("held"), kgo.TransactionTimeout(harness.Patience))
	begin := func(value string) {
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
	}
	begin("first")
	require.NoError(t, producer.EndTransaction(ctx, kgo.TryCommit))
	begin("aborted")
	id, epoch, err := producer.ProducerID(ctx)
	require.NoError(t, err)
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = "writer", "readers", id, epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: "held", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 1}}}}
	fixture.Eventually(t, func(t require.TestingT) {
		fixture.Do[*kmsg.FindCoordinatorResponse](t, p.conn, 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: "readers"})
		require.Zero(t, fixture.Do[*kmsg.TxnOffsetCommitResponse](t, p.conn, 5, commit).Topics[0].Partitions[0].ErrorCode)
	})
	stableOffset := func() kmsg.OffsetFetchResponseTopicPartition {
		return do[*kmsg.OffsetFetchResponse](p, 7, &kmsg.OffsetFetchRequest{Group: "readers", RequireStable: true,
			Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "held", Partitions: []int32{0}}}}).Topics[0].Partitions[0]
	}
	p.expect(kerr.UnstableOffsetCommit, stableOffset().ErrorCode)

	type marker = kmsg.WriteTxnMarkersRequestMarker
	for i, name := range []string{"held", kafka.OffsetsTopic} {
		write := func(m marker) int16 {
			m.Topics = []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: name, Partitions: []int32{0}}}
			return do[*kmsg.WriteTxnMarkersResponse](p, int16(1+i), &kmsg.WriteTxnMarkersRequest{Markers: []marker{m}}).Markers[0].Topics[0].Partitions[0].ErrorCode
		}
		p.expect(kerr.ClusterAuthorizationFailed, write(marker{ProducerID: id, ProducerEpoch: epoch, Committed: true}))
		p.expect(kerr.InvalidTxnState, write(marker{ProducerID: id + 1, ProducerEpoch: epoch}))
		p.expect(kerr.InvalidProducerEpoch, write(marker{ProducerID: id, ProducerEpoch: epoch - 1}))
		p.expect(kerr.InvalidProducerEpoch, write(marker{ProducerID: id, ProducerEpoch: epoch + 1}))
		p.expect(kerr.TransactionCoordinatorFenced, write(marker{ProducerID: id, ProducerEpoch: epoch, CoordinatorEpoch: -2}))
		p.expect(nil, write(marker{ProducerID: id, ProducerEpoch: epoch, CoordinatorEpoch: 1000}))
		p.expect(kerr.InvalidTxnState, write(marker{ProducerID: id, ProducerEpoch: epoch, CoordinatorEpoch: 1000}))
	}
	p.expect(nil, stableOffset().ErrorCode)
	require.EqualValues(t, -1, stableOffset().Offset)
	fetched := fixture.Open(t, node, "held", 0).Fetch(t, 0, 1)
	require.Equal(t, [2]int64{4, 4}, [2]int64{fetched.LastStableOffset, fetched.HighWatermark})

	// The coordinator epoch that was named has not fenced the real coordinator.
	require.NoError(t, producer.EndTransaction(ctx, kgo.TryAbort))
	begin("last")
	require.NoError(t, producer.EndTransaction(ctx, kgo.TryCommit))
	read := fixture.Poll(t, fixture.Client(t, node, kgo.ConsumeTopics("held"), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 2)
	require.Equal(t, []string{"first", "last"}, []string{string(read[0].Value), string(read[1].Value)})
}
