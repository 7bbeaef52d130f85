package replica_test

import (
	"maps"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/replica"
	"varve/metadata/model"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// tierings are the ways of keeping one partition, which must all look the same.
var tierings = map[string]map[string]string{
	"local":   {"remote.storage.enable": "false"},
	"both":    {},
	"evicted": {"local.retention.ms": "0"},
}

// minutely starts a node and writes ten records of about 1,000 bytes, a segment and a minute each.
func minutely(t *testing.T, tiering map[string]string, setting, value string) *node {
	topic := map[string]string{"segment.bytes": "1100", setting: value}
	maps.Copy(topic, tiering)
	n := newNode(t, topic)
	require.NoError(t, n.start())
	for range 10 {
		n.pass(time.Minute)
		_, err := n.write(batch.Build(batch.Record{Timestamp: n.now.UnixMilli(), Value: make([]byte, 930)}), true)
		require.NoError(t, err)
	}
	n.pass(time.Second)
	n.pass(time.Second)
	return n
}

func (n *node) requireStart(want kafka.Offset) {
	found, err := n.partition().Lookup(n.t.Context(), replica.Lookup{Timestamp: replica.Earliest, LeaderEpoch: kafka.NoEpoch})
	require.NoError(n.t, err)
	require.Equal(n.t, want, found.Offset)
	_, err = n.fetch(want - 1)
	require.ErrorIs(n.t, err, kerr.OffsetOutOfRange)
	require.Len(n.t, n.values(), int(10-want))
}

func TestRetentionIsTheSameInEveryTier(t *testing.T) {
	for name, tiering := range tierings {
		t.Run(name, func(t *testing.T) {
			minutely(t, tiering, "retention.bytes", "3500").requireStart(6)

			n := minutely(t, tiering, "retention.ms", "150000")
			n.requireStart(7)
			n.pass(time.Hour)
			n.pass(time.Second)
			n.requireStart(10)
			require.Zero(t, n.partition().Status().LocalBytes)
		})
	}
}

func TestDeleteRecordsSurvivesACrashWithTheBucketDown(t *testing.T) {
	for name, tiering := range tierings {
		t.Run(name, func(t *testing.T) {
			n := minutely(t, tiering, "retention.ms", "-1")
			n.store.SetDown(true)
			_, err := n.partition().DeleteRecords(t.Context(), 11)
			require.ErrorIs(t, err, kerr.OffsetOutOfRange)
			for _, before := range []kafka.Offset{4, 2} {
				start, err := n.partition().DeleteRecords(t.Context(), before)
				require.NoError(t, err)
				require.EqualValues(t, 4, start)
			}
			n.disk = n.disk.Kill()
			require.NoError(t, n.start())
			n.requireStart(4)
		})
	}
}

func TestExpiredDataGoesEvenWithTheBucketDown(t *testing.T) {
	n := minutely(t, tierings["evicted"], "retention.ms", "3600000")
	n.store.SetDown(true)
	n.pass(time.Hour - time.Minute)
	require.NotZero(t, n.partition().Status().LocalBytes)
	n.pass(2 * time.Minute)
	require.Zero(t, n.partition().Status().LocalBytes)
	n.requireStart(10)
}

func TestDeletedTopicLeavesNoFolder(t *testing.T) {
	n := minutely(t, tierings["both"], "retention.ms", "-1")
	p := n.partition()
	n.apply(model.DeleteTopic(n.Image().Topic("orders"), n.now), nil)
	n.work()
	_, err := p.Produce(batch.Build(batch.Record{}), true, nil)
	require.ErrorIs(t, err, kerr.NotLeaderForPartition)
	require.Empty(t, n.set.Partitions())
	names, err := n.disk.List("log")
	require.NoError(t, err)
	require.Equal(t, []string{"identity.json"}, names)
}

func TestRetentionFreesAFullDisk(t *testing.T) {
	n := minutely(t, tierings["local"], "retention.ms", "3600000")
	n.disk.Fault = func(op, name string) error {
		if op == "write" && !strings.HasSuffix(name, "marks") { // which is written in place
			return syscall.ENOSPC
		}
		return nil
	}
	n.pass(2 * time.Hour)
	n.requireStart(9)
	n.disk.Fault = nil
	n.pass(time.Second)
	n.requireStart(10)
}
