package replica_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/broker/replica"
	"varve/metadata/model"
	"varve/metadata/settings"
	"varve/objectstore"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// rewriter starts a node with a compacted, tiered topic, each of whose batches is uploaded on its own.
func rewriter(t *testing.T, bytesPerSecond int, more ...string) *node {
	n := newNode(t, compacting(append(more, "varve.archive.lag.ms", "1")...))
	var err error
	n.settings, _, err = settings.Load(settings.Sources{Flags: []string{
		"log.cleaner.backoff.ms=0", fmt.Sprint("varve.archive.rewrite.bytes.per.second=", bytesPerSecond)}})
	require.NoError(t, err)
	require.NoError(t, n.start())
	return n
}

func (n *node) archive(batches ...batch.Batch) {
	for _, b := range batches {
		_, err := n.write(b, true)
		require.NoError(n.t, err)
		n.pass(replica.TickInterval)
	}
}

func (n *node) alter(name, value string) {
	topic := n.Image().Topic("orders")
	config := maps.Clone(topic.Config)
	config[name] = value
	n.apply(model.SetTopicConfig(topic, config))
	n.work()
}

func (n *node) idle(seconds int) {
	for range seconds {
		n.pass(time.Second)
	}
}

// records returns every record that a consumer is sent, as key=value.
func (n *node) records() (records []string) {
	for next := kafka.Offset(0); next < n.partition().Status().HighWatermark; {
		fetched, err := n.fetch(next)
		require.NoError(n.t, err)
		data, err := fetched.Bytes()
		fetched.Release()
		require.NoError(n.t, err)
		require.Positive(n.t, batch.Batch(data).Count(), "the answer at offset %d starts with an empty batch", next)
		for next = fetched.Next; len(data) > 0; data = data[batch.Batch(data).Size():] {
			require.NoError(n.t, batch.Batch(data[:batch.Batch(data).Size()]).Records(func(r batch.Record) bool {
				records = append(records, fmt.Sprintf("%s=%s", r.Key, r.Value))
				return true
			}))
		}
	}
	return records
}

func TestASlowPassKeepsToItsRateAndHoldsUpNoUpload(t *testing.T) {
	const objects = 20
	big := func(key string) batch.Batch { return set(key, string(make([]byte, 500))) }
	n := rewriter(t, 64<<10, "cleanup.policy", "delete", "retention.ms", "-1") // an object a second
	for i := range objects {
		n.archive(big(fmt.Sprint(i)))
	}
	n.alter("cleanup.policy", "compact")
	began := n.now
	for n.Image().Archive(orders).CleanedTo < objects {
		n.archive(big("more"))
		require.Equal(t, n.partition().Status().End, n.Image().Archive(orders).End)
	}
	require.InDelta(t, 2*objects, n.now.Sub(began).Seconds(), 5, "each object is read twice")
}

func TestACompactedArchiveComesToRestWithoutLocalCopies(t *testing.T) {
	n := rewriter(t, 1<<30)
	n.archive(set("gone", "old"), set("kept", "1"), set("gone", ""), set("kept", "2"))
	n.idle(10)
	require.Equal(t, []string{"kept=2"}, n.records())
	require.Zero(t, n.partition().Status().LocalBytes)

	before := n.store.Counts()
	require.Positive(t, before.ByOp[objectstore.OpDelete])
	require.NoError(t, n.start())
	n.idle(10)
	require.Equal(t, before.Calls, n.store.Counts().Calls, "a restart costs a partition at rest no request")
}

func TestTombstoneStaysOnDiskWhileTheArchiveHasWhatItEnds(t *testing.T) {
	n := rewriter(t, 1<<30)
	n.archive(set("gone", "old"))
	n.idle(5)
	n.alter("remote.log.copy.disable", "true")
	n.archive(set("gone", ""), set("kept", "1"), set("kept", "2"))
	n.idle(10)
	require.Equal(t, []string{"gone=old", "gone=", "kept=2"}, n.records())

	n.alter("remote.log.copy.disable", "false")
	n.idle(10)
	require.Equal(t, []string{"kept=2"}, n.records())
}
