package fetcher

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// errInterrupted says that a long poll was given up, with its connection, in order to ask for more partitions.
// After an election that saves the rest of the poll's wait, during which no write could be acknowledged.
var errInterrupted = errors.New("interrupted")

// replyHeaderSize is a correlation id and an empty section of tags.
const replyHeaderSize = 5

// link is a connection to a leader's peer listener.
type link struct {
	conn      net.Conn
	formatter *kmsg.RequestFormatter
	out, in   []byte
	replies   chan error
}

func dial(ctx context.Context, address string, config *tls.Config) (*link, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if config != nil {
		conn = tls.Client(conn, config)
	}
	return &link{conn: conn, formatter: kmsg.NewRequestFormatter(), replies: make(chan error, 1)}, nil
}

func (l *link) close() { _ = l.conn.Close() }

// fetch returns a response whose records are valid until the next call. After an error the link is of no more use.
func (l *link) fetch(ctx context.Context, request *kmsg.FetchRequest, interrupt <-chan struct{}) (*kmsg.FetchResponse, error) {
	l.out = l.formatter.AppendRequest(l.out[:0], request, 0)
	go func() { l.replies <- l.exchange(time.Duration(request.MaxWaitMillis) * time.Millisecond) }()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-interrupt:
		return nil, errInterrupted
	case err := <-l.replies:
		if err != nil {
			return nil, err
		}
	}
	response := &kmsg.FetchResponse{Version: request.Version}
	return response, response.ReadFrom(l.in[replyHeaderSize:])
}

func (l *link) exchange(wait time.Duration) error {
	if err := l.conn.SetDeadline(time.Now().Add(wait + replyTimeout)); err != nil {
		return err
	}
	if _, err := l.conn.Write(l.out); err != nil {
		return err
	}
	var length [4]byte
	if _, err := io.ReadFull(l.conn, length[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(length[:]))
	if size < replyHeaderSize || size > maxReplyBytes {
		return fmt.Errorf("the leader's reply claims %d bytes", size)
	}
	l.in = slices.Grow(l.in[:0], size)[:size]
	// The deadline is for silence, not for the whole reply, which a slow network may take long over.
	for got := 0; got < size; {
		n, err := l.conn.Read(l.in[got:])
		if got += n; got < size && err == nil {
			err = l.conn.SetDeadline(time.Now().Add(replyTimeout))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
