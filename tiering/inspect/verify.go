package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"varve/tiering/layout"
	"varve/wire/kafka"
)

// Standing is what the bucket's catalog says of a partition.
type Standing int

const (
	// Listed partitions exist.
	Listed Standing = iota
	// Deleted partitions have a tombstone, so all their objects are garbage.
	Deleted
	// Unlisted partitions are unknown to the catalog, so all their objects are orphans.
	Unlisted
)

// Scope says what [Bucket.Verify] looks at.
type Scope struct {
	// Topic is nil for all topics, and Partition is nil for all of their partitions.
	Topic     *kafka.TopicID
	Partition *int32
	// Offsets returns the offsets whose segment objects are read. All others are only looked for.
	Offsets func(context.Context, *Partition) (Range, error)
	// Quick reads the objects' footers and leaves out their records.
	Quick bool
	// Catalog is called once the partitions have been listed, so that it is no older than any of them.
	Catalog func(context.Context) (func(kafka.PartitionID) Standing, error)
}

// Progress counts the bytes of segment objects. It may be read while a verification runs.
type Progress struct{ Listed, Done atomic.Int64 }

// Verify checks that each partition's newest recorded root leads to all of its offsets, once each and intact, and
// accounts for every other object. The cluster may be at work meanwhile. An error means that there is no verdict.
func (b *Bucket) Verify(ctx context.Context, scope Scope, progress *Progress) (*Report, error) {
	report := &Report{}
	ids, err := b.survey(ctx, scope, report, progress)
	if err != nil {
		return nil, err
	}
	standing, err := scope.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(verifiedPartitions)
	for _, id := range ids {
		group.Go(func() error {
			a := &audit{bucket: b, id: id, scope: scope, progress: progress}
			if err := a.run(ctx, standing(id)); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			a.addTo(report)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	report.Damage.sort()
	report.Orphans.sort()
	return report, nil
}

// survey returns the partitions that have any object.
func (b *Bucket) survey(ctx context.Context, scope Scope, report *Report, progress *Progress) ([]kafka.PartitionID, error) {
	ids := map[kafka.PartitionID]bool{}
	for _, area := range layout.Areas() {
		prefix := string(area) + "/"
		if scope.Topic != nil {
			prefix = area.Topic(*scope.Topic)
		}
		for found, err := range b.source.List(ctx, prefix, "") {
			if err != nil {
				return nil, fmt.Errorf("list the archive: %w", err)
			}
			switch id, _, ok := parseName(area, found.Name); {
			case !ok:
				report.Foreign.add(Tally{1, found.Size})
			case scope.Partition == nil || *scope.Partition == id.Index:
				if ids[id] = true; area == layout.Segments {
					progress.Listed.Add(found.Size)
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(ids), kafka.PartitionID.Compare), nil
}
