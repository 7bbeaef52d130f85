package catalog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"varve/metadata/model"
	"varve/metadata/settings"
	"varve/objectstore"
	"varve/objectstore/memory"
	"varve/tiering"
	"varve/wire/kafka"
	"varve/wire/segment"
)

const delay = time.Minute

// cluster is one broker's metadata over a store.
type cluster struct {
	*model.Memory
	t     *testing.T
	store objectstore.Store
}

func emptyCluster(t *testing.T, store objectstore.Store, id string) *cluster {
	c := &cluster{model.NewMemory(), t, store}
	c.commit(model.CreateCluster(c.Image(), id, []kafka.NodeID{1}), nil)
	txn, _, err := model.Register(c.Image(), model.Registration{ID: 1})
	c.commit(txn, err)
	c.commit(model.Activate(c.Image().Broker(1)), nil)
	return c
}

func firstCluster(t *testing.T) *cluster {
	c := emptyCluster(t, memory.New(), "first")
	require.NoError(t, c.keeper().config.Archive.Claim(t.Context()))
	c.commit(model.ClaimStore(c.Image()), nil)
	return c
}

func (c *cluster) commit(txn model.Txn, err error) {
	require.NoError(c.t, err)
	_, err = c.Commit(txn)
	require.NoError(c.t, err)
}

func (c *cluster) create(name string) kafka.PartitionID {
	topic := model.Topic{Name: name, ID: kafka.NewTopicID(), Config: map[string]string{"retention.ms": "-1"}}
	c.commit(model.CreateTopic(c.Image(), topic, [][]kafka.NodeID{{1}}, 1))
	return kafka.PartitionID{Topic: topic.ID}
}

// keeper is that of a node that has just started.
func (c *cluster) keeper() *Keeper {
	identity := c.Image().Cluster()
	archive, err := tiering.New(tiering.Config{Store: c.store, Meter: noop.Meter{},
		Owner: tiering.Owner{Generation: int32(identity.Generation), ClusterID: identity.ID}})
	require.NoError(c.t, err)
	return NewKeeper(Config{Store: c.store, Archive: archive, Image: c.Image, DeleteDelay: delay})
}

func (c *cluster) restorer() Restorer {
	return Restorer{Store: c.store, Image: c.Image, Workers: 1, Logger: slog.New(slog.DiscardHandler),
		Settings: func(*model.Image, *model.Topic) settings.Topic { return settings.Topic{} },
		Update: func(_ context.Context, build func(*model.Image) (model.Txn, error)) error {
			txn, err := build(c.Image())
			if err == nil {
				_, err = c.Commit(txn)
			}
			return err
		}}
}

func (c *cluster) restored(id string) *cluster {
	next := emptyCluster(c.t, c.store, id)
	require.NoError(c.t, next.restorer().TakeOver(c.t.Context(), c.Image().Cluster().Generation))
	require.NoError(c.t, next.restorer().Rebuild(c.t.Context()))
	return next
}

func (c *cluster) names(prefix string) (names []string) {
	for found, err := range c.store.List(c.t.Context(), prefix, "") {
		require.NoError(c.t, err)
		names = append(names, found.Name)
	}
	return names
}

func (c *cluster) put(name string, data []byte) {
	require.NoError(c.t, c.store.Put(c.t.Context(), name, bytes.NewReader(data), int64(len(data))))
}

func (c *cluster) current() Catalog {
	name, err := Newest(c.t.Context(), c.store)
	require.NoError(c.t, err)
	found, err := Read(c.t.Context(), c.store, name)
	require.NoError(c.t, err)
	return found
}

func TestTheCatalogIsWrittenOnChangeAndPrunedAfterTheDelay(t *testing.T) {
	c, start := firstCluster(t), time.Unix(1000, 0)
	k := c.keeper()
	c.put(clusterPrefix+"0-notes", nil)
	id := c.create("events")
	require.NoError(t, c.keeper().Introduce(t.Context(), id))
	require.Equal(t, []Topic{{"events", id.Topic, 1, 1, map[string]string{"retention.ms": "-1"}}}, c.current().Topics)
	c.commit(model.ClaimController(c.Image(), 1), nil)
	require.NoError(t, k.Publish(t.Context()))
	require.Len(t, c.names(Prefix), 2, "nothing in the catalog has changed")

	c.commit(model.DeleteTopic(c.Image().Topic("events"), start), nil)
	require.False(t, k.Buried(id.Topic))
	require.NoError(t, k.Publish(t.Context()))
	require.True(t, k.Buried(id.Topic))
	all := c.names(Prefix)
	require.NoError(t, k.Prune(t.Context(), start))
	require.NoError(t, k.Prune(t.Context(), start.Add(delay-1)))
	require.Equal(t, all, c.names(Prefix))
	require.NoError(t, k.Prune(t.Context(), start.Add(delay)))
	require.Equal(t, []string{all[0], all[2]}, c.names(Prefix))
}

func TestAFlippedBitIsRefusedAndTheCatalogReplaced(t *testing.T) {
	c := firstCluster(t)
	c.create("events")
	require.NoError(t, c.keeper().Publish(t.Context()))
	name := c.names(Prefix)[0]
	body, err := c.store.Get(t.Context(), name, 0, objectstore.ToEnd)
	require.NoError(t, err)
	data, err := io.ReadAll(body)
	require.NoError(t, err)
	require.NoError(t, c.store.Delete(t.Context(), name))
	c.put(name, bytes.Replace(data, []byte("events"), []byte("dvents"), 1))

	require.ErrorContains(t, Verify(t.Context(), c.store, name), name+": catalog fails its checksum")
	require.ErrorContains(t, emptyCluster(t, c.store, "second").restorer().TakeOver(t.Context(), 1), name)
	require.Len(t, c.names("owners/"), 1)
	c.commit(model.ClaimController(c.Image(), 1), nil)
	require.NoError(t, c.keeper().Publish(t.Context()))
	require.Equal(t, "events", c.current().Topics[0].Name)
}

func TestARestoreThatCannotFinishLeavesTheStoreAlone(t *testing.T) {
	c := firstCluster(t)
	refusal := func(second *cluster) error {
		err := second.restorer().TakeOver(t.Context(), 1)
		require.ErrorAs(t, err, new(Refusal))
		require.Len(t, c.names("owners/"), 1)
		return err
	}
	require.ErrorContains(t, refusal(emptyCluster(t, c.store, "second")), "has no catalog")
	require.NoError(t, c.keeper().Publish(t.Context()))
	used := emptyCluster(t, c.store, "second")
	used.create("mine")
	require.ErrorContains(t, refusal(used), "needs empty nodes")
	newer := clusterFormat()
	newer.Version++
	require.NoError(t, write(t.Context(), c.store, clusterName(1, 99), newer, Catalog{}))
	require.ErrorIs(t, refusal(emptyCluster(t, c.store, "second")), segment.ErrNewerFormat)
}

// rivalled lets another cluster write a marker just ahead of each attempt.
type rivalled struct{ objectstore.Store }

func (r rivalled) Create(ctx context.Context, name string, body []byte) error {
	return errors.Join(tiering.WriteMarker(ctx, r.Store, tiering.Owner{Generation: 2, ClusterID: "rival"}), r.Store.Create(ctx, name, body))
}

func TestOfTwoRestoresAtOnceOneIsRefused(t *testing.T) {
	c := firstCluster(t)
	require.NoError(t, c.keeper().Publish(t.Context()))
	second := emptyCluster(t, rivalled{c.store}, "second")
	require.ErrorContains(t, second.restorer().TakeOver(t.Context(), 1), "at generation 2, not 1")
	require.False(t, second.Image().Cluster().StoreClaimed)
}

func TestARestoreThatIsOvertakenStops(t *testing.T) {
	c := firstCluster(t)
	c.create("events")
	require.NoError(t, c.keeper().Publish(t.Context()))
	second := emptyCluster(t, c.store, "second")
	require.NoError(t, second.restorer().TakeOver(t.Context(), 1))
	require.NoError(t, second.keeper().Publish(t.Context()))
	require.NotNil(t, second.restored("third").Image().Topic("events"))
	require.ErrorAs(t, second.restorer().Rebuild(t.Context()), new(Refusal))
}

func TestEpochsAndProducerIDsPassThoseThatNeverReachedTheBucket(t *testing.T) {
	c := firstCluster(t)
	id := c.create("events")
	require.NoError(t, c.keeper().Publish(t.Context()))
	for _, name := range []string{"second", "third", "fourth"} {
		c.commit(model.ReserveProducerIDs(c.Image(), 1_000_000))
		next := c.restored(name)
		require.Greater(t, next.Image().NextProducerID(), c.Image().NextProducerID())
		require.Greater(t, next.Image().Partition(id).LeaderEpoch, c.Image().Partition(id).LeaderEpoch+1_000_000)
		c = next
	}
}

func TestASupersededClusterKeepsTheCatalogThatWasRestored(t *testing.T) {
	c, start := firstCluster(t), time.Unix(1000, 0)
	k := c.keeper()
	c.create("events")
	require.NoError(t, k.Publish(t.Context()))
	second := emptyCluster(t, c.store, "second")
	require.NoError(t, second.restorer().TakeOver(t.Context(), 1))

	c.commit(model.DeleteTopic(c.Image().Topic("events"), start), nil)
	require.NoError(t, k.Publish(t.Context()))
	require.NoError(t, k.Prune(t.Context(), start))
	require.ErrorIs(t, k.Prune(t.Context(), start.Add(delay)), tiering.ErrSuperseded)
	require.NoError(t, second.restorer().Rebuild(t.Context()))
	require.NoError(t, second.keeper().Publish(t.Context()))
	require.Equal(t, "events", c.current().Topics[0].Name)
}

func TestOffsetsAreSavedOnChangeAndClampedOnlyByALaterCut(t *testing.T) {
	c := firstCluster(t)
	id := c.create("events")
	offsets := []Offset{
		{Group: "readers", Topic: "events", TopicID: id.Topic, Offset: 15, LeaderEpoch: 3},
		{Group: "stale", Topic: "events", TopicID: kafka.NewTopicID(), Offset: 1},
	}
	share := c.keeper().Share(7, 0)
	save := func(offsets []Offset) {
		require.NoError(t, share.Save(t.Context(), func() ([]Offset, error) { return offsets, nil }))
	}
	load := func() []Offset {
		loaded, err := c.keeper().Share(7, 1).Load(t.Context())
		require.NoError(t, err)
		return loaded
	}
	save(nil)
	require.Empty(t, c.names(Prefix))
	save(offsets)
	save(offsets)
	require.Equal(t, []string{"catalog/offsets/7/00000001-00000000-000000000000"}, c.names(Prefix))
	require.Equal(t, offsets[:1], load())

	draft := c.Image().Partition(id).Edit()
	draft.SetISR(nil)
	c.commit(draft.Txn(c.Image()), nil)
	_, err := share.Load(t.Context())
	require.ErrorContains(t, err, "until events/0 has a leader")
	draft = c.Image().Partition(id).Edit()
	draft.ElectAtRisk(1, model.RiskWiped, time.Time{})
	draft.CutAt(c.Image(), 10)
	c.commit(draft.Txn(c.Image()), nil)
	require.Equal(t, []Offset{{Group: "readers", Topic: "events", TopicID: id.Topic, Offset: 10, LeaderEpoch: kafka.NoEpoch}}, load())

	save(offsets[:1])
	require.Equal(t, offsets[:1], load(), "this was committed after the cut")
	share = c.keeper().Share(7, 2)
	save(nil)
	require.Empty(t, load(), "a new coordinator must say that its groups are gone")
}

func TestOffsetsAreSavedOnlyOnceTheCatalogHasTheirTopic(t *testing.T) {
	c := firstCluster(t)
	keeper := c.keeper()
	require.NoError(t, keeper.Publish(t.Context()))
	c.create(kafka.OffsetsTopic)
	require.NoError(t, keeper.Share(0, 0).Save(t.Context(), func() ([]Offset, error) { return []Offset{{Group: "readers"}}, nil }))
	require.Len(t, c.current().Topics, 1)
}
