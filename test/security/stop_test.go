package security

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

func TestACleanStopAnswersAWriteThatCameByTLS(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartCluster(t, 1, harness.Options{Security: fixture.Security(t, harness.TLS),
		Settings: harness.Settings{"controlled.shutdown.enable": "false", "broker.session.timeout.ms": "600000"}})
	leader := cluster.Node(1)
	follower, err := cluster.Add()
	require.NoError(t, err)
	require.NoError(t, follower.Start())
	created, err := (&kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1, 2}}}}}}).RequestWith(fixture.Context(t), fixture.Client(t, leader))
	require.NoError(t, err)
	require.Zero(t, created.Topics[0].ErrorCode)

	// With its follower frozen, the leader takes the write and cannot acknowledge it yet.
	partition := fixture.Open(t, leader, "t", 0)
	require.NoError(t, follower.Freeze())
	request := partition.ProduceRequest(batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte("taken")}))
	request.Version, request.TimeoutMillis = fixture.ProduceVersion, 1000 // well within the time that a stop allows
	pending, err := partition.Conn.Send(request)
	require.NoError(t, err)
	fixture.Eventually(t, func(t require.TestingT) {
		size, err := leader.Metric("varve_log_size_bytes")
		require.NoError(t, err)
		require.Positive(t, size)
	})
	require.NoError(t, leader.Stop())
	_, err = partition.Conn.Receive(pending)
	require.NoError(t, err)
	require.NoError(t, partition.Conn.AwaitClose())
}
