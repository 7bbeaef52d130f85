package security

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestEveryPortCutsALongHandshakeShort(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{Security: fixture.Security(t, harness.MutualTLS)})
	ours, a := node.Security.Authority, node.Address
	// The protocols that a client offers make its handshake long, and leave its certificate as it is.
	shake := func(port, padding int) error {
		config := ours.ClientTLS(node.PeerCertificate)
		config.NextProtos = append(slices.Repeat([]string{"padding"}, padding/8), "h2")
		if config.ServerName = a.Host; port != a.Kafka && port != a.HTTP && port != a.View {
			config.ServerName = harness.PeerName
		}
		conn, err := tls.DialWithDialer(&net.Dialer{Timeout: harness.Patience}, "tcp", a.At(port), config)
		if err == nil {
			_ = conn.Close()
		}
		return err
	}
	for _, port := range []int{a.Kafka, a.HTTP, a.View, a.Replication, a.Raft, a.Metadata} {
		require.NoError(t, shake(port, 40<<10), port)
		require.Error(t, shake(port, 48<<10), port)
	}

	// What follows a handshake is not counted.
	large := visitor{ours.ClientTLS(), "Bearer " + string(slices.Repeat([]byte("x"), 60<<10))}
	require.Equal(t, 200, large.status(t, node, "GET", "/healthz"))

	conn, err := net.Dial("tcp", a.At(a.HTTP))
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = io.WriteString(conn, "GET /healthz HTTP/1.0\r\n\r\n")
	require.NoError(t, err)
	reply, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Contains(t, string(reply), http.StatusText(http.StatusBadRequest))
}
