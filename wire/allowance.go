package wire

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"
)

// allowance is an amount of memory that connections take from and give back.
//
// A doubtful claim is one that costs its maker much less than it takes. Together such claims get three quarters of the
// total, and they wait behind all others. Within each kind the smallest goes first, so a crowd of huge claims cannot
// hold up ordinary ones.
type allowance struct {
	total int64

	mu             sync.Mutex
	used, doubtful int64
	// waiters are in the order in which they will be served.
	waiters []*claim
	// evictable has the granted claims whose holders can be closed.
	evictable map[*claim]struct{}
	// leaving is what those that have been closed have yet to give back.
	leaving int64
	timer   *time.Timer
}

// claim is one connection's part of an allowance. It belongs to one goroutine at a time, and is used again and again.
type claim struct {
	// evict, if it is not nil, closes the holder's connection. It must not block.
	evict func()

	size              int64
	doubtful, evicted bool
	since             time.Time
	granted           chan struct{}
}

func newAllowance(total int64) *allowance {
	return &allowance{total: total, evictable: map[*claim]struct{}{}}
}

func (a *allowance) doubtfulTotal() int64 { return a.total - a.total/4 }

func (a *allowance) inUse() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.used
}

// contended reports whether c, which has held its part for so long, should make way. A doubtful claim counts only if
// c's part would be of use to it, and one that is larger than c only after doubtfulPatience. The first waiter is the
// smallest of the first kind, so it speaks for all.
func (a *allowance) contended(c *claim, held time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiters) == 0 {
		return false
	}
	first := a.waiters[0]
	useful := c.doubtful || a.doubtful+first.size <= a.doubtfulTotal()
	return !first.doubtful || useful && (first.size <= c.size || held > doubtfulPatience)
}

// acquire waits until c, which must hold nothing, holds size bytes. A claim for more than there is runs alone.
func (a *allowance) acquire(ctx context.Context, c *claim, size int64, doubtful bool) error {
	a.mu.Lock()
	if c.size, c.doubtful = min(size, a.total), doubtful; doubtful {
		c.size = min(size, a.doubtfulTotal())
	}
	if a.shortfall(c) <= 0 {
		a.grant(c)
		a.mu.Unlock()
		return nil
	}
	c.granted = make(chan struct{})
	a.waiters = slices.Insert(a.waiters, sort.Search(len(a.waiters), func(i int) bool { return c.goesBefore(a.waiters[i]) }), c)
	a.watch()
	a.mu.Unlock()

	select {
	case <-c.granted:
		return nil
	case <-ctx.Done():
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.Index(a.waiters, c); i >= 0 {
		a.waiters, c.size = slices.Delete(a.waiters, i, i+1), 0
		a.serve()
		return ctx.Err()
	}
	return nil
}

// goesBefore puts a doubtful claim before its equals, or a newcomer would have to outwait a whole flood of them.
func (c *claim) goesBefore(waiting *claim) bool {
	if c.doubtful != waiting.doubtful {
		return waiting.doubtful
	}
	return c.size < waiting.size || c.doubtful && c.size == waiting.size
}

// overdraw gives c, which must hold nothing, memory that is already in use. If that is too much, others are evicted.
func (a *allowance) overdraw(c *claim, size int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c.size, c.doubtful = size, false
	a.evict(a.shortfall(c)-a.leaving, time.Now())
	a.grant(c)
}

// shrink lowers what c holds to at most size.
func (a *allowance) shrink(c *claim, size int64) {
	if c.size <= size {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.account(c, size-c.size)
	if c.size = size; size == 0 {
		delete(a.evictable, c)
		c.evicted = false
	}
	a.serve()
}

// The mutex must be held for the rest.

func (a *allowance) shortfall(c *claim) int64 {
	if c.doubtful {
		return max(a.used+c.size-a.total, a.doubtful+c.size-a.doubtfulTotal())
	}
	return a.used + c.size - a.total
}

func (a *allowance) account(c *claim, bytes int64) {
	if a.used += bytes; c.doubtful {
		a.doubtful += bytes
	}
	if c.evicted {
		a.leaving += bytes
	}
}

func (a *allowance) grant(c *claim) {
	if a.account(c, c.size); c.evict != nil {
		c.since, a.evictable[c] = time.Now(), struct{}{}
	}
}

func (a *allowance) serve() {
	for len(a.waiters) > 0 && a.shortfall(a.waiters[0]) <= 0 {
		a.grant(a.waiters[0])
		close(a.waiters[0].granted)
		a.waiters = a.waiters[1:]
	}
}

// watch has holders evicted for as long as anybody waits.
func (a *allowance) watch() {
	if a.timer != nil || len(a.waiters) == 0 || a.waiters[0].evict == nil {
		return
	}
	a.timer = time.AfterFunc(frameCheckInterval, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		var wanted int64
		for i := 0; i < len(a.waiters) && wanted < a.total; i++ {
			if i == 0 {
				wanted = a.shortfall(a.waiters[0])
			} else {
				wanted += a.waiters[i].size
			}
		}
		a.evict(wanted-a.leaving, time.Now().Add(-holdGrace))
		a.timer = nil
		a.watch()
	})
}

// evict closes holders from before a time, the oldest first, until they have that much to give back. It spares those
// far below the average, which are ordinary requests that wait for something.
func (a *allowance) evict(bytes int64, before time.Time) {
	if bytes <= 0 || len(a.evictable) == 0 {
		return
	}
	least := max((a.used-a.leaving)/int64(len(a.evictable))/2, maxFreeBytes)
	var candidates []*claim
	for c := range a.evictable {
		if c.size >= least && !c.since.After(before) {
			candidates = append(candidates, c)
		}
	}
	slices.SortFunc(candidates, func(x, y *claim) int { return x.since.Compare(y.since) })
	for _, c := range candidates {
		if bytes <= 0 {
			return
		}
		delete(a.evictable, c)
		c.evicted, a.leaving, bytes = true, a.leaving+c.size, bytes-c.size
		c.evict()
	}
}
