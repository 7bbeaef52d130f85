package broker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"varve/broker/catalog"
	"varve/broker/replica"
	"varve/metadata/model"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// offsetLogs holds the partitions of the offsets topic that the node leads.
type offsetLogs struct {
	bucket *bucket

	mu  sync.Mutex
	led map[int32]*offsetLog
}

// offsetLog is a group coordinator's log, with its copy in the catalog. The coordinator's load uses share, and after
// that saveOffsets does.
type offsetLog struct {
	*replica.Term
	node  *Node
	index int32
	share *catalog.Share
	// loaded says that the coordinator's load is done with share.
	loaded atomic.Bool
}

func (n *Node) coordinateGroups(index int32, term *replica.Term) {
	logs := &n.offsets
	logs.mu.Lock()
	defer logs.mu.Unlock()
	if term == nil {
		delete(logs.led, index)
		n.groups.Resign(index)
		return
	}
	log := &offsetLog{Term: term, node: n, index: index, share: logs.bucket.catalog.Share(index, term.Epoch())}
	logs.led[index] = log
	n.groups.Lead(index, term.Epoch(), log)
}

// Scan first refills a log that was lost. A coordinator serves and saves nothing until it has scanned its log.
func (l *offsetLog) Scan(ctx context.Context, visit func(batch.Batch) error) error {
	image := l.node.metadata.Image()
	if topic := image.Topic(kafka.OffsetsTopic); topic != nil && !l.loaded.Load() {
		if id := (kafka.PartitionID{Topic: topic.ID, Index: l.index}); image.Partition(id).ReloadOffsets {
			if err := l.reload(ctx, id); err != nil {
				return err
			}
		}
	}
	l.loaded.Store(true)
	return l.Term.Scan(ctx, visit)
}

// reload may be repeated after a crash at any point, because the metadata asks for it until the end.
func (l *offsetLog) reload(ctx context.Context, id kafka.PartitionID) error {
	n := l.node
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	// A store that is not the cluster's would seem to hold no offsets.
	if err := n.offsets.bucket.archive.Check(ctx); err != nil {
		return err
	}
	if err := n.metadata.Await(ctx, func(image *model.Image) bool { return image.Cluster().Restoring == "" }); err != nil {
		return err
	}
	saved, err := l.share.Load(ctx)
	if err != nil {
		return err
	}
	all, err := n.groups.Reload(ctx, l.Term, saved, time.Now())
	if err != nil {
		return err
	}
	// Once records have taken the offsets that were cut, a later reload could no longer tell how far to go back.
	if err := l.share.Save(ctx, func() ([]catalog.Offset, error) { return all, nil }); err != nil {
		return err
	}
	if len(saved) > 0 {
		n.logger.Warn("reloaded group offsets from the catalog; later commits are lost", "partition", l.index, "offsets", len(saved))
	}
	return n.metadata.Update(ctx, func(image *model.Image) (model.Txn, error) {
		return model.OffsetsReloaded(image, id, n.settings.NodeID, l.Epoch())
	})
}

func (n *Node) saveOffsets() {
	logs := &n.offsets
	if !logs.bucket.owned.Load() {
		return
	}
	logs.mu.Lock()
	led := slices.Collect(maps.Values(logs.led))
	logs.mu.Unlock()
	var saves errgroup.Group
	saves.SetLimit(offsetWriters)
	for _, log := range led {
		saves.Go(log.save)
	}
	if err := saves.Wait(); err != nil {
		n.bucketFailed(logs.bucket, err)
	}
}

func (l *offsetLog) save() error {
	if !l.loaded.Load() {
		return nil
	}
	n := l.node
	ctx, cancel := context.WithTimeout(n.ctx, catalogTimeout)
	defer cancel()
	err := l.share.Save(ctx, func() ([]catalog.Offset, error) { return n.groups.Committed(ctx, l.index) })
	if errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorLoadInProgress) {
		return nil
	}
	if err != nil || n.metadata.Image().RetentionPaused() {
		return err
	}
	return l.share.Prune(ctx, time.Now())
}
