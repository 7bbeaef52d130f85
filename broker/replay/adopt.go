package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"varve/broker/catalog"
	"varve/metadata/model"
	"varve/tiering/inspect"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// adopt makes the node's topics those of the catalog, and gives their partitions these roots. It does all that it
// can, and returns the first failure.
func (f *Follower) adopt(ctx context.Context, roots inspect.Roots) (failure error) {
	if f.catalogName == "" {
		return nil
	}
	pointers, unreadable := f.readRoots(ctx, roots)
	failure = f.dropTopics(ctx)
	for _, topic := range f.catalog.Topics {
		if kafka.IsInternal(topic.Name) {
			continue
		}
		// A partition without its pointer would pass for empty, so it is better absent.
		if err := unreadable[topic.ID]; err != nil {
			failure = cmp.Or(failure, fmt.Errorf("topic %s: %w", topic.Name, err))
		} else if err := f.adoptTopic(ctx, topic); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("topic %s: %w", topic.Name, err))
		}
	}
	for ids := range slices.Chunk(slices.Collect(maps.Keys(pointers)), pointersPerCommit) {
		failure = cmp.Or(failure, f.Update(ctx, func(image *model.Image) (model.Txn, error) {
			txns := make([]model.Txn, len(ids))
			for i, id := range ids {
				txns[i] = model.MirrorArchive(image, id, pointers[id])
			}
			return model.Merge(txns...), nil
		}))
	}
	return failure
}

func (f *Follower) readRoots(ctx context.Context, roots inspect.Roots) (map[kafka.PartitionID]segment.Pointer, map[kafka.TopicID]error) {
	pointers, unreadable := map[kafka.PartitionID]segment.Pointer{}, map[kafka.TopicID]error{}
	var mu sync.Mutex
	var readers errgroup.Group
	readers.SetLimit(rootsAtOnce)
	for id, serial := range roots {
		readers.Go(func() error {
			var pointer segment.Pointer
			err := f.rootReads.Wait(ctx)
			if err == nil {
				pointer, err = f.bucket.Pointer(ctx, id, serial)
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				unreadable[id.Topic] = err
			} else {
				pointers[id] = pointer
			}
			return nil
		})
	}
	_ = readers.Wait() // each error is in unreadable
	return pointers, unreadable
}

// dropTopics removes the topics that the catalog no longer has. There is nothing to purge, so no tombstone stays.
func (f *Follower) dropTopics(ctx context.Context) error {
	listed := map[kafka.TopicID]bool{}
	for _, topic := range f.catalog.Topics {
		listed[topic.ID] = true
	}
	for topic := range f.Image().Topics() {
		if listed[topic.ID] || kafka.IsInternal(topic.Name) {
			continue
		}
		if err := f.Update(ctx, func(image *model.Image) (model.Txn, error) {
			if current := image.TopicByID(topic.ID); current != nil {
				return model.DeleteTopic(current, time.Time{}), nil
			}
			return model.Txn{}, nil
		}); err != nil {
			return err
		}
		f.Logger.Info("no longer serving a deleted topic", "topic", topic.Name)
	}
	for _, tombstone := range f.Image().Tombstones() {
		if err := f.Update(ctx, func(image *model.Image) (model.Txn, error) { return model.ForgetTombstone(image, tombstone.Topic), nil }); err != nil {
			return err
		}
	}
	return nil
}

// adoptTopic creates or grows a topic, and then gives it its settings. They are only for clients to describe.
func (f *Follower) adoptTopic(ctx context.Context, want catalog.Topic) error {
	here := func(partitions int32) [][]kafka.NodeID {
		return slices.Repeat([][]kafka.NodeID{{f.Node}}, int(min(max(partitions, 0), model.MaxTopicPartitions+1)))
	}
	if err := f.Update(ctx, func(image *model.Image) (model.Txn, error) {
		switch topic := image.TopicByID(want.ID); {
		case topic == nil:
			return model.CreateTopic(image, model.Topic{Name: want.Name, ID: want.ID, Config: want.Config}, here(want.Partitions), 1)
		case topic.Partitions < want.Partitions:
			return model.AddPartitions(image, topic, here(want.Partitions-topic.Partitions), 1)
		}
		return model.Txn{}, nil
	}); err != nil {
		return err
	}
	return f.Update(ctx, func(image *model.Image) (model.Txn, error) {
		if topic := image.TopicByID(want.ID); topic != nil && !maps.Equal(topic.Config, want.Config) {
			return model.SetTopicConfig(topic, want.Config)
		}
		return model.Txn{}, nil
	})
}
