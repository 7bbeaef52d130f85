package replay

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/objectstore/s3/s3test"
	"varve/test/fixture"
	"varve/test/harness"
)

// readOnlyURL returns the bucket as read-only credentials see it, and the number of writes that were refused.
func readOnlyURL(t *testing.T, bucket *s3test.Server) (string, *atomic.Int64) {
	target, err := url.Parse(bucket.Endpoint())
	require.NoError(t, err)
	var writes atomic.Int64
	reads := httputil.NewSingleHostReverseProxy(target)
	reads.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		reads.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	store, err := url.Parse(bucket.URL())
	require.NoError(t, err)
	query := store.Query()
	query.Set("endpoint", front.URL)
	store.RawQuery = query.Encode()
	return store.String(), &writes
}

func TestGroupsReadFollowAndResumeWithReadOnlyCredentials(t *testing.T) {
	t.Parallel()
	bucket := fixture.Bucket(t)
	s := newSite(t, bucket.URL(), nil)
	fixture.CreateTopic(t, s.node, "orders", 2, harness.Settings{"varve.archive.compression": "zstd"})
	s.archive(s.numbered("orders", 1, 0, 100)...)

	store, writes := readOnlyURL(t, bucket)
	options := replayOptions(store)
	// The cluster's own settings may be passed on. These would make a node of it join the cluster, or expire records.
	options.Settings["varve.voters"], options.Settings["node.id"] = "1="+s.node.Address.At(s.node.Address.Raft), "7"
	options.Settings["default.replication.factor"], options.Settings["log.retention.ms"] = "3", "1"
	replay, other := fixture.Start(t, options), fixture.Start(t, replayOptions(store))

	member := consumer(t, replay, "orders", kgo.ConsumerGroup("g"), kgo.DisableAutoCommit())
	require.Equal(t, numbers(0, 100), valuesOf(fixture.Poll(t, member, 100)))
	require.NoError(t, s.node.Restart()) // which brings a new leader epoch
	s.archive(s.numbered("orders", 1, 100, 200)...)
	require.Equal(t, numbers(100, 200), valuesOf(fixture.Poll(t, member, 100)))
	require.NoError(t, member.CommitUncommittedOffsets(fixture.Context(t)))
	member.Close()

	s.archive(s.numbered("orders", 1, 200, 300)...)
	brokers, err := fixture.Admin(t, s.node).ListBrokers(fixture.Context(t))
	require.NoError(t, err)
	require.Len(t, brokers, 1)
	s.node.Kill()
	replay.Kill()
	require.NoError(t, replay.Start())
	require.Equal(t, numbers(200, 300), valuesOf(fixture.Poll(t, consumer(t, replay, "orders", kgo.ConsumerGroup("g")), 100)))
	require.Equal(t, numbers(0, 300), valuesOf(fixture.Poll(t, consumer(t, other, "orders", kgo.ConsumerGroup("g")), 300)))

	require.NoError(t, replay.Stop())
	require.Zero(t, writes.Load())
	logs, err := filepath.Glob(filepath.Join(replay.DataDir, "replay", "log", "*-[0-9]"))
	require.NoError(t, err)
	require.Len(t, logs, 1, "only the groups' offsets have a log")
	require.NotContains(t, replay.Log(), "does not change its bucket", "nothing in the node even tries")
}

func TestLookUpsAndTransactionsAreAsInTheCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.FolderStore(t.TempDir()), nil)
	fixture.CreateTopic(t, s.node, "t", 1, nil)
	for round := range 3 {
		s.archive(s.numbered("t", 0, 10*round, 10*round+10)...)
		if round < 2 {
			require.NoError(t, s.node.Restart())
		}
	}
	s.transactions("t")
	replay := s.startReplay()

	committed := consumer(t, replay, "t", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	require.Equal(t, append(numbers(0, 30), "first", "second"), valuesOf(fixture.Poll(t, committed, 32)))
	require.Equal(t, append(numbers(0, 30), "first", "aborted", "second"), valuesOf(fixture.Poll(t, consumer(t, replay, "t"), 33)))

	original, copied := fixture.Open(t, s.node, "t", 0), fixture.Open(t, replay, "t", 0)
	times := []int64{fixture.Earliest, fixture.Latest, fixture.MaxTimestamp, fixture.LatestTiered, 0, s.timeOf(1 << 20).UnixMilli()}
	for n := range 31 {
		times = append(times, s.timeOf(n).UnixMilli())
	}
	for _, at := range times {
		require.Equal(t, original.Find(t, at), copied.Find(t, at), "at time %d", at)
	}
	lastEpoch := original.Find(t, fixture.Latest).LeaderEpoch
	require.Positive(t, lastEpoch)
	for epoch := range lastEpoch + 2 {
		request := kmsg.NewPtrOffsetForLeaderEpochRequest()
		request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: "t",
			Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1, LeaderEpoch: epoch}}}}
		require.Equal(t, fixture.Do[*kmsg.OffsetForLeaderEpochResponse](t, original.Conn, 4, request),
			fixture.Do[*kmsg.OffsetForLeaderEpochResponse](t, copied.Conn, 4, request), "for epoch %d", epoch)
	}
	require.Equal(t, kerr.OffsetOutOfRange.Code, copied.Fetch(t, 1000, 1<<20).ErrorCode)
}

// awaitBounds waits until a broker has these first and next offsets for the partitions of topic t.
func awaitBounds(t *testing.T, node *harness.Node, want ...[2]int64) {
	conn := fixture.Dial(t, node)
	fixture.Eventually(t, func(t require.TestingT) {
		for index, bounds := range want {
			p := fixture.Partition{Conn: conn, Topic: "t", Index: int32(index)}
			require.Equal(t, bounds, [2]int64{p.Offset(t, fixture.Earliest), p.Offset(t, fixture.Latest)})
		}
	})
}

func TestItFollowsTopicsAndRetention(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.FolderStore(t.TempDir()), harness.Settings{"varve.archive.delete.delay.ms": "1000"})
	fixture.CreateTopic(t, s.node, "first", 1, nil)
	s.archive(s.numbered("first", 0, 0, 1)...)
	replay, admin, ctx := s.startReplay(), fixture.Admin(t, s.node), fixture.Context(t)

	fixture.CreateTopic(t, s.node, "t", 1, nil)
	s.archive(s.numbered("t", 0, 0, 10)...)
	grown, err := admin.CreatePartitions(ctx, 1, "t")
	require.NoError(t, err)
	require.NoError(t, grown.Error())
	s.archive(s.numbered("t", 1, 0, 5)...)
	awaitBounds(t, replay, [2]int64{0, 10}, [2]int64{0, 5})

	var before kadm.Offsets
	before.AddOffset("t", 0, 4, -1)
	_, err = admin.DeleteRecords(ctx, before)
	require.NoError(t, err)
	awaitBounds(t, replay, [2]int64{4, 10}, [2]int64{0, 5})
	fixture.AlterTopic(t, s.node, "t", harness.Settings{"retention.ms": "1000"})
	awaitBounds(t, replay, [2]int64{10, 10}, [2]int64{5, 5})

	_, err = admin.DeleteTopics(ctx, "t", "first")
	require.NoError(t, err)
	id := fixture.CreateTopic(t, s.node, "t", 1, nil)
	s.archive(s.numbered("t", 0, 50, 53)...)
	awaitBounds(t, replay, [2]int64{0, 3})
	require.Equal(t, numbers(50, 53), valuesOf(fixture.Poll(t, consumer(t, replay, "t"), 3)))
	topics, err := fixture.Admin(t, replay).ListTopics(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"t"}, topics.Names())
	require.Equal(t, id, topics["t"].ID)

	fixture.Eventually(t, func(t require.TestingT) {
		v := s.verify(t, 0)
		require.Empty(t, v.Orphans)
		require.Zero(t, v.Garbage.Objects+v.Undecided.Objects)
	})
}

func TestEveryWriteIsRefusedForGood(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.FolderStore(t.TempDir()), nil)
	fixture.CreateTopic(t, s.node, "t", 1, nil)
	s.archive(s.numbered("t", 0, 0, 10)...)
	replay, ctx := s.startReplay(), fixture.Context(t)

	for _, options := range [][]kgo.Opt{nil, {kgo.DisableIdempotentWrite()}} {
		err := fixture.Client(t, replay, options...).ProduceSync(ctx, &kgo.Record{Topic: "t"}).FirstErr()
		require.ErrorIs(t, err, kerr.PolicyViolation)
	}
	require.ErrorIs(t, fixture.Client(t, replay, kgo.TransactionalID("x")).BeginTransaction(), kerr.TransactionalIDAuthorizationFailed)

	for _, verb := range []string{"topic create new", "topic delete t --yes", "topic alter t --set segment.ms=100000 --yes", "topic alter t --partitions 3 --yes"} {
		outcome := fixture.Run(t, "", append([]string{fixture.Binary(t)}, strings.Fields(verb+" --brokers "+replay.Broker())...)...)
		require.NotZero(t, outcome.Status, verb)
		require.Contains(t, outcome.Stderr, "this is a replay broker", verb)
	}
	admin := fixture.Admin(t, replay)
	var before kadm.Offsets
	before.AddOffset("t", 0, 4, -1)
	deleted, err := admin.DeleteRecords(ctx, before)
	require.NoError(t, err)
	require.ErrorIs(t, deleted.Error(), kerr.PolicyViolation)
	altered, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "leader.replication.throttled.rate", Value: new("1")}})
	require.NoError(t, err)
	require.ErrorIs(t, altered[0].Err, kerr.PolicyViolation)

	metadata := kmsg.NewPtrMetadataRequest()
	metadata.AllowAutoTopicCreation, metadata.Topics = true, []kmsg.MetadataRequestTopic{{Topic: new("new")}}
	answer := fixture.Do[*kmsg.MetadataResponse](t, fixture.Dial(t, replay), 12, metadata)
	require.Equal(t, kerr.UnknownTopicOrPartition.Code, answer.Topics[0].ErrorCode)
	awaitBounds(t, replay, [2]int64{0, 10})
}

func TestItLeavesANodesDataFolderAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.FolderStore(t.TempDir()), nil)
	fixture.CreateTopic(t, s.node, "t", 1, nil)
	s.archive(s.numbered("t", 0, 0, 10)...)
	replay := fixture.Prepare(t, replayOptions(s.node.Store))
	replay.DataDir, replay.Settings["metadata.log.dir"] = s.node.DataDir, filepath.Join(s.node.DataDir, "metadata")
	require.NoError(t, replay.Start())
	awaitBounds(t, replay, [2]int64{0, 10})
	require.NoError(t, s.node.Restart())
	require.Equal(t, numbers(0, 10), valuesOf(fixture.Poll(t, consumer(t, s.node, "t"), 10)))
}

func TestAWrongStoreEndsTheStart(t *testing.T) {
	t.Parallel()
	for store, want := range map[string]string{"": "pass --store", harness.FolderStore(t.TempDir()): "the store holds no archive"} {
		require.ErrorContains(t, fixture.Prepare(t, replayOptions(store)).Start(), want)
	}
}
