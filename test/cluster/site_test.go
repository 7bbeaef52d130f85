package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"varve/test/fixture"
	"varve/test/harness"
)

const topic = "orders"

// site is a cluster with one topic of one partition, and the values that it has acknowledged.
type site struct {
	*harness.Cluster
	t     *testing.T
	id    kadm.TopicID
	acked []string
	views map[*harness.Node]*clientv3.Client
	// frozen is a node that must not be asked anything.
	frozen *harness.Node
}

// partition is the part of /varve/partitions/<topic>/<n> that the tests look at.
type partition struct {
	Leader             int32
	LeaderEpoch        int32 `json:"leader_epoch"`
	Replicas, ISR, ELR []int32
	Risk               struct{ Reason string }
}

type archive struct {
	Root     string
	End      int64
	Recorded bool
}

func newSite(t *testing.T, voters int, options harness.Options) *site {
	t.Parallel()
	return &site{Cluster: fixture.StartCluster(t, voters, options), t: t, views: map[*harness.Node]*clientv3.Client{}}
}

// newSiteWithOwnController has node 1 as its only voter, so that any of the brokers 2, 3 and 4 can go without the quorum.
func newSiteWithOwnController(t *testing.T) *site {
	s := newSite(t, 1, harness.Options{})
	require.NoError(t, s.Node(1).Stop())
	s.Node(1).Flags = append(s.Node(1).Flags, "--set", "process.roles=controller")
	require.NoError(t, s.Node(1).Start())
	for range 3 {
		s.addBroker()
	}
	return s
}

func (s *site) addBroker() *harness.Node {
	node, err := s.Add()
	require.NoError(s.t, err)
	require.NoError(s.t, node.Start())
	return node
}

// any returns a running node, the newest if it can.
func (s *site) any() *harness.Node {
	for _, node := range slices.Backward(s.Nodes) {
		if node.Running() && node != s.frozen {
			return node
		}
	}
	s.t.Fatal("no node is running")
	return nil
}

func (s *site) create(settings harness.Settings) {
	s.id, s.acked = fixture.CreateTopic(s.t, s.any(), topic, 1, settings), nil
}

func (s *site) view(node *harness.Node) *clientv3.Client {
	if s.views[node] == nil {
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{node.Address.At(node.Address.View)}, Logger: zap.NewNop()})
		require.NoError(s.t, err)
		s.t.Cleanup(func() { _ = client.Close() })
		s.views[node] = client
	}
	return s.views[node]
}

// awaitKey returns a key's value once it meets the condition.
func awaitKey[T any](s *site, key string, condition func(T) bool) (value T) {
	s.t.Helper()
	view := s.view(s.any())
	fixture.Eventually(s.t, func(t require.TestingT) {
		ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Second)
		defer cancel()
		got, err := view.Get(ctx, key)
		require.NoError(t, err)
		require.Len(t, got.Kvs, 1, key)
		var now T
		require.NoError(t, json.Unmarshal(got.Kvs[0].Value, &now))
		require.True(t, condition(now), "%s is %s", key, got.Kvs[0].Value)
		value = now
	})
	return value
}

func (s *site) await(condition func(partition) bool) partition {
	s.t.Helper()
	return awaitKey(s, "/varve/partitions/"+topic+"/0", condition)
}

func (s *site) awaitISR(size int) partition {
	s.t.Helper()
	return s.await(func(p partition) bool { return p.Leader >= 0 && len(p.ISR) == size })
}

// awaitArchive waits until all that was acknowledged is in the bucket.
func (s *site) awaitArchive() archive {
	s.t.Helper()
	id, err := s.id.MarshalJSON()
	require.NoError(s.t, err)
	key := "/varve/archive/" + strings.NewReplacer(`"`, "", "=", "", "+", "-", "/", "_").Replace(string(id)) + "/0"
	return awaitKey(s, key, func(a archive) bool { return a.Recorded && a.End == int64(len(s.acked)) })
}

// followers returns the partition's other replicas.
func (s *site) followers(p partition) (nodes []*harness.Node) {
	for _, id := range p.Replicas {
		if id != p.Leader {
			nodes = append(nodes, s.Node(id))
		}
	}
	return nodes
}

func (s *site) client(options ...kgo.Opt) *kgo.Client {
	return fixture.Client(s.t, s.any(), append(options, kgo.MetadataMinAge(20*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
}

// write has that many records of 500 bytes acknowledged with acks=all, each in a batch of its own.
func (s *site) write(count int) {
	s.t.Helper()
	client := s.client(kgo.ProducerLinger(0))
	defer client.Close()
	for range count {
		record := &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, "%x %-491d", s.id[:4], len(s.acked))}
		require.NoError(s.t, client.ProduceSync(fixture.Context(s.t), record).FirstErr())
		require.EqualValues(s.t, len(s.acked), record.Offset)
		s.acked = append(s.acked, string(record.Value))
	}
}

// requireIntact reads the partition from its start, and wants what was acknowledged, each at its offset.
func (s *site) requireIntact(options ...kgo.Opt) {
	s.t.Helper()
	client := s.client(append(options, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(100*time.Millisecond))...)
	defer client.Close()
	for offset, record := range fixture.Poll(s.t, client, len(s.acked)) {
		require.EqualValues(s.t, offset, record.Offset)
		require.Equal(s.t, s.acked[offset], string(record.Value))
	}
}

func (s *site) reassign(replicas ...int32) {
	s.t.Helper()
	var move kadm.AlterPartitionAssignmentsReq
	move.Assign(topic, 0, replicas)
	moved, err := kadm.NewClient(s.client()).AlterPartitionAssignments(fixture.Context(s.t), move)
	require.NoError(s.t, err)
	require.NoError(s.t, moved.Error())
}

// elect makes one of the in-sync replicas the leader.
func (s *site) elect(leader int32) {
	s.t.Helper()
	p := s.await(func(p partition) bool { return slices.Contains(p.ISR, leader) })
	s.reassign(append([]int32{leader}, slices.DeleteFunc(p.Replicas, func(id int32) bool { return id == leader })...)...)
	_, err := kadm.NewClient(s.client()).ElectLeaders(fixture.Context(s.t), kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}}})
	require.NoError(s.t, err)
	s.await(func(p partition) bool { return p.Leader == leader })
}

// wipe kills a node and removes one folder of its data.
func (s *site) wipe(node *harness.Node, folder string) {
	node.Close()
	require.NoError(s.t, os.RemoveAll(filepath.Join(node.DataDir, folder)))
}

func (s *site) metric(node *harness.Node, name string) float64 {
	value, err := node.Metric(name)
	require.NoError(s.t, err)
	return value
}

func (s *site) awaitStatus(node *harness.Node, route string, want int) {
	s.t.Helper()
	fixture.Eventually(s.t, func(t require.TestingT) {
		status, body, err := node.Get(route)
		require.NoError(t, err)
		require.Equal(t, want, status, body)
	})
}
