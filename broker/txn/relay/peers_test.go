package relay

import (
	"context"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A reset is what shows that the kernel has dropped the request, where an orderly close would go on resending it.
func TestAbandonedCallIsWithdrawnFromTheNetwork(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	failed := make(chan error)
	go func() {
		_, err := newPeer(listener.Addr().String(), nil).call(ctx, &kmsg.WriteTxnMarkersRequest{Version: WriteMarkersVersion})
		failed <- err
	}()
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	require.NoError(t, err)

	abandon()
	require.Error(t, <-failed)
	_, err = io.ReadAll(conn)
	require.ErrorIs(t, err, syscall.ECONNRESET)
}
