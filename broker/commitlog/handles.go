package commitlog

import (
	"container/list"
	"sync"
	"sync/atomic"

	"varve/broker/commitlog/disk"
)

// handles opens files on demand and keeps a bounded number of idle ones open.
type handles struct {
	fs                 disk.FS
	maxIdle, maxPinned int
	// forFollowers counts the ranges that are pinned for followers.
	forFollowers    atomic.Int64
	maxForFollowers int64

	mu   sync.Mutex
	open list.List // of *handle, the least recently pinned first
	idle int
}

// handle is a file that may or may not be open. Its fields are guarded by the pool's lock.
type handle struct {
	pool *handles
	name string

	file    disk.File
	element *list.Element
	pins    int
	retired bool
}

func (p *handles) handle(name string) *handle { return &handle{pool: p, name: name} }

// crowded reports whether so many files are in use that no more should be held for long.
func (p *handles) crowded() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open.Len()-p.idle > p.maxPinned
}

// followerPin is a pinned handle that counts towards the followers' share.
type followerPin handle

// Release implements segment.Pin.
func (f *followerPin) Release() {
	f.pool.forFollowers.Add(-1)
	(*handle)(f).Release()
}

// forFollower hands the caller's pin over to a follower.
func (h *handle) forFollower() *followerPin {
	h.pool.forFollowers.Add(1)
	return (*followerPin)(h)
}

func (p *handles) hasRoomForFollower() bool { return p.forFollowers.Load() < p.maxForFollowers }

// pin returns the file, which stays open and readable until Release even if it is removed.
func (h *handle) pin() (disk.File, error) { return h.acquire(false) }

// create makes the file, which must not be open, empty.
func (h *handle) create() error {
	if _, err := h.acquire(true); err != nil {
		return err
	}
	h.Release()
	return nil
}

func (h *handle) acquire(create bool) (disk.File, error) {
	p := h.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if h.file == nil {
		p.mu.Unlock()
		file, err := p.fs.Open(h.name, create)
		p.mu.Lock()
		switch {
		case err != nil:
			return nil, err
		case h.file != nil: // another reader opened it meanwhile
			defer file.Close()
		default:
			h.file, h.element = file, p.open.PushBack(h)
			p.idle++
		}
	}
	if h.pins++; h.pins == 1 {
		p.idle--
	}
	p.open.MoveToBack(h.element)
	return h.file, nil
}

// Release implements segment.Pin.
func (h *handle) Release() {
	p := h.pool
	p.mu.Lock()
	var surplus *handle
	if h.pins--; h.pins == 0 {
		p.idle++
		if h.retired {
			surplus = h
		} else if p.idle > p.maxIdle {
			surplus = p.oldestIdle()
		}
	}
	p.closeAndUnlock(surplus)
}

// retire closes the file as soon as nobody has it pinned.
func (h *handle) retire() {
	p := h.pool
	p.mu.Lock()
	if h.retired = true; h.pins > 0 || h.file == nil {
		h = nil
	}
	p.closeAndUnlock(h)
}

// closeIdle closes one idle file, and reports whether there was one.
func (p *handles) closeIdle() bool {
	p.mu.Lock()
	var oldest *handle
	if p.idle > 0 {
		oldest = p.oldestIdle()
	}
	p.closeAndUnlock(oldest)
	return oldest != nil
}

func (p *handles) oldestIdle() *handle {
	for p.open.Front().Value.(*handle).pins > 0 {
		p.open.MoveToBack(p.open.Front())
	}
	return p.open.Front().Value.(*handle)
}

// closeAndUnlock closes outside the lock, because the last close of a removed file frees all its blocks.
func (p *handles) closeAndUnlock(h *handle) {
	if h == nil {
		p.mu.Unlock()
		return
	}
	file := h.file
	p.open.Remove(h.element)
	h.file, h.element = nil, nil
	p.idle--
	p.mu.Unlock()
	_ = file.Close() // whether its bytes reached the disk is for a flush to say
}
