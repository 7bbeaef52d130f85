package wire

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
)

// maxHandshakeBytes is several times what a client with a chain of large certificates sends. Left to itself, package tls
// would buffer 256 KiB for a stranger.
const maxHandshakeBytes = 48 << 10

// CapHandshake returns a connection to put below a TLS server. It yields no more than a handshake needs until lift is
// called, which must not happen during a read.
func CapHandshake(conn net.Conn) (capped net.Conn, lift func()) {
	c := &handshakeCap{Conn: conn}
	return c, func() { c.lifted = true }
}

type handshakeCap struct {
	net.Conn
	read   int
	lifted bool
}

func (c *handshakeCap) Read(into []byte) (int, error) {
	if c.lifted {
		return c.Conn.Read(into)
	}
	if c.read == maxHandshakeBytes {
		return 0, fmt.Errorf("the handshake is longer than %d bytes", maxHandshakeBytes)
	}
	n, err := c.Conn.Read(into[:min(len(into), maxHandshakeBytes-c.read)])
	c.read += n
	return n, err
}

// Handshake must come before any other use of a connection from [NewTLSListener].
func Handshake(ctx context.Context, conn *tls.Conn) error {
	err := conn.HandshakeContext(ctx)
	if g := gathererOf(conn); err == nil && g != nil {
		g.reads.lifted = true
	}
	return err
}
