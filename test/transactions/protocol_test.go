package transactions

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestRequests(t *testing.T) {
	s := newSite(t, 1, nil)
	for name, test := range map[string]func(site){
		"every version": everyVersion, "fencing": fencing, "late requests": lateRequests, "timeout": timeout, "pipelining": pipelining,
		"offsets": offsets, "descriptions": descriptions, "refusals": refusals, "deleted topic": deletedTopic,
	} {
		t.Run(name, func(t *testing.T) { test(s.in(t)) })
	}
}

func everyVersion(s site) {
	s.place("versions", nil, 1)
	var want []string
	for v := range int16(7) {
		produce := []int16{3, 7, 9, 10, 11, 12, 12}[v]
		p := s.producer("versions", versions{min(v, 5), min(v, 3), min(v, 4), produce, v, min(v, 5)}, longEnough)
		p.write("versions", "aborted")
		p.abort()
		want = append(want, fmt.Sprint(v))
		p.write("versions", want[v])
		require.NoError(s.t, p.sendOffset("versions", int64(v)))
		p.commit()
		p.awaitOffset("versions", true, int64(v), nil)
	}
	require.Equal(s.t, want, s.committed("versions", 0))
}

func fencing(s site) {
	inBothFlows(s, func(s site, name string, version2 bool) {
		name += "-fencing"
		s.place(name, nil, 1)
		s.place(name+"-untouched", nil, 1)
		zombie := s.producer(name, flow(version2), longEnough)
		zombie.write(name, "zombie")
		require.Equal(s.t, [2]int64{0, 1}, s.edges(s.t, name))
		heir := s.producer(name, flow(version2), longEnough)
		require.Equal(s.t, [2]int64{2, 2}, s.edges(s.t, name))
		heir.write(name, "heir")

		require.ErrorIs(s.t, zombie.produce(name, "zombie"), kerr.InvalidProducerEpoch)
		require.ErrorIs(s.t, zombie.produce(name+"-untouched", "zombie"), kerr.InvalidProducerEpoch)
		require.ErrorIs(s.t, zombie.commitOffset(name, 1), kerr.InvalidProducerEpoch)
		require.ErrorIs(s.t, zombie.end(false), kerr.ProducerFenced)
		zombie.versions.addPartitions = 1
		require.ErrorIs(s.t, zombie.add(name), kerr.InvalidProducerEpoch)
		heir.commit()
		require.Equal(s.t, []string{"heir"}, s.committed(name, 0))
	})
}

func lateRequests(s site) {
	s.place("late", nil, 1)
	old := s.producer("late-old", flow(false), longEnough)
	old.write("late", "aborted")
	old.abort()
	old.awaitState("CompleteAbort")
	require.ErrorIs(s.t, old.produce("late", "would hang"), kerr.TransactionAbortable)
	require.ErrorIs(s.t, old.commitOffset("late", 1), kerr.TransactionAbortable)
	old.versions.produce = 10
	require.ErrorIs(s.t, old.produce("late", "would hang"), kerr.InvalidTxnState)

	p := s.producer("late-new", flow(true), longEnough)
	p.write("late", "first")
	delayed, repeated := *p, *p
	p.commit()
	repeated.commit()
	require.Equal(s.t, p.Producer, repeated.Producer)
	p.write("late", "second")
	require.ErrorIs(s.t, delayed.end(true), kerr.ProducerFenced)
	require.ErrorIs(s.t, delayed.produce("late", "stray"), kerr.InvalidProducerEpoch)
	p.awaitState("Ongoing")
	p.abort()
	require.Equal(s.t, []string{"first"}, s.committed("late", 0))
}

func timeout(s site) {
	s.place("timeout", nil, 1)
	p := s.producer("timeout", flow(true), 2*time.Second)
	p.write("timeout", "abandoned")
	require.Empty(s.t, s.committed("timeout", 0))
	require.ErrorIs(s.t, p.end(true), kerr.ProducerFenced)
	p.abort()
}

// pipelining sends writes behind one that has to wait for the coordinator.
func pipelining(s site) {
	s.place("pipelining", nil, 1)
	p, conn := s.producer("pipelining", flow(true), longEnough), fixture.Dial(s.t, s.Node(1))
	early := p.produceRequest("pipelining", "early", 1)
	requireCode(s.t, kerr.OutOfOrderSequenceNumber, fixture.Do[*kmsg.ProduceResponse](s.t, conn, 12, early).Topics[0].Partitions[0].ErrorCode)
	var sent []harness.Pending
	for i := range int32(5) {
		pending, err := conn.Send(p.produceRequest("pipelining", fmt.Sprint(i), i))
		require.NoError(s.t, err)
		sent = append(sent, pending)
	}
	for i, pending := range sent {
		response, err := conn.Receive(pending)
		require.NoError(s.t, err)
		require.EqualValues(s.t, i, response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset)
	}
	p.commit()
}

func offsets(s site) {
	inBothFlows(s, func(s site, name string, version2 bool) {
		name += "-offsets"
		s.place(name, nil, 1)
		p := s.producer(name, flow(version2), longEnough)
		require.NoError(s.t, p.sendOffset(name, 5))
		p.awaitOffset(name, true, -1, kerr.UnstableOffsetCommit)
		p.awaitOffset(name, false, -1, nil)
		p.commit()
		p.awaitOffset(name, true, 5, nil)
		require.NoError(s.t, p.sendOffset(name, 6))
		p.awaitOffset(name, false, 5, nil)
		p.abort()
		p.awaitOffset(name, true, 5, nil)
	})
}

func descriptions(s site) {
	node := s.Node(1)
	s.place("described", nil, 1)
	p := s.producer("described-open", flow(true), longEnough)
	s.producer("described-idle", flow(true), longEnough)
	p.write("described", "a")
	p.commit()
	p.write("described", "b")

	d := p.awaitState("Ongoing")
	require.Equal(s.t, []any{p.ID, p.Epoch, "described", []int32{0}}, []any{d.ProducerID, d.ProducerEpoch, d.Topics[0].Topic, d.Topics[0].Partitions})
	unknown := ask[*kmsg.DescribeTransactionsResponse](s.t, node, 0, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"nobody"}})
	requireCode(s.t, kerr.TransactionalIDNotFound, unknown.TransactionStates[0].ErrorCode)

	partitions := ask[*kmsg.DescribeProducersResponse](s.t, node, 0, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "described", Partitions: []int32{0, 1}}}}).Topics[0].Partitions
	active := partitions[0].ActiveProducers[0]
	require.Equal(s.t, []any{p.ID, int32(1), int32(0), int64(2)}, []any{active.ProducerID, active.ProducerEpoch, active.LastSequence, active.CurrentTxnStartOffset})
	require.GreaterOrEqual(s.t, active.CoordinatorEpoch, int32(0))
	requireCode(s.t, kerr.UnknownTopicOrPartition, partitions[1].ErrorCode)

	list := func(version int16, request kmsg.ListTransactionsRequest) (ids []string) {
		for _, listed := range ask[*kmsg.ListTransactionsResponse](s.t, node, version, &request).TransactionStates {
			ids = append(ids, listed.TransactionalID)
		}
		return ids
	}
	both := new("described|described-.*")
	require.Equal(s.t, []string{"described-idle", p.id}, list(2, kmsg.ListTransactionsRequest{TransactionalIDPattern: both, DurationFilterMillis: -1}))
	require.Equal(s.t, []string{p.id}, list(2, kmsg.ListTransactionsRequest{TransactionalIDPattern: both, DurationFilterMillis: -1, StateFilters: []string{"Ongoing"}}))
	require.Equal(s.t, []string{p.id}, list(0, kmsg.ListTransactionsRequest{ProducerIDFilters: []int64{p.ID}}))
	require.Empty(s.t, list(1, kmsg.ListTransactionsRequest{ProducerIDFilters: []int64{p.ID}, DurationFilterMillis: 3_600_000}))
	require.Empty(s.t, list(2, kmsg.ListTransactionsRequest{TransactionalIDPattern: new("described"), DurationFilterMillis: -1}))
	requireCode(s.t, kerr.InvalidRegularExpression, ask[*kmsg.ListTransactionsResponse](s.t, node, 2, &kmsg.ListTransactionsRequest{TransactionalIDPattern: new("(")}).ErrorCode)
	require.Equal(s.t, []string{"Odd"}, ask[*kmsg.ListTransactionsResponse](s.t, node, 0, &kmsg.ListTransactionsRequest{StateFilters: []string{"Odd"}}).UnknownStateFilters)

	features := ask[*kmsg.ApiVersionsResponse](s.t, node, 3, &kmsg.ApiVersionsRequest{ClientSoftwareName: "a", ClientSoftwareVersion: "1"}).FinalizedFeatures
	require.Contains(s.t, features, kmsg.ApiVersionsResponseFinalizedFeature{Name: "transaction.version", MinVersionLevel: 2, MaxVersionLevel: 2})
}

func refusals(s site) {
	node := s.Node(1)
	s.place("refusals", nil, 1)
	p := s.producer("refusals", flow(false), longEnough)
	p.write("refusals", "open")
	require.ErrorIs(s.t, p.add("__transaction_state"), kerr.TopicAuthorizationFailed)

	nameless := p.produceRequest("refusals", "nameless", 1)
	nameless.TransactionID = nil
	requireCode(s.t, kerr.TransactionalIDAuthorizationFailed, ask[*kmsg.ProduceResponse](s.t, node, 11, nameless).Topics[0].Partitions[0].ErrorCode)
	requireCode(s.t, kerr.InvalidTransactionTimeout, ask[*kmsg.InitProducerIDResponse](s.t, node, 1,
		&kmsg.InitProducerIDRequest{TransactionalID: &p.id, TransactionTimeoutMillis: 900_001}).ErrorCode)

	conn := fixture.Dial(s.t, node)
	_, err := conn.Send(&kmsg.AddPartitionsToTxnRequest{Version: 5})
	require.NoError(s.t, err)
	require.NoError(s.t, conn.AwaitClose())
	commit := &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.ID, Committed: true, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "refusals", Partitions: []int32{0}}}}}}
	requireCode(s.t, kerr.ClusterAuthorizationFailed, ask[*kmsg.WriteTxnMarkersResponse](s.t, node, 2, commit).Markers[0].Topics[0].Partitions[0].ErrorCode)
	require.Equal(s.t, [2]int64{0, 1}, s.edges(s.t, "refusals"))
}

func deletedTopic(s site) {
	s.place("deleted", nil, 1)
	p := s.producer("deleted", flow(true), longEnough)
	p.write("deleted", "a")
	_, err := fixture.Admin(s.t, s.Node(1)).DeleteTopic(fixture.Context(s.t), "deleted")
	require.NoError(s.t, err)
	p.commit()
	p.awaitState("CompleteCommit")
}
