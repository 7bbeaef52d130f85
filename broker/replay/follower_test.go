package replay

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"varve/broker/catalog"
	"varve/metadata/model"
	"varve/objectstore"
	"varve/objectstore/faulty"
	"varve/objectstore/memory"
	"varve/tiering"
	"varve/tiering/layout"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// keyspace is the metadata of a cluster of one node.
type keyspace struct {
	*model.Memory
	t *testing.T
}

func newKeyspace(t *testing.T, id string) keyspace {
	k := keyspace{model.NewMemory(), t}
	k.commit(model.CreateCluster(k.Image(), id, []kafka.NodeID{1}), nil)
	txn, _, err := model.Register(k.Image(), model.Registration{ID: 1})
	k.commit(txn, err)
	k.commit(model.Activate(k.Image().Broker(1)), nil)
	return k
}

func (k keyspace) commit(txn model.Txn, err error) {
	require.NoError(k.t, err)
	_, err = k.Commit(txn)
	require.NoError(k.t, err)
}

// ends gives where each partition's archive ends, by topic name.
func (k keyspace) ends() map[string][]kafka.Offset {
	ends := map[string][]kafka.Offset{}
	for p := range k.Image().Partitions() {
		var end kafka.Offset
		if archive := k.Image().Archive(p.ID()); archive != nil {
			end = archive.End
		}
		ends[p.Topic] = append(ends[p.Topic], end)
	}
	return ends
}

// cluster writes to a bucket with the code that a real one runs.
type cluster struct {
	keyspace
	store    objectstore.Store
	archive  *tiering.Archive
	epoch    kafka.LeaderEpoch
	pointers map[kafka.PartitionID]segment.Pointer
}

func newCluster(t *testing.T, store objectstore.Store, generation int32) *cluster {
	id := fmt.Sprint("cluster", generation)
	c := &cluster{keyspace: newKeyspace(t, id), store: store, pointers: map[kafka.PartitionID]segment.Pointer{}}
	if generation > 1 {
		c.commit(model.BeginRestore(c.Image(), int(generation), "", nil))
	}
	var err error
	c.archive, err = tiering.New(tiering.Config{Store: store, Meter: noop.Meter{}, Owner: tiering.Owner{Generation: generation, ClusterID: id}})
	require.NoError(t, err)
	require.NoError(t, c.archive.Claim(t.Context()))
	return c
}

func (c *cluster) publish() {
	require.NoError(c.t, catalog.NewKeeper(catalog.Config{Store: c.store, Archive: c.archive, Image: c.Image}).Publish(c.t.Context()))
}

func (c *cluster) create(name string, id byte, partitions int) {
	c.commit(model.CreateTopic(c.Image(), model.Topic{Name: name, ID: kafka.TopicID{id}}, slices.Repeat([][]kafka.NodeID{{1}}, partitions), 1))
	c.publish()
}

// upload archives one more record, under a new leader epoch.
func (c *cluster) upload(topic byte, index int32) segment.Pointer {
	id := kafka.PartitionID{Topic: kafka.TopicID{topic}, Index: index}
	c.epoch++
	b, from := batch.Build(batch.Record{}), c.pointers[id]
	b.Place(from.End, c.epoch)
	writer := c.archive.Writer(id, c.epoch, func(context.Context, segment.Pointer, segment.Pointer) error { return nil })
	next, err := writer.Append(c.t.Context(), from, segment.Sealed{
		Range: segment.Range{File: bytes.NewReader(b), Len: int64(len(b))},
		Start: b.Start(), End: b.End(), Epochs: segment.Epochs{{Epoch: c.epoch, Start: b.Start()}},
	}, time.UnixMilli(1))
	require.NoError(c.t, err)
	c.pointers[id] = next
	return next
}

type broker struct {
	keyspace
	*Follower
	store *faulty.Store
}

func startBroker(t *testing.T, store objectstore.Store) *broker {
	b := &broker{keyspace: newKeyspace(t, "replay"), store: faulty.Wrap(store)}
	require.NoError(t, b.start())
	return b
}

func (b *broker) start() (err error) {
	b.Follower, err = Start(b.t.Context(), Config{
		Source: b.store, Node: 1, Image: b.Memory.Image, Logger: slog.New(slog.DiscardHandler), Meter: noop.Meter{},
		Update: func(_ context.Context, build func(*model.Image) (model.Txn, error)) error {
			txn, err := build(b.Memory.Image())
			if err == nil && !txn.Empty() {
				_, err = b.Commit(txn)
			}
			return err
		},
	})
	return err
}

type ends = map[string][]kafka.Offset

func (b *broker) requireAfterPoll(want ends) {
	b.t.Helper()
	b.Poll(b.t.Context())
	require.Equal(b.t, want, b.ends())
}

func TestTopicsAndPointersFollowTheBucket(t *testing.T) {
	store := memory.New()
	c := newCluster(t, store, 1)
	c.create(kafka.OffsetsTopic, 9, 1)
	c.create("a", 1, 2)
	c.upload(1, 1)
	b := startBroker(t, store)
	require.Equal(t, ends{"a": {0, 1}}, b.ends())

	c.commit(model.AddPartitions(c.Image(), c.Image().Topic("a"), [][]kafka.NodeID{{1}}, 1))
	c.commit(model.SetTopicConfig(c.Image().Topic("a"), map[string]string{"retention.ms": "5"}))
	c.create("b", 2, 1)
	c.upload(1, 2)
	last := c.upload(1, 1)
	b.requireAfterPoll(ends{"a": {0, 2, 1}, "b": {0}})
	image := b.Memory.Image()
	require.Equal(t, "5", image.Topic("a").Config["retention.ms"])
	require.Equal(t, last.LastEpoch, image.Partition(kafka.PartitionID{Topic: kafka.TopicID{1}, Index: 1}).LeaderEpoch)

	c.commit(model.DeleteTopic(c.Image().Topic("a"), time.Time{}), nil)
	c.commit(model.DeleteTopic(c.Image().Topic("b"), time.Time{}), nil)
	c.create("a", 3, 1)
	b.requireAfterPoll(ends{"a": {0}})
	require.Empty(t, b.Memory.Image().Tombstones())
}

func TestAQuietBucketCostsTwoListingsAndNoWrite(t *testing.T) {
	store := memory.New()
	c := newCluster(t, store, 1)
	c.create("a", 1, 50)
	for index := range int32(50) {
		c.upload(1, index)
	}
	b := startBroker(t, store)
	before, revision := b.store.Counts().Calls, b.Memory.Image().Revision()
	b.Poll(t.Context())
	require.Equal(t, before+2, b.store.Counts().Calls)
	require.Equal(t, revision, b.Memory.Image().Revision())

	c.upload(1, 7)
	b.Poll(t.Context())
	require.Equal(t, before+2+4, b.store.Counts().Calls, "the markers and one root as well")
}

func TestASupersededClusterIsNotFollowed(t *testing.T) {
	store := memory.New()
	old := newCluster(t, store, 1)
	old.create("a", 1, 2)
	atRestore := old.upload(1, 0)
	b := startBroker(t, store)

	restored := newCluster(t, store, 2)
	old.upload(1, 0)
	old.upload(1, 0)
	old.upload(1, 1)
	old.create("late", 2, 1)
	b.requireAfterPoll(ends{"a": {1, 0}})
	// One that starts now cannot tell which of the old cluster's commits came late.
	fresh, id := startBroker(t, store), kafka.PartitionID{Topic: kafka.TopicID{1}}
	epoch := fresh.Memory.Image().Partition(id).LeaderEpoch

	restored.create("a", 1, 2)
	restored.pointers[id] = atRestore
	restored.upload(1, 0)
	restored.upload(1, 1)
	b.requireAfterPoll(ends{"a": {2, 1}})
	fresh.requireAfterPoll(ends{"a": {2, 1}})
	require.Greater(t, fresh.Memory.Image().Partition(id).LeaderEpoch, epoch, "consumers must check their positions")
}

func TestAnUnreadableRootNeverPassesForAnEmptyPartition(t *testing.T) {
	store := memory.New()
	c := newCluster(t, store, 1)
	c.create("a", 1, 2)
	c.create("b", 2, 1)
	c.upload(2, 0)
	root := layout.Manifests.Partition(kafka.PartitionID{Topic: kafka.TopicID{1}}) + c.upload(1, 0).Root
	damaged := store.Clone()
	require.NoError(t, damaged.Delete(t.Context(), root))
	b := startBroker(t, damaged)
	require.Equal(t, ends{"b": {1}}, b.ends())

	body, err := store.Get(t.Context(), root, 0, objectstore.ToEnd)
	require.NoError(t, err)
	var data bytes.Buffer
	_, err = data.ReadFrom(body)
	require.NoError(t, err)
	require.NoError(t, damaged.Create(t.Context(), root, data.Bytes()))
	b.requireAfterPoll(ends{"a": {1, 0}, "b": {1}})
}

func TestAnyFailedRequestIsMadeUpFor(t *testing.T) {
	for n, reached := 0, true; reached; n++ {
		store := memory.New()
		c := newCluster(t, store, 1)
		c.create("a", 1, 1)
		c.upload(1, 0)
		b := startBroker(t, store)
		c.create("b", 2, 1)
		c.upload(1, 0)
		c.upload(2, 0)

		seq := b.store.Counts().Calls + n
		b.store.SetHook(faulty.FailAt(seq, faulty.CutShort))
		b.Poll(t.Context())
		reached = b.store.Counts().Calls > seq
		require.NotZero(t, b.ends()["a"][0])
		require.NotEqual(t, []kafka.Offset{0}, b.ends()["b"])
		b.store.SetHook(nil)
		b.requireAfterPoll(ends{"a": {2}, "b": {1}})
	}
}

func TestReadOnlyRefusesEveryWrite(t *testing.T) {
	inner := faulty.Wrap(memory.New())
	store := ReadOnly(inner)
	require.ErrorIs(t, store.Put(t.Context(), "a", bytes.NewReader(nil), 0), errReadOnly)
	require.ErrorIs(t, store.Create(t.Context(), "a", nil), errReadOnly)
	require.ErrorIs(t, store.Delete(t.Context(), "a"), errReadOnly)
	require.Zero(t, inner.Counts().Calls)
}
