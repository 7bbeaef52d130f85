package broker

import (
	"context"
	"sync/atomic"
	"time"

	"varve/broker/catalog"
	"varve/broker/pause"
	"varve/metadata/model"
)

// keepCatalog has the controller's node write the catalog when it changes. It also looks at every interval, which
// mends what a late write or a change of bucket has left.
func (n *Node) keepCatalog(b *bucket) {
	var changed atomic.Bool
	before := n.metadata.Image()
	n.metadata.Follow(func(image *model.Image, change model.Change) {
		if catalog.Affects(change, before, image) {
			changed.Store(true)
		}
		before = image
	})
	var lookedAt time.Time
	for wait := catalogPoll; pause.For(n.ctx, wait); {
		if wait = catalogPoll; !b.owned.Load() || !n.metadata.IsController() {
			changed.Store(true)
			continue
		}
		ctx, cancel := context.WithTimeout(n.ctx, catalogTimeout)
		var err error
		if changed.Swap(false) || time.Since(lookedAt) >= n.settings.CatalogInterval {
			err, lookedAt, wait = b.catalog.Publish(ctx), time.Now(), min(catalogPause, n.settings.CatalogInterval)
		}
		if err == nil && !n.metadata.Image().RetentionPaused() {
			err = b.catalog.Prune(ctx, time.Now())
		}
		if cancel(); err != nil {
			changed.Store(true)
			n.bucketFailed(b, err)
			wait = catalogPause
		}
	}
}
