package cache

import (
	"container/list"
	"time"
)

// Chunk is a range of an object that never changes, with the CRC-32C of its bytes.
type Chunk struct {
	Object   string
	Pos, Len int64
	Checksum uint32
	// Expanded, unless it is 0, says that the range is a zstd frame of so many bytes, and that its file holds those.
	Expanded int64
}

// size is that of the chunk's file.
func (c Chunk) size() int64 { return max(c.Len, c.Expanded) }

type state int

const (
	absent state = iota
	queued
	downloading
	onDisk
)

// item is a chunk that is on disk, on its way, or wanted. The cache's mutex guards it, and must be held for every
// method in this file.
type item struct {
	Chunk
	state state
	// path is never used twice: a socket may still hold the pages of a file that sendfile has returned from.
	path string
	// safeUntil is when a reader that waits for room may take it from those who hold this chunk.
	safeUntil time.Time
	// holds counts the streams that want the chunk, and pins the open files.
	holds, pins int
	// awaited says that a reader waits for this download, and is to hear if it fails.
	awaited bool
	waiters Waiters
	failure Failure

	list  *list.List
	place *list.Element
}

func (c *Cache) hold(chunk Chunk) *item {
	it := c.items[chunk]
	if it == nil {
		it = &item{Chunk: chunk}
		c.items[chunk] = it
	}
	it.holds++
	c.file(it)
	return it
}

func (c *Cache) unhold(it *item) {
	if it.holds--; it.holds == 0 && it.state == queued {
		it.state, it.awaited = absent, false
		it.waiters.Wake()
	}
	c.file(it)
}

// file puts an item on the list that its fields call for, or forgets it.
func (c *Cache) file(it *item) {
	var want *list.List
	switch {
	case it.state == queued:
		want = &c.queue
	case it.pins > 0:
	case it.state == onDisk && it.holds > 0:
		want = &c.held
	case it.state == onDisk:
		want = &c.idle
	case it.state == absent && it.holds == 0:
		delete(c.items, it.Chunk)
	}
	if want == it.list {
		return
	}
	if it.list != nil {
		it.list.Remove(it.place)
	}
	if it.list, it.place = want, nil; want != nil {
		it.place = want.PushBack(it)
	}
}

// drop gives back the space of an item that is on disk or being downloaded.
func (c *Cache) drop(it *item) {
	it.state, c.evicted = absent, append(c.evicted, it.path)
	c.account(-it.size())
	c.file(it)
}

func (c *Cache) account(bytes int64) {
	c.used += bytes
	c.metrics.size.Add(c.ctx, bytes)
}

// makeRoom evicts chunks that nobody wants until size more bytes fit, and reports whether they do.
func (c *Cache) makeRoom(size int64) bool {
	for c.used+size > c.budget && c.idle.Len() > 0 {
		c.drop(c.idle.Front().Value.(*item))
	}
	return c.used+size <= c.budget
}

// forceRoom is makeRoom for a reader that waits: it also takes chunks that others have left unread beyond their grace.
func (c *Cache) forceRoom(size int64) bool {
	if c.makeRoom(size) {
		return true
	}
	soonest := grace
	for place := c.held.Front(); place != nil && c.used+size > c.budget; {
		it := place.Value.(*item)
		place = place.Next()
		if left := time.Until(it.safeUntil); left > 0 {
			soonest = min(soonest, left)
		} else {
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

// dispatch starts the queued downloads that there is room for, in the order in which readers asked.
func (c *Cache) dispatch() {
	if c.graceTimer != nil {
		c.graceTimer.Stop()
		c.graceTimer = nil
	}
	for c.queue.Len() > 0 {
		it := c.queue.Front().Value.(*item)
		switch {
		case c.ctx.Err() != nil:
			it.state = absent
			it.waiters.Wake()
			c.file(it)
		case c.downloads < maxDownloads && c.forceRoom(it.size()):
			c.start([]*item{it})
		default:
			return
		}
	}
}
