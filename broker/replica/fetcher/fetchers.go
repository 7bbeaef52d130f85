// Package fetcher feeds a node's followers. For each leader it keeps one connection and one fetch session, so an
// idle partition costs nothing.
package fetcher

import (
	"context"
	"crypto/tls"
	"log/slog"
	"sync"

	"varve/broker/replica"
	"varve/metadata/model"
	"varve/metadata/settings"
	"varve/wire/kafka"
)

// Config is what the fetchers need from their node.
type Config struct {
	// TLS is nil for plaintext.
	TLS         *tls.Config
	Settings    *settings.Broker
	Image       func() *model.Image
	BrokerEpoch func() int64
	Logger      *slog.Logger
}

// Fetchers implements the Follow of a [replica.Config].
type Fetchers struct {
	config  Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	byLeader map[kafka.NodeID]*fetcher
	leaderOf map[*replica.Partition]*fetcher
}

// New returns fetchers that follow nothing yet.
func New(config Config) *Fetchers {
	f := &Fetchers{config: config, byLeader: map[kafka.NodeID]*fetcher{}, leaderOf: map[*replica.Partition]*fetcher{}}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f
}

// Follow has a partition fetched from leader, or from nobody.
func (f *Fetchers) Follow(p *replica.Partition, leader kafka.NodeID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if old := f.leaderOf[p]; old != nil {
		old.touch(p, false)
		delete(f.leaderOf, p)
	}
	if leader == kafka.NoNode || f.ctx.Err() != nil {
		return
	}
	next := f.byLeader[leader]
	if next == nil {
		next = newFetcher(f.config, leader)
		f.byLeader[leader] = next
		f.running.Go(func() { next.run(f.ctx) })
	}
	f.leaderOf[p] = next
	next.touch(p, true)
}

// Close returns once no more is being appended.
func (f *Fetchers) Close() {
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	f.running.Wait()
}
