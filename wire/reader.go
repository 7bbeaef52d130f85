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
}

// Reader reads one connection's requests.
type Reader struct {
	ctx    context.Context
	conn   net.Conn
	in     *bufio.Reader
	policy Policy

	deadline time.Time
	leased   *[]byte
}

// NewReader returns a reader of conn. The caller must call Release when it is done with the connection.
func NewReader(ctx context.Context, conn net.Conn, policy Policy) *Reader {
	return &Reader{ctx: ctx, conn: conn, in: bufio.NewReaderSize(conn, bufferSize), policy: policy}
}

// Release gives the last frame's memory back to the budget. Next does so too.
func (r *Reader) Release() {
	if r.leased != nil {
		r.policy.Budget.giveBack(r.leased)
		r.leased = nil
	}
}

// Ready reports whether a whole frame has already arrived, so that Next will not wait.
func (r *Reader) Ready() bool {
	if r.in.Buffered() < lengthSize {
		return false
	}
	length, _ := r.in.Peek(lengthSize)
	return int64(r.in.Buffered()-lengthSize) >= int64(binary.BigEndian.Uint32(length))
}

// Next returns the next request. After any error the connection is of no more use.
func (r *Reader) Next() (Frame, error) {
	r.Release()
	// The deadline is moved only now and then, because each move costs a timer update.
	if wanted := time.Now().Add(r.policy.Idle); wanted.After(r.deadline) {
		r.setDeadline(wanted.Add(r.policy.Idle / 16))
	}
	head, err := r.in.Peek(lengthSize)
	if err != nil {
		return Frame{}, err
	}
	size := int(int32(binary.BigEndian.Uint32(head)))
	if size < minFrameSize || size > r.policy.MaxFrameBytes {
		return Frame{}, fmt.Errorf("frame claims %d bytes; a request has from %d to %d", size, minFrameSize, r.policy.MaxFrameBytes)
	}
	if head, err = r.in.Peek(lengthSize + 4); err != nil {
		return Frame{}, err
	}
	flexible, err := r.policy.Admit(kmsg.Key(binary.BigEndian.Uint16(head[4:])), int16(binary.BigEndian.Uint16(head[6:])), size)
	if err != nil {
		return Frame{}, err
	}
	_, _ = r.in.Discard(lengthSize) // cannot fail after the Peek
	data, err := r.readBody(size)
	if err != nil {
		return Frame{}, err
	}
	return parseFrame(data, flexible)
}

func (r *Reader) readBody(size int) ([]byte, error) {
	if size <= bufferSize {
		data, err := r.in.Peek(size)
		if err != nil {
			return nil, err
		}
		_, err = r.in.Discard(size)
		return data, err
	}
	// A client pays for its claim on the budget with a buffer's worth of real bytes.
	if _, err := r.in.Peek(bufferSize - lengthSize); err != nil {
		return nil, err
	}
	var err error
	if r.leased, err = r.policy.Budget.lease(r.ctx, size); err != nil {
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
		if now.Sub(progressed) > stallTimeout || now.Sub(began) > allowed && r.policy.Budget.contended() {
			return fmt.Errorf("client stalled after %d bytes of a %d-byte frame", got, len(data))
		}
	}
}

func (r *Reader) setDeadline(deadline time.Time) {
	r.deadline = deadline
	_ = r.conn.SetReadDeadline(deadline) // fails only on a closed connection, which the read reports
}
