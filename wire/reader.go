package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	lengthSize = 4
	// minFrameSize is a header with a null client id.
	minFrameSize = 10
)

// Policy is what a [Reader] accepts.
type Policy struct {
	Budget *Budget
	// MaxFrameBytes bounds a frame of any key.
	MaxFrameBytes int
	// Idle is how long the connection may send nothing.
	Idle time.Duration
	// Admit decides from a frame's first bytes whether the rest is read at all, and says how its header is laid out.
	Admit func(key kmsg.Key, version int16, size int) (flexible bool, err error)
	// Evict ends the connection, and the wait of its request, because others need its memory. It must not block.
	Evict func()
	// Rest is called when the connection has fallen silent, so that its owner can let go of buffers too.
	Rest func()
	// Trusted is for other nodes, whose requests are neither weighed nor evicted.
	Trusted bool
}

// Reader reads one connection's requests.
type Reader struct {
	ctx    context.Context
	source source
	// in is nil while the connection is silent.
	in     *bufio.Reader
	policy Policy

	deadline time.Time
	// delivered counts the bytes of whole frames.
	delivered   int64
	leased      *[]byte
	frame, work claim
}

// source is a connection, after the bytes that were read from it without a buffer.
type source struct {
	net.Conn
	space [minFrameSize]byte
	early []byte
}

func (s *source) Read(p []byte) (int, error) {
	if len(s.early) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.early)
	s.early = s.early[n:]
	return n, nil
}

// NewReader returns a reader of conn. The caller must call Close when it is done with the connection.
func NewReader(ctx context.Context, conn net.Conn, policy Policy) *Reader {
	r := &Reader{ctx: ctx, source: source{Conn: conn}, policy: policy}
	if !policy.Trusted {
		r.work.evict = policy.Evict
	}
	return r
}

// Release gives the last frame's memory back to the budget.
func (r *Reader) Release() {
	if r.leased != nil {
		r.policy.Budget.giveBack(&r.frame, r.leased)
		r.leased = nil
	}
}

// Finish gives back all that the last request holds. Next does so too.
func (r *Reader) Finish() {
	r.Release()
	r.policy.Budget.work.shrink(&r.work, 0)
}

// Close gives back the reader's buffer as well. It leaves the connection open.
func (r *Reader) Close() {
	if r.Finish(); r.in != nil {
		r.in.Reset(nil)
		r.policy.Budget.readers.Put(r.in)
		r.in = nil
	}
}

// Crowded reports whether the last frame, which has been held for so long, should make way for others that wait.
func (r *Reader) Crowded(held time.Duration) bool {
	return r.leased != nil && r.policy.Budget.frames.contended(&r.frame, held)
}

// Ready reports whether a whole frame has already arrived, so that Next will not wait.
func (r *Reader) Ready() bool {
	if r.in == nil || r.in.Buffered() < lengthSize {
		return false
	}
	length, _ := r.in.Peek(lengthSize)
	return int64(r.in.Buffered()-lengthSize) >= int64(binary.BigEndian.Uint32(length))
}

// await returns once the first byte of a frame is in the buffer. A connection that stays silent waits without one.
func (r *Reader) await() error {
	now, patience := time.Now(), min(restAfter, r.policy.Idle)
	if r.in != nil {
		// The deadline is moved only now and then, because each move costs a timer update.
		if left := r.deadline.Sub(now); left < patience || left > 2*patience {
			r.setDeadline(now.Add(patience + patience/2))
		}
		if _, err := r.in.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		r.Close()
		r.policy.Rest()
	}
	r.setDeadline(now.Add(r.policy.Idle))
	s := &r.source
	n, err := io.ReadAtLeast(s.Conn, s.space[:], 1)
	if err != nil {
		return err
	}
	s.early, r.in = s.space[:n], r.policy.Budget.readers.Get().(*bufio.Reader)
	r.in.Reset(s)
	r.setDeadline(time.Now().Add(patience))
	return nil
}

// peek waits for n bytes of a frame that has begun. They must all come within the stall timeout.
func (r *Reader) peek(n int) ([]byte, error) {
	data, err := r.in.Peek(n)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return data, err
	}
	r.setDeadline(time.Now().Add(min(stallTimeout, r.policy.Idle)))
	if data, err = r.in.Peek(n); errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("client stalled after %d bytes of a frame", len(data))
	}
	return data, err
}

// Next returns the next request. After any error the connection is of no more use.
func (r *Reader) Next() (Frame, error) {
	r.Finish()
	if err := r.await(); err != nil {
		return Frame{}, err
	}
	head, err := r.peek(lengthSize)
	if err != nil {
		return Frame{}, err
	}
	size := int(int32(binary.BigEndian.Uint32(head)))
	if size < minFrameSize || size > r.policy.MaxFrameBytes {
		return Frame{}, fmt.Errorf("frame claims %d bytes; a request has from %d to %d", size, minFrameSize, r.policy.MaxFrameBytes)
	}
	if head, err = r.peek(lengthSize + 4); err != nil {
		return Frame{}, err
	}
	key := kmsg.Key(binary.BigEndian.Uint16(head[4:]))
	flexible, err := r.policy.Admit(key, int16(binary.BigEndian.Uint16(head[6:])), size)
	if err != nil {
		return Frame{}, err
	}
	if limit := r.policy.Budget.maxDecoded; key != kmsg.Produce && int64(size) > limit && !r.policy.Trusted {
		return Frame{}, fmt.Errorf("%s request of %d bytes exceeds the %d that the node's memory limit allows", key.Name(), size, limit)
	}
	_, _ = r.in.Discard(lengthSize) // cannot fail after the Peek
	data, err := r.readBody(size)
	if err != nil {
		return Frame{}, err
	}
	r.delivered += int64(size)
	return parseFrame(data, flexible)
}

func (r *Reader) readBody(size int) ([]byte, error) {
	if size <= bufferSize {
		data, err := r.peek(size)
		if err != nil {
			return nil, err
		}
		_, err = r.in.Discard(size)
		return data, err
	}
	// A client pays for its claim on the budget with a buffer's worth of real bytes.
	if _, err := r.peek(bufferSize - lengthSize); err != nil {
		return nil, err
	}
	// Its word is doubted unless it has sent something of the kind before.
	var err error
	if r.leased, err = r.policy.Budget.lease(r.ctx, &r.frame, size, r.delivered < int64(size/2)); err != nil {
		return nil, err
	}
	return *r.leased, r.fill(*r.leased)
}

// fill reads a frame that holds part of the budget, and gives up if it is slow while others need the memory.
func (r *Reader) fill(data []byte) error {
	began := time.Now()
	for got, now, progressed := 0, began, began; ; {
		r.setDeadline(now.Add(frameCheckInterval))
		n, err := io.ReadFull(r.in, data[got:])
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if got, now = got+n, time.Now(); n > 0 {
			progressed = now
		}
		allowed := frameGrace + time.Duration(got)*time.Second/minFrameRate
		if now.Sub(progressed) > stallTimeout || now.Sub(began) > allowed && r.Crowded(now.Sub(began)) {
			return fmt.Errorf("client stalled after %d bytes of a %d-byte frame", got, len(data))
		}
	}
}

func (r *Reader) setDeadline(deadline time.Time) {
	r.deadline = deadline
	_ = r.source.SetReadDeadline(deadline) // fails only on a closed connection, which the read reports
}
