// Package turnstile bounds the connections of a port, and keeps those that have not finished a TLS handshake from its server.
package turnstile

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"varve/wire"
)

const (
	// HandshakeTimeout is ample for two round trips across the world on a busy machine.
	HandshakeTimeout = 10 * time.Second
	// acceptPause follows a failure to accept, which is mostly for want of file descriptors.
	acceptPause = 100 * time.Millisecond
)

// Refused is told of each connection that a turnstile closes.
type Refused func(from net.Addr, why error)

// Limit closes at once a connection that would be one more than most. The listener must be TCP.
func Limit(listener net.Listener, most int, refused Refused) net.Listener {
	return &limited{Listener: listener, most: int64(most), refused: refused}
}

type limited struct {
	net.Listener
	most    int64
	refused Refused
	open    atomic.Int64
}

// counted keeps the methods of TCP, which sendfile and a half-close need.
type counted struct {
	*net.TCPConn
	release func()
}

func (c *counted) Close() error {
	c.release()
	return c.TCPConn.Close()
}

func (l *limited) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Add(1) <= l.most {
			return &counted{conn.(*net.TCPConn), sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		l.open.Add(-1)
		l.refused(conn.RemoteAddr(), fmt.Errorf("the port has its limit of %d connections", l.most))
		_ = conn.Close()
	}
}

// Evicting closes the oldest connection to make way for one more than most. The listener must be TCP.
func Evicting(listener net.Listener, most int) net.Listener {
	return &evicting{Listener: listener, open: queue{most: most}}
}

type evicting struct {
	net.Listener
	open queue
}

func (e *evicting) Accept() (net.Conn, error) {
	conn, err := e.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &counted{conn.(*net.TCPConn), e.open.join(func() { _ = conn.Close() })}, nil
}

// queue drops its oldest entry when it has more than most.
type queue struct {
	most int

	mu    sync.Mutex
	drops list.List
}

// join returns a function that may be called at any time, and more than once.
func (q *queue) join(drop func()) (leave func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	place := q.drops.PushBack(drop)
	if q.drops.Len() > q.most {
		q.drops.Remove(q.drops.Front()).(func())()
	}
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.drops.Remove(place)
	}
}

// Handshaken takes a [wire.NewTLSListener], and yields only connections whose handshake has succeeded. Beyond most
// handshakes at once the oldest is dropped, so that strangers who stay silent cannot keep anybody out.
func Handshaken(listener net.Listener, most int, refused Refused) net.Listener {
	h := &handshaken{Listener: listener, pending: queue{most: most}, refused: refused, ready: make(chan net.Conn)}
	h.ctx, h.stop = context.WithCancel(context.Background())
	go h.run()
	return h
}

type handshaken struct {
	net.Listener
	pending queue
	refused Refused
	ready   chan net.Conn
	ctx     context.Context
	stop    context.CancelFunc
}

func (h *handshaken) run() {
	defer h.stop()
	for {
		conn, err := h.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		ctx, cancel := context.WithTimeout(h.ctx, HandshakeTimeout)
		leave := h.pending.join(cancel)
		go func() {
			err := wire.Handshake(ctx, conn.(*tls.Conn))
			cancel()
			leave()
			h.pass(conn, err)
		}()
	}
}

func (h *handshaken) pass(conn net.Conn, err error) {
	if err == nil {
		select {
		case h.ready <- conn:
			return
		case <-h.ctx.Done():
		}
	} else if !Left(err) {
		h.refused(conn.RemoteAddr(), err)
	}
	_ = conn.Close()
}

func (h *handshaken) Accept() (net.Conn, error) {
	select {
	case conn := <-h.ready:
		return conn, nil
	case <-h.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Left reports whether a handshake failed only because the other side hung up or stayed silent, as a health check does.
func Left(err error) bool {
	return slices.ContainsFunc([]error{io.EOF, syscall.ECONNRESET, syscall.EPIPE, net.ErrClosed, context.DeadlineExceeded, context.Canceled},
		func(cause error) bool { return errors.Is(err, cause) })
}
