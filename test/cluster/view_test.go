package cluster

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"varve/test/fixture"
	"varve/test/harness"
)

const partitionKey = "/varve/partitions/" + topic + "/0"

func TestClientFollowsAnElectionThroughTheView(t *testing.T) {
	s := newSite(t, 3, harness.Options{})
	s.create(nil)
	before := s.awaitISR(3)
	view, ctx := s.view(s.followers(before)[0]), fixture.Context(t)
	events := view.Watch(ctx, partitionKey, clientv3.WithCreatedNotify())
	require.True(t, (<-events).Created)
	s.Node(before.Leader).Kill()
	for elected := false; !elected; {
		batch, open := <-events
		require.True(t, open)
		for _, event := range batch.Events {
			var p partition
			require.NoError(t, json.Unmarshal(event.Kv.Value, &p))
			elected = p.Leader >= 0 && p.Leader != before.Leader && p.LeaderEpoch > before.LeaderEpoch
		}
	}

	_, err := view.Put(ctx, partitionKey, "{}")
	require.Error(t, err)
	_, err = view.Delete(ctx, partitionKey)
	require.Error(t, err)
	_, err = view.Txn(ctx).Then(clientv3.OpDelete(partitionKey)).Commit()
	require.Error(t, err)
	s.awaitISR(2)
	all, err := view.Get(ctx, "\x00", clientv3.WithFromKey())
	require.NoError(t, err)
	require.NotEmpty(t, all.Kvs)
	for _, kv := range all.Kvs {
		require.True(t, strings.HasPrefix(string(kv.Key), "/varve/"), "%s shows", kv.Key)
	}
}
