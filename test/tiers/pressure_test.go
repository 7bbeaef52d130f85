package tiers

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/objectstore/s3/s3test"
	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

const logLimit = 20 * blockBytes

func limitedLogs(bucket *s3test.Server) harness.Options {
	return harness.Options{Store: bucket.URL(), Settings: harness.Settings{"varve.log.bytes": strconv.Itoa(logLimit)}}
}

// fill writes blocks until one is refused as a full disk's.
func (h *history) fill(t *testing.T, atMost int) {
	for range atMost {
		value := make([]byte, blockBytes)
		_, _ = rand.NewChaCha8([32]byte{byte(h.end), 1}).Read(value)
		b := batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: value})
		answer := h.Produce(t, b)
		if answer.ErrorCode != 0 {
			refusal := kerr.ErrorForCode(answer.ErrorCode)
			require.ErrorIs(t, refusal, kerr.KafkaStorageError)
			require.True(t, kerr.IsRetriable(refusal))
			require.Contains(t, *answer.ErrorMessage, "is full")
			return
		}
		h.took(t, b, answer.BaseOffset)
	}
	require.FailNow(t, "the disk never filled")
}

// outlastOutage fills a disk that has room for about that many blocks, while the bucket is down.
func outlastOutage(t *testing.T, node *harness.Node, bucket *s3test.Server, room int) {
	// Neither topic ever drops a local segment by its own settings.
	old, h := newHistory(t, node, "old", harness.Settings{"varve.archive.lag.ms": "100"}), newHistory(t, node, "new", nil)
	old.writeBlocks(t, room/2, 0)
	old.awaitUpload(t)
	require.Zero(t, old.Offset(t, fixture.EarliestLocal))

	bucket.SetOutage(s3test.Refuse)
	h.fill(t, 2*room)
	fixture.Eventually(t, func(c require.TestingT) {
		h.fill(t, room) // only as much is dropped as the writes call for
		require.Equal(c, old.end, old.Offset(c, fixture.EarliestLocal))
		require.Greater(c, h.end, int64(room*3/4), "what was archived must have made room")
	})
	// A refusal can come before the node has measured what it freed, so only its own word shows that nothing is left.
	fixture.Eventually(t, func(c require.TestingT) {
		h.fill(t, room)
		left, err := node.Metric("varve_log_room_bytes")
		require.NoError(c, err)
		require.Zero(c, left)
		require.Contains(c, node.Log(), "the disk is full")
	})
	require.Zero(t, h.Offset(t, fixture.EarliestLocal), "what is not archived must stay")
	h.requireContent(t)
	group := fixture.Client(t, node, kgo.ConsumeTopics(h.Topic), kgo.ConsumerGroup("readers"))
	fixture.Poll(t, group, 1)
	require.NoError(t, group.CommitUncommittedOffsets(fixture.Context(t)), "consumers go on")

	// An ordinary producer sees only a delay, and then writes more than the disk holds.
	producer, results := fixture.Client(t, node, kgo.DefaultProduceTopic("late"), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(100*time.Millisecond)), make(chan error, room)
	fixture.CreateTopic(t, node, "late", 1, nil)
	for range room {
		producer.Produce(t.Context(), kgo.SliceRecord(make([]byte, blockBytes)), func(_ *kgo.Record, err error) { results <- err })
	}
	bucket.SetOutage(s3test.Up)
	require.NoError(t, producer.Flush(fixture.Context(t)))
	for range room {
		require.NoError(t, <-results)
	}
	require.EqualValues(t, room, fixture.Open(t, node, "late", 0).Offset(t, fixture.Latest))
	old.requireContent(t)
	h.requireContent(t)
}

func TestFullLogsRefuseWritesLoseNothingAndRecover(t *testing.T) {
	t.Parallel()
	bucket := fixture.Bucket(t)
	node := fixture.Start(t, limitedLogs(bucket))
	outlastOutage(t, node, bucket, logLimit/blockBytes)
}

func TestTheOldestArchivedSegmentsMakeRoom(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, limitedLogs(fixture.Bucket(t)))
	var topics []*history
	for i := range 3 {
		h := newHistory(t, node, fmt.Sprint("topic-", 3-i), harness.Settings{"varve.archive.lag.ms": "100"})
		h.writeBlocks(t, 6, 0)
		h.awaitUpload(t)
		topics = append(topics, h)
	}
	// Of 18 blocks, 15 leave a fifth of the limit free.
	fixture.Eventually(t, func(t require.TestingT) {
		require.GreaterOrEqual(t, topics[0].Offset(t, fixture.EarliestLocal), int64(3))
	})
	for _, h := range topics[1:] {
		require.Zero(t, h.Offset(t, fixture.EarliestLocal))
	}
	topics[0].requireContent(t)
}

// The leader cannot do without the follower, whose disk fills in the middle of the leader's segment.
func TestAFollowerWithAFullDiskStopsCopyingAndCatchesUp(t *testing.T) {
	t.Parallel()
	bucket := fixture.Bucket(t)
	cluster := fixture.StartCluster(t, 3, harness.Options{Store: bucket.URL(), Settings: harness.Settings{"replica.lag.time.max.ms": "1000"}})
	admin := fixture.Admin(t, cluster.Nodes[0])
	_, err := admin.CreateTopic(fixture.Context(t), 1, 2, map[string]*string{"min.insync.replicas": new("2")}, "events")
	require.NoError(t, err)
	var replicas []int32
	fixture.Eventually(t, func(c require.TestingT) {
		topics, err := fixture.Admin(t, cluster.Nodes[0]).ListTopics(fixture.Context(t), "events")
		require.NoError(c, err)
		replicas = topics["events"].Partitions[0].Replicas
		require.Len(c, replicas, 2)
	})
	leader, small := fixture.Open(t, cluster.Node(replicas[0]), "events", 0), cluster.Node(replicas[1])
	altered, err := fixture.Admin(t, small).AlterBrokerConfigs(fixture.Context(t),
		[]kadm.AlterConfig{{Name: "varve.log.bytes", Value: new(strconv.Itoa(logLimit / 4))}}, small.ID)
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
	fixture.Eventually(t, func(t require.TestingT) {
		room, err := small.Metric("varve_log_room_bytes")
		require.NoError(t, err)
		require.LessOrEqual(t, room, float64(logLimit/4))
	})

	block := batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: make([]byte, blockBytes)})
	fixture.Eventually(t, func(t require.TestingT) {
		require.ErrorIs(t, kerr.ErrorForCode(leader.Produce(t, block).ErrorCode), kerr.NotEnoughReplicas)
		require.Greater(t, total(small.Segments()), int64(logLimit/5))
	})
	require.Less(t, total(small.Segments()), int64(logLimit/2))

	fixture.AlterTopic(t, small, "events", harness.Settings{"varve.archive.lag.ms": "100"})
	for range logLimit / blockBytes / 2 {
		fixture.Eventually(t, func(t require.TestingT) { leader.Append(t, block) })
	}
	require.Less(t, total(small.Segments()), int64(logLimit/2))
}
