package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// Patience is how long a store waits. Only tests use another than [UsualPatience].
type Patience struct {
	// Stall is the longest silence on a connection, and Backoff the pause before the first retry.
	Stall, Backoff time.Duration
}

// UsualPatience returns the limits that the manual states.
func UsualPatience() Patience { return Patience{Stall: stallTimeout, Backoff: firstBackoff} }

// MaxBackoff is the pause before the last retry.
func (p Patience) MaxBackoff() time.Duration { return p.Backoff << (MaxAttempts - 2) }

// Transport returns a tuned transport that honours the proxy variables.
func (p Patience) Transport() *http.Transport {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true}
	p.Tune(t)
	return t
}

// Tune readies t for many downloads at once, none of which may stall.
func (p Patience) Tune(t *http.Transport) {
	t.MaxIdleConns, t.MaxIdleConnsPerHost = maxIdleConns, maxIdleConns
	// An idle connection must be retired before its pending read counts as a stall.
	t.IdleConnTimeout = p.Stall * 9 / 10
	// A store's rate is per connection, and HTTP/2 would put every download on one.
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	dialer := net.Dialer{Timeout: dialTimeout}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		// Left to linger, the kernel would deliver an abandoned write whenever the network healed, perhaps after its sweep.
		if err := conn.(*net.TCPConn).SetLinger(0); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return stallConn{conn, p.Stall}, nil
	}
}

// stallConn fails a read or write once the connection has been silent for too long.
type stallConn struct {
	net.Conn
	stall time.Duration
}

func (c stallConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write also moves the read deadline, because the read of the reply is already waiting while a request goes out.
func (c stallConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// ReadFrom is how net/http sends a body without TLS. Left to itself it would use pieces of 32 KiB.
func (c stallConn) ReadFrom(body io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{c}, body, copyBuffer(body))
}

// copyBuffer returns a buffer for copying body, no larger than a body of known length needs.
func copyBuffer(body io.Reader) []byte {
	if limited, ok := body.(*io.LimitedReader); ok {
		return make([]byte, max(1, min(limited.N, copyBytes)))
	}
	return make([]byte, copyBytes)
}
