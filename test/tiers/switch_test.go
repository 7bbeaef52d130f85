package tiers

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

// awaitUpload waits until all that the node leads is in the bucket, with its commit records.
func (h *history) awaitUpload(t *testing.T) {
	fixture.Eventually(t, func(t require.TestingT) {
		require.Equal(t, h.end-1, h.Offset(t, fixture.LatestTiered))
		unarchived, err := h.node.Metric("varve_log_unarchived_bytes")
		require.NoError(t, err)
		require.Zero(t, unarchived)
	})
}

func TestTieringIsSwitchedOnPausedAndOffOnALiveTopic(t *testing.T) {
	t.Parallel()
	node, bucket := startDeleting(t)
	archived := func() int64 { return total(harness.Files(filepath.Join(bucket, "segments"))) }
	h := newHistory(t, node, "events", harness.Settings{"remote.storage.enable": "false", "varve.archive.lag.ms": "100"})
	set := func(settings harness.Settings) { fixture.AlterTopic(t, node, h.Topic, settings) }
	h.writeBlocks(t, 2, 0)
	require.Zero(t, archived())

	// On: what was written before goes too.
	set(harness.Settings{"remote.storage.enable": "true", "local.retention.ms": "1"})
	h.AwaitEviction(t)
	onlyArchived := h.end

	// Paused: both tiers stay readable, and the bucket does not grow.
	set(harness.Settings{"remote.log.copy.disable": "true", "local.retention.ms": "-2"})
	h.restart(t)
	h.writeBlocks(t, 3, 0)
	h.requireContent(t)
	require.Equal(t, onlyArchived-1, h.Offset(t, fixture.LatestTiered))
	set(harness.Settings{"remote.log.copy.disable": "false"})
	h.awaitUpload(t)

	// Off: refused until the loss is asked for by name, and then only what is not on disk is lost.
	off := []kadm.AlterConfig{{Name: "remote.storage.enable", Value: new("false")}}
	altered, err := fixture.Admin(t, node).AlterTopicConfigs(fixture.Context(t), off, h.Topic)
	require.NoError(t, err)
	require.ErrorIs(t, altered[0].Err, kerr.InvalidConfig)
	require.Contains(t, altered[0].ErrMessage, "remote.log.delete.on.disable=true")
	set(harness.Settings{"remote.log.delete.on.disable": "true"})
	h.requireContent(t)
	set(harness.Settings{"remote.storage.enable": "false"})
	fixture.Eventually(t, func(t require.TestingT) { require.Zero(t, archived()) })
	h.start = onlyArchived
	h.writeBlocks(t, 1, 0)
	h.requireContent(t)
	h.crash(t)
	h.requireContent(t)

	// On again: the records that were archived once are archived anew before they leave the disk.
	set(harness.Settings{"remote.storage.enable": "true", "local.retention.ms": "1"})
	h.AwaitEviction(t)
	h.requireContent(t)
	fixture.Output(t, "", fixture.Binary(t), "archive", "verify", "--store", "file://"+bucket)
}

func TestANodeWithoutTieringDiscardsNoArchive(t *testing.T) {
	t.Parallel()
	node, _ := startDeleting(t)
	settings := fixture.Evicting()
	settings["remote.log.delete.on.disable"] = "true"
	h := newHistory(t, node, "events", settings)
	h.writeBlocks(t, 2, 0)
	h.AwaitEviction(t)
	node.Settings["remote.log.storage.system.enable"] = "false"
	h.restart(t)
	h.writeBlocks(t, 2, 0)
	h.requireContent(t)
}

func TestWhatAStopOfTieringLeavesSurvivesElectionsAndCanBeCopied(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	cluster := fixture.StartCluster(t, 3, harness.Options{Store: harness.FolderStore(bucket), Settings: harness.Settings{"varve.archive.delete.delay.ms": "0"}})
	admin := fixture.Admin(t, cluster.Node(1))
	_, err := admin.CreateTopic(fixture.Context(t), 1, 1, map[string]*string{"varve.archive.lag.ms": new("100")}, "events")
	require.NoError(t, err)
	h := &history{Partition: fixture.Partition{Topic: "events"}}
	// The first of the replicas must be the leader, or the only one.
	place := func(replicas ...int32) {
		moved, err := admin.AlterPartitionAssignments(fixture.Context(t), kadm.AlterPartitionAssignmentsReq{"events": {0: replicas}})
		require.NoError(t, errors.Join(err, moved.Error()))
		h.node = cluster.Node(replicas[0])
		fixture.Eventually(t, func(c require.TestingT) {
			topics, err := fixture.Admin(t, h.node).ListTopics(fixture.Context(t), "events")
			require.NoError(c, err)
			require.ElementsMatch(c, replicas, topics["events"].Partitions[0].ISR)
		})
		h.reconnect(t)
	}
	writeTen := func() {
		h.write(t, batch.Build(slices.Repeat([]batch.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte("x")}}, 10)...))
		h.awaitUpload(t)
	}
	tier := func(on string) {
		fixture.AlterTopic(t, h.node, h.Topic, harness.Settings{"remote.storage.enable": on, "remote.log.delete.on.disable": "true"})
	}
	stop := func(start int64) {
		tier("false")
		fixture.Eventually(t, func(t require.TestingT) {
			require.Equal(t, start, h.Offset(t, fixture.Earliest))
			require.Empty(t, harness.Files(filepath.Join(bucket, "segments")))
		})
		h.start = start
	}

	place(1)
	writeTen()
	place(1, 2) // which starts at the archive's end
	writeTen()
	stop(10)
	place(2)
	h.requireContent(t)

	// Now the archive that is discarded starts inside a batch.
	tier("true")
	h.awaitUpload(t)
	deleted, err := admin.DeleteRecords(fixture.Context(t), kadm.Offsets{"events": {0: {At: 15}}})
	require.NoError(t, errors.Join(err, deleted.Error()))
	stop(15)
	place(3)
	h.requireContent(t)
}
