package view

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
)

func TestOnlyAnAdmittedCallKeepsAConnectionOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = 30 * time.Second
		good := &pb.AuthenticateRequest{Name: "alice", Password: "secret"}
		server, listener := NewServer(nil, Guard{LoginTimeout: timeout, Admit: func(_ context.Context, visit Visit) (func() error, error) {
			if visit.Authorization != tokenFor(good) {
				return nil, errors.New("refused")
			}
			return func() error { return nil }, nil
		}}), bufconn.Listen(1<<16)
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()
		// Each has a call open whose message never comes.
		stalled := func() *grpc.ClientConn {
			conn, err := grpc.NewClient("passthrough:view", grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
			require.NoError(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			_, err = conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, "/etcdserverpb.KV/Range")
			require.NoError(t, err)
			return conn
		}
		silent, refused, admitted := stalled(), stalled(), stalled()
		_, err := pb.NewAuthClient(refused).Authenticate(t.Context(), &pb.AuthenticateRequest{Name: "alice"})
		require.ErrorContains(t, err, "refused")
		_, err = pb.NewAuthClient(admitted).Authenticate(t.Context(), good)
		require.NoError(t, err)

		<-time.After(timeout - time.Second)
		require.Equal(t, connectivity.Ready, silent.GetState())
		<-time.After(2 * time.Second)
		require.Equal(t, connectivity.Idle, silent.GetState())
		require.Equal(t, connectivity.Idle, refused.GetState())
		require.Equal(t, connectivity.Ready, admitted.GetState())
	})
}
