package cache

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"varve/wire/segment"
)

func TestAReplayOfManyPartitionsLeavesAnotherTenantItsSpeed(t *testing.T) {
	replay := func(partitions int) (took time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			c, _, chunks := open(t, t.TempDir(), 64)
			if done := make(chan struct{}); partitions > 0 {
				wide := newConsumer(c, chunks[200:], partitions, 1)
				go func() {
					for more := true; more; {
						more = wide.fetch(t)
					}
					close(done)
				}()
				defer func() { <-done }()
				synctest.Wait()
			}
			s, began := c.NewStream(segment.Tenant{User: "neighbour"}), time.Now()
			defer s.Close()
			s.Extend(chunks[:200]...)
			for _, chunk := range chunks[:200] {
				take(t, s, chunk)
			}
			took = time.Since(began)
		})
		return took
	}
	alone, beside := replay(0), replay(400)
	require.Less(t, beside, 4*alone, "it has half of the cache, once the queue that it found is gone")
}

func TestATenantWithARateReadsLittleAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, chunks := open(t, t.TempDir(), 1000)
		s := c.NewStream(segment.Tenant{User: "slow", Rate: 5 * chunkLen})
		defer s.Close()
		s.Extend(chunks...)
		for _, chunk := range chunks[:100] {
			take(t, s, chunk)
		}
		synctest.Wait()
		require.InDelta(t, 105*chunkLen, c.used, 5*chunkLen)
	})
}
