package catalog

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"varve/metadata/model"
	"varve/objectstore"
	"varve/tiering"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// Config is what a [Keeper] needs.
type Config struct {
	Store objectstore.Store
	// Archive is the same store, with the rules of ownership.
	Archive     *tiering.Archive
	Image       func() *model.Image
	DeleteDelay time.Duration
}

// Keeper is one node's write access to the catalog. Call it only once the store is known to be the cluster's.
// Only [Keeper.Prune] is not safe for concurrent use.
type Keeper struct {
	config Config
	seen   atomic.Pointer[edition]
	pruner pruner
}

// edition is a catalog that has been seen in the bucket.
type edition struct {
	name string
	Catalog
}

// NewKeeper makes no request.
func NewKeeper(config Config) *Keeper {
	k := &Keeper{config: config}
	k.seen.Store(&edition{})
	return k
}

// Publish writes the image's catalog, unless the bucket's current one says the same or is newer. During a restore
// the earlier generation's stays current, since the image still lacks some of it.
func (k *Keeper) Publish(ctx context.Context) error {
	image := k.config.Image()
	if err := k.config.Archive.Superseded(); err != nil || image.Cluster().Restoring != "" {
		return err
	}
	current, err := k.current(ctx)
	if err != nil {
		return err
	}
	next := &edition{clusterName(image.Cluster().Generation, image.Revision()), Of(image)}
	switch generation, _ := generationOf(current.name); {
	case generation > image.Cluster().Generation:
		return k.config.Archive.Check(ctx)
	case current.name >= next.name, generation == image.Cluster().Generation && sameJSON(current.Catalog, next.Catalog):
		next = current
	default:
		if err := write(ctx, k.config.Store, next.name, clusterFormat(), next.Catalog); err != nil {
			return err
		}
	}
	k.seen.Store(next)
	return nil
}

// current looks at the bucket, because other nodes write there too. A catalog that cannot be read counts as one that
// says something else, so that a damaged one is replaced.
func (k *Keeper) current(ctx context.Context) (*edition, error) {
	name, err := Newest(ctx, k.config.Store)
	if seen := k.seen.Load(); err != nil || name == seen.name {
		return seen, err
	}
	if name == "" {
		return &edition{}, nil
	}
	c, err := Read(ctx, k.config.Store, name)
	if image := k.config.Image(); err != nil && !errors.Is(err, segment.ErrNewerFormat) && name < clusterName(image.Cluster().Generation, image.Revision()) {
		return &edition{}, nil
	}
	return &edition{name, c}, err
}

// Introduce returns nil once the bucket's catalog has the partition, which must come before its first commit record:
// without a name its records could not be restored.
func (k *Keeper) Introduce(ctx context.Context, id kafka.PartitionID) error {
	if slices.ContainsFunc(k.seen.Load().Topics, func(t Topic) bool { return t.ID == id.Topic && id.Index < t.Partitions }) {
		return nil
	}
	return k.Publish(ctx)
}

// Buried reports whether the bucket's catalog has the topic's tombstone. Until then none of its objects may be deleted,
// or a restore would bring back a topic with holes.
func (k *Keeper) Buried(topic kafka.TopicID) bool {
	return slices.ContainsFunc(k.seen.Load().Tombstones, func(t Tombstone) bool { return t.ID == topic })
}

// Prune deletes the catalogs that were replaced a delete delay ago. It makes no request unless some may be due.
func (k *Keeper) Prune(ctx context.Context, now time.Time) error {
	return k.pruner.prune(ctx, k.config, clusterPrefix, k.seen.Load().name, now)
}
