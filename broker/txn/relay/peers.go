package relay

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// replyHeaderSize is a correlation id and an empty section of tags.
const replyHeaderSize = 5

// peer is the connections to one node's peer listener.
type peer struct {
	address string
	tls     *tls.Config
	// calls has room of its own for each kind of request, since a confirmation can be waiting for a marker.
	calls map[kmsg.Key]chan struct{}

	mu   sync.Mutex
	idle []net.Conn
}

func newPeer(address string, config *tls.Config) *peer {
	return &peer{address: address, tls: config, calls: map[kmsg.Key]chan struct{}{
		kmsg.AddPartitionsToTxn: make(chan struct{}, maxCalls), kmsg.WriteTxnMarkers: make(chan struct{}, maxCalls),
	}}
}

// call sends a request of a flexible version. After an error the node may or may not have acted on it.
func (p *peer) call(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	calls := p.calls[kmsg.Key(request.Key())]
	select {
	case calls <- struct{}{}:
		defer func() { <-calls }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	conn, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	disarm := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(0, 1)) })
	response, err := exchange(conn, request)
	if disarm() && err == nil {
		p.keep(conn)
		return response, nil
	}
	_ = conn.Close()
	p.closeIdle() // whatever ended this one, such as a restart, has probably ended those
	return response, err
}

func (p *peer) take(ctx context.Context) (net.Conn, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		conn := p.idle[last]
		p.idle = p.idle[:last]
		return conn, nil
	}
	p.mu.Unlock()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	// Otherwise the kernel goes on resending a marker that was given up on. It could arrive long after its repeat, and
	// in the old flow it would then end the producer's next transaction.
	if err := conn.(*net.TCPConn).SetLinger(0); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if p.tls != nil {
		conn = tls.Client(conn, p.tls)
	}
	return conn, nil
}

func (p *peer) keep(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) < maxIdle {
		p.idle = append(p.idle, conn)
	} else {
		_ = conn.Close()
	}
}

func (p *peer) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		_ = conn.Close()
	}
	p.idle = nil
}

func exchange(conn net.Conn, request kmsg.Request) (kmsg.Response, error) {
	if _, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size < replyHeaderSize || size > maxReplyBytes {
		return nil, fmt.Errorf("the reply claims %d bytes", size)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	return response, response.ReadFrom(frame[replyHeaderSize:])
}
