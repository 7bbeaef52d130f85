package paced

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/memory"
	"varve/objectstore/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) objectstore.Store {
		return Wrap(memory.New(), "", func() int64 { return math.MaxInt64 })
	})
}

// The clock in a bubble is not the machine's, so these times are exact.
func TestWritersShareTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rate atomic.Int64
		rate.Store(100)
		store, began := Wrap(memory.New(), "slow/", rate.Load), time.Now()
		body := strings.NewReader(strings.Repeat("x", 1000))
		var writers sync.WaitGroup
		for i := range 5 {
			writers.Go(func() { assert.NoError(t, store.Put(t.Context(), fmt.Sprint("slow/", i), body, 1000)) })
		}
		synctest.Wait()
		storetest.Put(t, store, "other", make([]byte, 1000))
		require.Zero(t, time.Since(began), "other names do not wait")
		writers.Wait()
		require.InDelta(t, 40, time.Since(began).Seconds(), 0.1)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, store.Put(ctx, "slow/late", body, 1000), context.DeadlineExceeded)

		time.AfterFunc(time.Second/2, func() { rate.Store(math.MaxInt64) })
		storetest.Put(t, store, "slow/last", nil)
		require.InDelta(t, 42, time.Since(began).Seconds(), 0.1, "a raised rate frees a write that is waiting")
	})
}
