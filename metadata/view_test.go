package metadata

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"varve/metadata/model"
	"varve/metadata/view"
	"varve/wire/kafka"
)

func viewOf(n *node) *clientv3.Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(n.t, err)
	n.ServeView(listener, view.Guard{LoginTimeout: time.Hour, Admit: func(context.Context, view.Visit) (func() error, error) {
		return func() error { return nil }, nil
	}})
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{listener.Addr().String()}, Logger: zap.NewNop()})
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestTheViewShowsOnlyItsPrefixAndTakesNoWrite(t *testing.T) {
	t.Parallel()
	voter, ctx := newNode(t, 1).start(), testContext(t)
	var hidden model.Txn
	for _, key := range []string{"!", "/varve", "/varve.", "/varve0", "/varve-private/x", "~"} {
		hidden.Puts = append(hidden.Puts, model.Put{Key: key, Value: []byte("hidden")})
	}
	for name, n := range map[string]*node{"voter": voter, "broker": voter.newcomer(2).start()} {
		view := viewOf(n)
		from := clientv3.WithRev(n.Image().Revision() + 1)
		everything, outside := view.Watch(ctx, "\x00", clientv3.WithFromKey(), from), view.Watch(ctx, "~", from)
		require.NoError(t, n.Commit(ctx, hidden))
		n.create(name, 1, 1)

		event := (<-everything).Events[0]
		require.Equal(t, "/varve/partitions/"+name+"/0", string(event.Kv.Key))
		require.Contains(t, string(event.Kv.Value), `"leader_epoch":0,"replicas":[`)

		for _, put := range hidden.Puts {
			for _, span := range [][]clientv3.OpOption{
				{}, {clientv3.WithPrefix()}, {clientv3.WithFromKey()}, {clientv3.WithRange("/varve/d")}, {clientv3.WithRange("!")},
			} {
				got, err := view.Get(ctx, put.Key, span...)
				require.NoError(t, err)
				require.Len(t, got.Kvs, int(got.Count))
				for _, kv := range got.Kvs {
					require.True(t, strings.HasPrefix(string(kv.Key), model.Prefix), string(kv.Key))
				}
			}
		}
		got, err := view.Get(ctx, "/varve/cluster")
		require.NoError(t, err)
		require.Contains(t, string(got.Kvs[0].Value), n.Image().Cluster().ID)
		got, err = view.Get(ctx, "", clientv3.WithPrefix())
		require.NoError(t, err)
		require.Equal(t, "/varve/brokers/1", string(got.Kvs[0].Key))
		require.Empty(t, outside)

		status, err := view.Status(ctx, view.Endpoints()[0])
		require.NoError(t, err)
		members, err := view.MemberList(ctx)
		require.NoError(t, err)
		require.Equal(t, members.Members[0].ID, status.Leader)
		require.Empty(t, members.Members[0].ClientURLs)

		refused := func(_ any, err error) { require.ErrorContains(t, err, "read-only view") }
		refused(view.Put(ctx, "/varve/x", "y"))
		refused(view.Delete(ctx, "/varve/cluster"))
		refused(view.Txn(ctx).Then(clientv3.OpGet("~")).Commit())
		refused(view.Compact(ctx, 2))
		refused(view.Grant(ctx, 5))
		refused(view.Revoke(ctx, clientv3.LeaseID(n.lease.Load())))
		refused(view.MemberRemove(ctx, status.Leader))
		refused(view.Defragment(ctx, view.Endpoints()[0]))
		refused(view.SnapshotWithVersion(ctx))
		refused(view.AuthEnable(ctx))
	}
}

func TestAWatchThroughTheViewFollowsAnElection(t *testing.T) {
	t.Parallel()
	nodes := startAll(newCluster(t, 3))
	broker, ctx := nodes[0].newcomer(4).start(), testContext(t)
	leader, _ := splitLeader(nodes)
	_, err := broker.CreateTopic(ctx, TopicSpec{Name: "t", Assignment: [][]kafka.NodeID{{leader.node, 4}}})
	require.NoError(t, err)
	changes := viewOf(broker).Watch(ctx, "/varve/partitions/t/0", clientv3.WithCreatedNotify(), clientv3.WithRev(broker.Image().Revision()+1))
	require.True(t, (<-changes).Created)
	link, err := broker.group.Link(ctx)
	require.NoError(t, err)
	require.NoError(t, link.ActiveConnection().Close())
	leader.crash()
	require.Contains(t, string((<-changes).Events[0].Kv.Value), `"leader":4,"leader_epoch":1`)
}
