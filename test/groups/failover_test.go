package groups

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

// coordinatorAmong waits until the first of the nodes names one of them as the group's coordinator.
func coordinatorAmong(t *testing.T, nodes []*harness.Node, group string) (coordinator *harness.Node, others []*harness.Node) {
	conn, at := fixture.Dial(t, nodes[0]), -1
	fixture.Eventually(t, func(t require.TestingT) {
		found := fixture.Do[*kmsg.FindCoordinatorResponse](t, conn, 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: group})
		at = slices.IndexFunc(nodes, func(node *harness.Node) bool { return node.ID == found.NodeID })
		require.NotEqual(t, -1, at)
	})
	return nodes[at], slices.Delete(slices.Clone(nodes), at, at+1)
}

func TestGroupAndOffsetsSurviveTheirCoordinator(t *testing.T) {
	cluster := fixture.StartCluster(t, 3, harness.Options{Settings: harness.Settings{"offsets.topic.num.partitions": "1"}})
	coordinator, others := coordinatorAmong(t, cluster.Nodes, "g")
	v := venue{node: coordinator, topic: "t"}
	v.topicID = fixture.CreateTopic(t, v.node, v.topic, 1, nil)
	p := v.peerOf(t, "g").settle()
	fixture.Eventually(t, func(t require.TestingT) { require.NoError(t, p.commit(10, 5, "note", 0)[0]) })
	before := p.describe(6)

	p.conn = fixture.Dial(t, others[0])
	requireCode(t, kerr.NotCoordinator, p.heartbeat(4))
	requireCode(t, kerr.NotCoordinator, p.describe(6).ErrorCode)
	require.Equal(t, map[int32]position{0: {-1, -1, "", kerr.NotCoordinator}}, p.fetch(1, 0))

	coordinator.Kill()
	v.node, _ = coordinatorAmong(t, others, "g")
	p.conn = v.peerOf(t, "g").conn
	require.Equal(t, before, p.describe(6))
	requireCode(t, nil, p.heartbeat(4))
	require.Equal(t, map[int32]position{0: {5, 3, "note", nil}}, p.fetch(10))
	require.NoError(t, p.commit(10, 6, "", 0)[0])
}
