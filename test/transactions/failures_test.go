package transactions

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

const transactionsTopic = "__transaction_state"

func TestOpenTransactionsOutliveTheOnlyNode(t *testing.T) {
	s := newSite(t, 1, nil)
	s.place("t", nil, 1)
	kept, dropped := s.producer("kept", flow(true), longEnough), s.producer("dropped", flow(false), longEnough)
	for _, p := range []*producer{kept, dropped} {
		p.write("t", p.id)
		require.NoError(t, p.sendOffset("t", 7))
	}
	s.Node(1).Kill()
	require.NoError(t, s.Start())

	kept.awaitOffset("t", true, -1, kerr.UnstableOffsetCommit)
	fixture.Eventually(t, func(t require.TestingT) { require.Equal(t, [2]int64{0, 2}, s.edges(t, "t")) })
	kept.write("t", "more")
	kept.commit()
	dropped.abort()
	require.Equal(t, []string{"kept", "more"}, s.committed("t", 0))
	kept.awaitOffset("t", true, 7, nil)
	dropped.awaitOffset("t", true, -1, nil)
}

// The commit is decided while one partition has no leader, and then its coordinator dies.
func TestNextCoordinatorSendsTheMarkers(t *testing.T) {
	s := newSite(t, 3, nil)
	old, bumping := s.producer("old", flow(false), longEnough), s.producer("new", flow(true), longEnough)
	coordinator := s.leader(transactionsTopic, 3)
	holder := s.addBroker()
	s.place("away", nil, holder.ID)
	s.place("here", nil, coordinator.ID, coordinator.ID%3+1, (coordinator.ID+1)%3+1)
	for _, p := range []*producer{old, bumping} {
		p.write("away", p.id)
		p.write("here", p.id)
		require.NoError(t, p.sendOffset("here", 7))
	}
	s.leader("__consumer_offsets", 3)

	holder.Kill()
	old.commit()
	bumping.commit()
	coordinator.Kill()
	old.awaitState("PrepareCommit")
	bumping.awaitState("PrepareCommit")

	require.NoError(t, holder.Start())
	for _, p := range []*producer{old, bumping} {
		p.awaitOffset("here", true, 7, nil)
		p.write("away", "aborted")
		p.abort()
	}
	require.Equal(t, []string{"old", "new"}, s.committed("away", 0))
	require.Equal(t, []string{"old", "new"}, s.committed("here", 0))
}

// With one replica frozen the marker stays above the high watermark, where a failover could lose it.
func TestLastStableOffsetWaitsForTheMarkerToBeReplicated(t *testing.T) {
	s := newSite(t, 3, harness.Settings{"broker.session.timeout.ms": "10000"})
	p := s.producer("p", flow(true), longEnough)
	s.leader(transactionsTopic, 3)
	awake, frozen := s.Nodes[:2], s.addBroker()
	s.place("t", harness.Settings{"min.insync.replicas": "3"}, 1, 2, frozen.ID)
	p.write("t", "a")
	heldBack := func(t require.TestingT, node *harness.Node) {
		described := ask[*kmsg.DescribeProducersResponse](t, node, 0, &kmsg.DescribeProducersRequest{
			Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: []int32{0}}}}).Topics[0].Partitions[0]
		require.Len(t, described.ActiveProducers, 1)
		require.EqualValues(t, -1, described.ActiveProducers[0].CurrentTxnStartOffset, "the marker is not there yet")
		require.Equal(t, [2]int64{0, 1}, edgesAt(t, node, "t"))
	}

	require.NoError(t, frozen.Freeze())
	p.commit()
	for _, node := range awake {
		fixture.Eventually(t, func(t require.TestingT) { heldBack(t, node) })
	}
	for _, node := range awake {
		require.NoError(t, node.Restart())
	}
	fixture.Eventually(t, func(t require.TestingT) {
		leader := s.leaderNow(t, "t", 1)
		require.NotEqual(t, frozen.ID, leader.ID)
		heldBack(t, leader)
	})

	require.NoError(t, frozen.Thaw())
	require.Equal(t, []string{"a"}, s.committed("t", 0))
}
