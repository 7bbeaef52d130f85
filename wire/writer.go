package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/segment"
)

// Writer gathers one connection's replies, in order, until Flush. It is not safe for concurrent use.
type Writer struct {
	conn      net.Conn
	buffer    []byte
	splices   []splice
	err       error
	deadline  time.Time
	allowance *allowance
	unread    claim
}

// splice is a file range that belongs at a position of the buffer.
type splice struct {
	at int
	segment.Range
}

// NewWriter returns a writer to conn, whose large replies are charged to the policy's budget until they are sent.
func NewWriter(conn net.Conn, policy Policy) *Writer {
	w := &Writer{conn: conn}
	if !policy.Trusted {
		w.allowance, w.unread.evict = policy.Budget.unread, policy.Evict
	}
	return w
}

// Rest lets go of the buffers of a writer that has been flushed.
func (w *Writer) Rest() {
	if len(w.buffer) == 0 {
		w.buffer, w.splices = nil, nil
	}
}

// Reply adds the answer to the request with this header.
func (w *Writer) Reply(h Header, response kmsg.Response) {
	start := w.begin(h)
	w.buffer = response.AppendTo(w.buffer)
	w.end(start)
}

func (w *Writer) begin(h Header) (start int) {
	start = len(w.buffer)
	w.buffer = kbin.AppendInt32(kbin.AppendInt32(w.buffer, 0), h.CorrelationID)
	// A client must be able to read this one header before it knows which versions the broker speaks.
	if h.Flexible && h.Key != kmsg.ApiVersions {
		w.buffer = append(w.buffer, 0)
	}
	return start
}

func (w *Writer) end(start int) {
	size := int64(len(w.buffer) - start - lengthSize)
	for _, s := range w.splices {
		if s.at > start {
			size += s.Len
		}
	}
	binary.BigEndian.PutUint32(w.buffer[start:], uint32(size))
}

// addRange takes over the release of r.
func (w *Writer) addRange(r segment.Range) {
	if r.Len >= minSendfileBytes {
		w.splices = append(w.splices, splice{len(w.buffer), r})
		return
	}
	defer r.Release()
	if r.Len > 0 {
		at := len(w.buffer)
		w.buffer = slices.Grow(w.buffer, int(r.Len))[:at+int(r.Len)]
		if n, err := r.File.ReadAt(w.buffer[at:], r.Pos); int64(n) < r.Len {
			w.err = fmt.Errorf("read records for a reply: %w", err)
		}
	}
}

// Flush sends what was gathered and releases its ranges. After an error the connection is of no more use.
func (w *Writer) Flush() error {
	if held := w.held(); held > maxFreeBytes && w.allowance != nil {
		w.allowance.overdraw(&w.unread, held)
		defer w.allowance.shrink(&w.unread, 0)
	}
	if g := gathererOf(w.conn); g != nil && (len(w.splices) > 0 || len(w.buffer) > recordBytes) {
		w.flushSealed(g)
	} else {
		w.flushDirectly()
	}
	clear(w.splices)
	if w.buffer, w.splices = w.buffer[:0], w.splices[:0]; cap(w.buffer) > maxIdleReplyBytes {
		w.buffer = nil
	}
	return w.err
}

func (w *Writer) flushDirectly() {
	if len(w.splices) > 0 {
		// The small pieces around a range would otherwise each be a packet, and wake the reader for nothing.
		cork(w.conn, true)
		defer cork(w.conn, false)
	}
	sent := 0
	for _, s := range w.splices {
		w.write(w.conn, w.buffer[sent:s.at])
		if sent = s.at; w.err == nil {
			w.err = w.sendRange(s.Range)
		}
		s.Release()
	}
	w.write(w.conn, w.buffer[sent:])
}

// held is the memory that the gathered replies take, with the ranges that are in no file.
func (w *Writer) held() int64 {
	held := int64(cap(w.buffer))
	for _, s := range w.splices {
		if _, inMemory := s.File.(*bytes.Reader); inMemory {
			held += s.Len
		}
	}
	return held
}

func (w *Writer) write(to net.Conn, data []byte) {
	if w.err == nil && len(data) > 0 {
		w.err = w.untilStalled(func() (int64, error) {
			n, err := to.Write(data)
			data = data[n:]
			return int64(n), err
		})
	}
}

// untilStalled repeats send for as long as each attempt moves some bytes before its deadline.
func (w *Writer) untilStalled(send func() (int64, error)) error {
	for {
		// The deadline is moved only now and then, because each move costs a timer update.
		if time.Until(w.deadline) < stallTimeout-deadlineSlack {
			w.deadline = time.Now().Add(stallTimeout)
			if err := w.conn.SetWriteDeadline(w.deadline); err != nil {
				return err
			}
		}
		if n, err := send(); n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

func (w *Writer) sendRange(r segment.Range) error {
	socket, isSocket := w.conn.(syscall.Conn)
	file, isFile := r.File.(syscall.Conn)
	return w.untilStalled(func() (n int64, err error) {
		if isSocket && isFile {
			n, err = sendfile(socket, file, r.Pos, r.Len)
		} else {
			n, err = io.CopyN(w.conn, io.NewSectionReader(r.File, r.Pos, r.Len), r.Len)
		}
		r.Pos, r.Len = r.Pos+n, r.Len-n
		return n, err
	})
}
