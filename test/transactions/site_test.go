package transactions

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

// site is a cluster whose internal topics have one partition each.
type site struct {
	*harness.Cluster
	t *testing.T
}

func newSite(t *testing.T, nodes int, more harness.Settings) site {
	settings := harness.Settings{"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1"}
	maps.Copy(settings, more)
	return site{fixture.StartCluster(t, nodes, harness.Options{Settings: settings}), t}
}

func (s site) in(t *testing.T) site { return site{s.Cluster, t} }

func (s site) anyNode() *harness.Node {
	return s.Nodes[slices.IndexFunc(s.Nodes, func(n *harness.Node) bool { return n.Running() })]
}

func (s site) client(options ...kgo.Opt) *kgo.Client {
	return fixture.Client(s.t, s.anyNode(), append(options, kgo.SeedBrokers(s.Brokers()...), kgo.MetadataMinAge(50*time.Millisecond),
		kgo.FetchMaxWait(250*time.Millisecond), kgo.RetryTimeout(harness.Patience), kgo.RequestRetries(1000),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }))...)
}

// ask sends one request on a connection of its own.
func ask[R kmsg.Response](t require.TestingT, node *harness.Node, version int16, request kmsg.Request) R {
	conn, err := harness.Dial(node.Broker())
	require.NoError(t, err)
	defer conn.Close()
	return fixture.Do[R](t, conn, version, request)
}

const (
	groupKey       = 0
	transactionKey = 1
)

func (s site) coordinator(t require.TestingT, keyType int8) *harness.Node {
	found := ask[*kmsg.FindCoordinatorResponse](t, s.anyNode(), 3, &kmsg.FindCoordinatorRequest{CoordinatorType: keyType, CoordinatorKey: "any"})
	require.NoError(t, kerr.ErrorForCode(found.ErrorCode))
	return s.Node(found.NodeID)
}

// leader waits until partition 0 of a topic has a running leader and that many replicas in sync.
func (s site) leader(topic string, inSync int) (leader *harness.Node) {
	fixture.Eventually(s.t, func(t require.TestingT) { leader = s.leaderNow(t, topic, inSync) })
	return leader
}

func (s site) leaderNow(t require.TestingT, topic string, inSync int) *harness.Node {
	described := ask[*kmsg.MetadataResponse](t, s.anyNode(), 9, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).Topics[0]
	require.NotEmpty(t, described.Partitions)
	p := described.Partitions[0]
	require.GreaterOrEqual(t, len(p.ISR), inSync)
	require.Positive(t, p.Leader)
	require.True(t, s.Node(p.Leader).Running())
	return s.Node(p.Leader)
}

func (s site) addBroker() *harness.Node {
	node, err := s.Add()
	require.NoError(s.t, err)
	require.NoError(s.t, node.Start())
	fixture.Eventually(s.t, func(t require.TestingT) {
		require.Len(t, ask[*kmsg.MetadataResponse](t, s.anyNode(), 9, new(kmsg.MetadataRequest)).Brokers, len(s.Nodes))
	})
	return node
}

// place makes a topic of one partition on the given nodes, of which the first leads.
func (s site) place(topic string, settings harness.Settings, nodes ...int32) {
	spec := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: nodes}}}
	for name, value := range settings {
		spec.Configs = append(spec.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := &kmsg.CreateTopicsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{spec}}
	requireCode(s.t, nil, ask[*kmsg.CreateTopicsResponse](s.t, s.anyNode(), 5, request).Topics[0].ErrorCode)
	s.leader(topic, len(nodes))
}

// edges returns the last stable offset and the high watermark of partition 0.
func (s site) edges(t require.TestingT, topic string) [2]int64 {
	return edgesAt(t, s.leaderNow(t, topic, 1), topic)
}

func edgesAt(t require.TestingT, node *harness.Node, topic string) [2]int64 {
	request := fixture.Partition{Topic: topic}.FetchRequest(0, 1)
	request.MaxWaitMillis = 0
	p := ask[*kmsg.FetchResponse](t, node, fixture.FetchVersion, request).Topics[0].Partitions[0]
	requireCode(t, nil, p.ErrorCode)
	return [2]int64{p.LastStableOffset, p.HighWatermark}
}

// committed returns the values that a read_committed consumer gets from an offset of partition 0, once no
// transaction is open there.
func (s site) committed(topic string, from int64) (values []string) {
	var edges [2]int64
	fixture.Eventually(s.t, func(t require.TestingT) {
		edges = s.edges(t, topic)
		require.Equal(t, edges[1], edges[0], "the last stable offset of %s", topic)
	})
	consumer := s.client(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxPartitionBytes(1),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(from)}}))
	defer consumer.Close()
	for next := from; next < edges[1]; {
		record := fixture.Poll(s.t, consumer, 1)[0]
		if next = record.Offset + 1; !record.Attrs.IsControl() {
			values = append(values, string(record.Value))
		}
	}
	return values
}

func requireCode(t require.TestingT, want error, code int16) {
	require.Equal(t, want, kerr.ErrorForCode(code))
}

// inBothFlows runs a test for the old flow and for transaction version 2, with a name to tell their topics apart.
func inBothFlows(s site, test func(s site, name string, version2 bool)) {
	s.t.Run("old flow", func(t *testing.T) { test(s.in(t), "old", false) })
	s.t.Run("version 2", func(t *testing.T) { test(s.in(t), "new", true) })
}
