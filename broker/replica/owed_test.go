package replica_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/broker/commitlog/disk/memdisk"
	"varve/wire/batch"
	"varve/wire/kafka"
)

func TestMarkersLostWithEveryDiskTakeTheOutcomesThatTheArchiveHas(t *testing.T) {
	n := newNode(t, map[string]string{"segment.bytes": "1024", "local.retention.ms": "0"})
	require.NoError(t, n.start())
	committer, aborter := kafka.Producer{ID: 5}, kafka.Producer{ID: 6}
	write := func(producer kafka.Producer, sequence int32) {
		require.True(t, n.partition().Open("mine", producer, sequence).Confirm())
		require.NoError(t, n.writeInTransaction(producer, sequence))
	}
	end := func(producer kafka.Producer, commit bool) {
		_, err := n.partition().WriteMarker(producer, batch.Marker{Commit: commit}, false)
		require.NoError(t, err)
		n.work()
	}
	write(committer, 0)
	end(committer, false)
	write(committer, 1)
	write(aborter, 0)
	_, err := n.write(batch.Build(batch.Record{Timestamp: n.now.UnixMilli(), Value: []byte(strings.Repeat("x", 650))}), true)
	require.NoError(t, err)
	end(committer, true)
	end(aborter, false)
	n.pass(2 * time.Second)
	n.pass(2 * time.Second)
	require.EqualValues(t, 5, n.partition().Status().Archived, "the markers are to be all that is not archived")

	n.disk = memdisk.New()
	require.NoError(t, n.start())
	n.pass(time.Second)
	fetched, err := n.fetch(5)
	require.NoError(t, err)
	defer fetched.Release()
	require.EqualValues(t, 7, fetched.LastStable)
	rest, err := fetched.Bytes()
	require.NoError(t, err)
	var outcomes []string
	for len(rest) > 0 {
		var b batch.Batch
		b, rest, err = batch.Cut(rest)
		require.NoError(t, err)
		marker, err := b.Marker()
		require.NoError(t, err)
		outcomes = append(outcomes, fmt.Sprint(b.ProducerID(), marker.Commit))
	}
	require.Equal(t, []string{"5 true", "6 false"}, outcomes)
}
