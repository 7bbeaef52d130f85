package workload

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/harness"
)

// line stands between a client and the brokers, where it can hold a request back.
type line struct {
	// wanted is the kind of the next request to hold.
	wanted atomic.Pointer[kmsg.Key]
	held   atomic.Pointer[heldRequest]
	// astray says that an EndTxn or a TxnOffsetCommit got no answer, so that the network may yet deliver it.
	astray atomic.Bool
}

type heldRequest struct {
	key    kmsg.Key
	broker string
	frame  []byte
}

type tappedConn struct {
	net.Conn
	line *line
}

func (l *line) options() []kgo.Opt {
	return []kgo.Opt{kgo.WithHooks(l), kgo.Dialer(func(ctx context.Context, network, broker string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: attemptTimeout}).DialContext(ctx, network, broker)
		if err != nil {
			return nil, err
		}
		return tappedConn{conn, l}, nil
	})}
}

// Write is given one whole request at a time. To the client, a held one was lost with its connection.
func (c tappedConn) Write(frame []byte) (int, error) {
	key := kmsg.Key(binary.BigEndian.Uint16(frame[4:]))
	if wanted := c.line.wanted.Load(); wanted == nil || *wanted != key || !c.line.wanted.CompareAndSwap(wanted, nil) {
		return c.Conn.Write(frame)
	}
	c.line.held.Store(&heldRequest{key, c.RemoteAddr().String(), slices.Clone(frame)})
	return 0, net.ErrClosed
}

// OnBrokerE2E is franz-go's hook for the end of a request.
func (l *line) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, outcome kgo.BrokerE2E) {
	if outcome.Err() != nil && (key == kmsg.EndTxn.Int16() || key == kmsg.TxnOffsetCommit.Int16()) {
		l.astray.Store(true)
	}
}

// deliver sends the request to the broker that it was meant for, and returns nil once that has answered.
func (r *heldRequest) deliver() error {
	conn, err := net.DialTimeout("tcp", r.broker, attemptTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer time.AfterFunc(attemptTimeout, func() { _ = conn.Close() }).Stop()
	if _, err = conn.Write(r.frame); err == nil {
		_, err = (&harness.Conn{Conn: conn}).ReadFrame()
	}
	return err
}
