package cache

import (
	"container/list"
	"time"
)

// Readers that find no room wait in a queue. A cache cannot tell a reader that has left from one that is slow, so it
// guesses by time, and grows more patient when it has guessed wrong. The cache's mutex must be held for every method
// in this file.

// enqueue puts an item behind its tenant's others, so that tenants alternate, or, if it was passed over, back in its turn.
func (c *Cache) enqueue(it *item) *list.Element {
	if it.tenant.queued++; it.turn == 0 {
		it.tenant.lastTurn = max(it.tenant.lastTurn, c.startedTurn) + 1
		it.turn = it.tenant.lastTurn
	}
	for place := c.queue.Back(); place != nil; place = place.Prev() {
		if place.Value.(*item).turn <= it.turn {
			return c.queue.InsertAfter(it, place)
		}
	}
	return c.queue.PushFront(it)
}

// dispatch starts the queued downloads that there is room for, in the order in which readers asked. Room that went to
// an absent reader would lie unused, so such a one is woken instead, and asks again if it is there.
func (c *Cache) dispatch() {
	if c.graceTimer != nil {
		c.graceTimer.Stop()
		c.graceTimer = nil
	}
	for c.queue.Len() > 0 {
		it := c.queue.Front().Value.(*item)
		switch {
		case c.ctx.Err() != nil || time.Since(it.askedAt) > absence:
			it.state, it.awaited = absent, false
			it.waiters.Wake()
			c.file(it)
		case c.downloads < MaxDownloads && c.forceRoom(it.size()):
			c.startedTurn = max(c.startedTurn, it.turn)
			c.start([]*item{it}, nil)
		default:
			return
		}
	}
}

// forceRoom is makeRoom for a reader that waits: it also takes what was read ahead for others, the latest first, and
// then the chunks that they have left unread beyond their grace.
func (c *Cache) forceRoom(size int64) bool {
	if c.makeRoom(size) {
		return true
	}
	for c.used+size > c.budget && c.ahead.Len() > 0 {
		c.drop(c.ahead.Back().Value.(*item))
	}
	now, soonest := time.Now(), grace
	for place := c.held.Front(); place != nil && c.used+size > c.budget; {
		it := place.Value.(*item)
		place = place.Next()
		if left := c.graceOf(it) - now.Sub(it.usedAt); left > 0 {
			soonest = min(soonest, left)
		} else {
			it.taken = true
			c.drop(it)
		}
	}
	if c.used+size <= c.budget || c.used == 0 {
		return true
	}
	c.graceTimer = time.AfterFunc(soonest, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.dispatch()
	})
	return false
}

func (c *Cache) graceOf(it *item) time.Duration {
	usual := grace
	switch fit := c.budget / max(it.size(), 1); {
	case it.unread:
	case fit <= 1: // Every seek back to a chunk counts as a regret here, and patience would only slow the next.
		return gracePerChunk
	case fit < int64(grace/gracePerChunk):
		usual = time.Duration(fit) * gracePerChunk
	}
	return min(usual<<int(c.regrets/regretsPerDoubling), maxGrace)
}
