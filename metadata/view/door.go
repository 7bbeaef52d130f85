package view

import (
	"net"
	"time"

	"google.golang.org/grpc/credentials"

	"varve/wire"
)

// door bounds each connection's handshake, and closes one that has had no call admitted within the timeout. gRPC's own
// timers spare a connection with an open call, even if its message never comes.
type door struct {
	credentials.TransportCredentials
	timeout time.Duration
}

// entrant is what the calls of a connection know of it.
type entrant struct {
	credentials.AuthInfo
	eviction *time.Timer
}

func (d door) ServerHandshake(socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	capped, lift := wire.CapHandshake(socket)
	conn, info, err := d.TransportCredentials.ServerHandshake(capped)
	if err != nil {
		return nil, nil, err
	}
	lift()
	eviction := time.AfterFunc(d.timeout, func() { _ = socket.Close() })
	return timedConn{conn, eviction}, entrant{info, eviction}, nil
}

// timedConn lets go of its timer when it is closed.
type timedConn struct {
	net.Conn
	eviction *time.Timer
}

func (c timedConn) Close() error {
	c.eviction.Stop()
	return c.Conn.Close()
}
