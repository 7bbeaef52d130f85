package wire

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
)

const (
	// recordBytes is the most that one TLS record holds, and recordOverhead more than any cipher adds to it.
	recordBytes, recordOverhead = 16 << 10, 128
	// A reply goes out in writes of largeRecords records. While maxLargeChunks connections of a listener are at it, which
	// takes slow readers, others write one record at a time. That bounds the memory to 32 MiB, and 32 KiB a connection.
	largeRecords, maxLargeChunks = 16, 64
)

// NewTLSListener is [tls.NewListener] with connections on which a [Writer] needs few system calls and no allocation.
// Each needs a [Handshake].
func NewTLSListener(listener net.Listener, config *tls.Config) net.Listener {
	l := &tlsListener{Listener: listener, config: config}
	l.small.New = func() any { return newChunk(1) }
	l.large.New = func() any { return newChunk(largeRecords) }
	return l
}

type tlsListener struct {
	net.Listener
	config       *tls.Config
	small, large sync.Pool
	writers      atomic.Int32
}

// chunk is a part of a reply, before and after encryption.
type chunk struct{ plain, sealed []byte }

func newChunk(records int) *chunk {
	return &chunk{make([]byte, 0, records*recordBytes), make([]byte, 0, records*(recordBytes+recordOverhead))}
}

func (l *tlsListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return tls.Server(&gatherer{Conn: conn, listener: l, reads: handshakeCap{Conn: conn}}, l.config), nil
}

// gatherer lies below TLS, which writes each record by itself, and can hold records back for one write.
type gatherer struct {
	net.Conn
	listener *tlsListener
	reads    handshakeCap

	// mu keeps records in order: TLS also writes while it reads.
	mu   sync.Mutex
	into *chunk
}

func (g *gatherer) Read(into []byte) (int, error) { return g.reads.Read(into) }

func (g *gatherer) Write(record []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.into == nil {
		return g.Conn.Write(record)
	}
	g.into.sealed = append(g.into.sealed, record...)
	return len(record), nil
}

func gathererOf(conn net.Conn) (g *gatherer) {
	if secure, ok := conn.(*tls.Conn); ok {
		g, _ = secure.NetConn().(*gatherer)
	}
	return g
}

// Socket returns what lies below the TLS of [NewTLSListener], or any other connection as it is. Closing it never waits.
func Socket(conn net.Conn) net.Conn {
	if g := gathererOf(conn); g != nil {
		return g.Conn
	}
	return conn
}
