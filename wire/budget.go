package wire

import (
	"context"
	"math/bits"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Budget bounds the memory that requests hold across all connections, and pools their buffers.
// The smallest waiting request goes first, so a crowd of huge claims cannot hold up ordinary ones.
type Budget struct {
	total   int64
	buffers [bits.UintSize]sync.Pool // by the base-2 logarithm of their size
	// decoding bounds, apart from the frames, what kmsg may be allocating for large requests at one moment.
	decoding *semaphore.Weighted

	mu      sync.Mutex
	used    int64
	waiters []*waiter // by rising size
}

type waiter struct {
	size    int64
	granted chan struct{}
}

// NewBudget returns a budget of total bytes. A single request larger than that runs alone.
func NewBudget(total int64) *Budget {
	return &Budget{total: total, decoding: semaphore.NewWeighted(total)}
}

// Used is the number of bytes now held.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

func (b *Budget) contended() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiters) > 0
}

func (b *Budget) acquire(ctx context.Context, size int64) error {
	size = min(size, b.total)
	b.mu.Lock()
	if b.used+size <= b.total {
		b.used += size
		b.mu.Unlock()
		return nil
	}
	w := &waiter{size: size, granted: make(chan struct{})}
	b.waiters = slices.Insert(b.waiters, sort.Search(len(b.waiters), func(i int) bool { return b.waiters[i].size > size }), w)
	b.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiters, w); i >= 0 {
		b.waiters = slices.Delete(b.waiters, i, i+1)
		return ctx.Err()
	}
	return nil
}

func (b *Budget) release(size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= min(size, b.total)
	for len(b.waiters) > 0 && b.used+b.waiters[0].size <= b.total {
		b.used += b.waiters[0].size
		close(b.waiters[0].granted)
		b.waiters = slices.Delete(b.waiters, 0, 1)
	}
}

// lease returns a buffer of size bytes, charged at its capacity.
func (b *Budget) lease(ctx context.Context, size int) (*[]byte, error) {
	class := bits.Len(uint(size - 1))
	if err := b.acquire(ctx, 1<<class); err != nil {
		return nil, err
	}
	buffer, ok := b.buffers[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:size]
	return buffer, nil
}

func (b *Budget) giveBack(buffer *[]byte) {
	size := cap(*buffer)
	b.buffers[bits.Len(uint(size-1))].Put(buffer)
	b.release(int64(size))
}
