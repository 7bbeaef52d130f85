package turnstile

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dial(t *testing.T, listener net.Listener) net.Conn {
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func accept(t *testing.T, listener net.Listener, want net.Conn) net.Conn {
	conn, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.Equal(t, want.LocalAddr().String(), conn.RemoteAddr().String())
	return conn
}

func requireClosed(t *testing.T, conn net.Conn) {
	_, err := conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}

func TestLimitRefusesUntilAPlaceIsFree(t *testing.T) {
	var first net.Conn
	listener := Limit(listen(t), 1, func(_ net.Addr, why error) {
		require.ErrorContains(t, why, "limit of 1")
		_, _ = first.Close(), first.Close() // which frees one place, not two
	})
	first = accept(t, listener, dial(t, listener))
	second, third := dial(t, listener), dial(t, listener)
	accept(t, listener, third)
	requireClosed(t, second)
	require.EqualValues(t, 1, listener.(*limited).open.Load())
}

func TestEvictingClosesTheOldestThatIsStillOpen(t *testing.T) {
	listener := Evicting(listen(t), 2)
	oldest := dial(t, listener)
	held := accept(t, listener, oldest)
	require.NoError(t, accept(t, listener, dial(t, listener)).Close())
	accept(t, listener, dial(t, listener))
	_, err := held.Write(nil)
	require.NoError(t, err)
	accept(t, listener, dial(t, listener))
	requireClosed(t, oldest)
}

func TestSilentStrangersKeepNobodyFromAHandshake(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate
	defer lender.Close()
	refusals := make(chan error, 1)
	listener := Handshaken(tls.NewListener(listen(t), lender.TLS), 2, func(_ net.Addr, why error) { refusals <- why })
	_, err := dial(t, listener).Write([]byte("plaintext"))
	require.NoError(t, err)
	require.ErrorAs(t, <-refusals, new(tls.RecordHeaderError))

	silent := []net.Conn{dial(t, listener), dial(t, listener), dial(t, listener)}
	config := lender.Client().Transport.(*http.Transport).TLSClientConfig
	good, err := tls.Dial("tcp", listener.Addr().String(), config)
	require.NoError(t, err)
	defer good.Close()
	accept(t, listener, good)
	requireClosed(t, silent[0])
	requireClosed(t, silent[1])

	require.NoError(t, listener.Close())
	_, err = listener.Accept()
	require.ErrorIs(t, err, net.ErrClosed)
	requireClosed(t, silent[2])
}
