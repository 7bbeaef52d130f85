package limits

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

func record(topic string, size int) *kgo.Record {
	return &kgo.Record{Topic: topic, Value: make([]byte, size)}
}

func isServed(conn *harness.Conn) bool {
	_, err := conn.Do(new(kmsg.MetadataRequest))
	return err == nil
}

func TestConnectionsThatHaveNotLoggedInMakeWay(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"max.connections", "max.connections.per.ip"} {
		node := fixture.Start(t, harness.Options{Security: fixture.Security(t, harness.SASLPlaintext), Settings: harness.Settings{setting: "2"}})
		strangers := []*harness.Conn{fixture.Dial(t, node), fixture.Dial(t, node)}
		for _, stranger := range strangers {
			fixture.Do[*kmsg.ApiVersionsResponse](t, stranger, 0, new(kmsg.ApiVersionsRequest))
		}
		var members []*harness.Conn
		for _, stranger := range strangers {
			member := fixture.Dial(t, node)
			require.NoError(t, member.Login(harness.AdminUser, harness.AdminPassword))
			require.NoError(t, stranger.AwaitClose())
			members = append(members, member)
		}
		require.Error(t, fixture.Dial(t, node).Login(harness.AdminUser, harness.AdminPassword))
		require.True(t, isServed(members[0]) && isServed(members[1]))
	}
}

func TestConnectionsOfOneUser(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{Settings: harness.Settings{"varve.max.connections.per.user": "1"}})
	first := fixture.Dial(t, node)
	require.True(t, isServed(first))
	require.False(t, isServed(fixture.Dial(t, node)))
	require.NoError(t, first.Close())
	fixture.Eventually(t, func(c require.TestingT) { require.True(c, isServed(fixture.Dial(t, node))) })
	require.Contains(t, node.Log(), "varve.max.connections.per.user")
}

func TestPartitionsAndProducerIDs(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{Settings: harness.Settings{
		"varve.max.partitions": "20", "varve.max.partitions.per.prefix": "red.: 6, blue.:100", "varve.max.producer.id.rate": "1",
	}})
	var created atomic.Int32
	var racers sync.WaitGroup
	for i := range 8 {
		admin := fixture.Admin(t, node)
		racers.Go(func() {
			if _, err := admin.CreateTopic(fixture.Context(t), 2, 1, nil, "red."+strconv.Itoa(i)); err == nil {
				created.Add(2)
			}
		})
	}
	racers.Wait()
	require.EqualValues(t, 6, created.Load())
	fixture.CreateTopic(t, node, "blue.0", 14, nil)
	grown, err := fixture.Admin(t, node).CreatePartitions(fixture.Context(t), 1, "blue.0")
	require.NoError(t, err)
	require.ErrorIs(t, grown["blue.0"].Err, kerr.PolicyViolation)
	require.Contains(t, grown["blue.0"].ErrMessage, "the 20 of varve.max.partitions")

	conn := fixture.Dial(t, node)
	fixture.Eventually(t, func(t require.TestingT) {
		reply := fixture.Do[*kmsg.InitProducerIDResponse](t, conn, 4, kmsg.NewPtrInitProducerIDRequest())
		require.Zero(t, reply.ErrorCode)
		require.Positive(t, reply.ThrottleMillis)
	})
}
