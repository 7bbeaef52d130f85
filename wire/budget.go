package wire

import (
	"bufio"
	"context"
	"math/bits"
	"sync"
)

// Budget bounds the memory that requests hold across all connections, and pools their buffers.
type Budget struct {
	// frames is for the bytes of large requests. work is for what requests become once they are decoded, and unread
	// for replies that the client has yet to take.
	frames, work, unread *allowance
	// maxDecoded is the longest request that is decoded.
	maxDecoded int64

	buffers [bits.UintSize]sync.Pool // by the base-2 logarithm of their size
	readers sync.Pool                // of *bufio.Reader
}

// NewBudget returns a budget of total bytes for frames, as many for decoded requests and half as many for replies, or less
// if the process may use only so much memory. A single request larger than that runs alone.
func NewBudget(total, memory int64) *Budget {
	total = min(total, memory/memoryShare)
	b := &Budget{frames: newAllowance(total), work: newAllowance(total), unread: newAllowance(total / 2)}
	b.maxDecoded = memory / memoryShare / decodeAmplification
	b.readers.New = func() any { return bufio.NewReaderSize(nil, bufferSize) }
	return b
}

// Used is the number of bytes that frames now hold.
func (b *Budget) Used() int64 { return b.frames.inUse() }

// Working is the number of bytes that decoded requests and unread replies now hold.
func (b *Budget) Working() int64 { return b.work.inUse() + b.unread.inUse() }

// lease returns a buffer of size bytes, charged at its capacity.
func (b *Budget) lease(ctx context.Context, c *claim, size int, doubtful bool) (*[]byte, error) {
	class := bits.Len(uint(size - 1))
	if err := b.frames.acquire(ctx, c, 1<<class, doubtful); err != nil {
		return nil, err
	}
	buffer, ok := b.buffers[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:size]
	return buffer, nil
}

func (b *Budget) giveBack(c *claim, buffer *[]byte) {
	b.buffers[bits.Len(uint(cap(*buffer)-1))].Put(buffer)
	b.frames.shrink(c, 0)
}
