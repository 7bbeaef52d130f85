package view

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"path"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// Guard stands before every call.
type Guard struct {
	// TLS is nil for plaintext.
	TLS *tls.Config
	// LoginTimeout is how long a connection may stay without an admitted call.
	LoginTimeout time.Duration
	// Admit returns a gRPC status to refuse a call. Otherwise a stream goes on for as long as recheck returns nil.
	Admit func(context.Context, Visit) (recheck func() error, err error)
}

// Visit is what is known of a call before it is served.
type Visit struct {
	Call, Address string
	Chain         []*x509.Certificate
	// Authorization is as HTTP's header of that name.
	Authorization string
}

func (g Guard) options() []grpc.ServerOption {
	transport := insecure.NewCredentials()
	if g.TLS != nil {
		transport = credentials.NewTLS(g.TLS)
	}
	return []grpc.ServerOption{grpc.UnaryInterceptor(g.unary), grpc.StreamInterceptor(g.stream), grpc.Creds(door{transport, g.LoginTimeout})}
}

// admit lets the connection stay if it lets the call in.
func (g Guard) admit(ctx context.Context, visit Visit) (recheck func() error, err error) {
	recheck, err = g.Admit(ctx, visit)
	if from, ok := peer.FromContext(ctx); ok && err == nil {
		from.AuthInfo.(entrant).eviction.Stop()
	}
	return recheck, err
}

func visitOf(ctx context.Context, method string) Visit {
	visit := Visit{Call: path.Base(method)}
	if from, ok := peer.FromContext(ctx); ok {
		secured, _ := from.AuthInfo.(entrant).AuthInfo.(credentials.TLSInfo)
		visit.Address, visit.Chain = from.Addr.String(), secured.State.PeerCertificates
	}
	for _, field := range []string{rpctypes.TokenFieldNameSwagger, rpctypes.TokenFieldNameGRPC} {
		for _, token := range metadata.ValueFromIncomingContext(ctx, field) {
			if visit.Authorization = token; !strings.Contains(token, " ") {
				visit.Authorization = "Bearer " + token
			}
		}
	}
	return visit
}

// tokenFor is the password itself, as HTTP would carry it. So the token is good on every node for just as long as the
// password is, and no node keeps anything.
func tokenFor(login *pb.AuthenticateRequest) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Name+":"+login.Password))
}

// Authenticate is reached only once the guard has admitted the token that it returns.
func (v *view) Authenticate(_ context.Context, login *pb.AuthenticateRequest) (*pb.AuthenticateResponse, error) {
	return &pb.AuthenticateResponse{Header: &pb.ResponseHeader{}, Token: tokenFor(login)}, nil
}

func (g Guard) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
	visit := visitOf(ctx, info.FullMethod)
	if login, ok := request.(*pb.AuthenticateRequest); ok {
		visit.Authorization = tokenFor(login)
	}
	if _, err := g.admit(ctx, visit); err != nil {
		return nil, err
	}
	return serve(ctx, request)
}

func (g Guard) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, serve grpc.StreamHandler) error {
	recheck, err := g.admit(stream.Context(), visitOf(stream.Context(), info.FullMethod))
	if err != nil {
		return err
	}
	guarded := &guardedStream{ServerStream: stream, recheck: recheck}
	err = serve(server, guarded)
	return cmp.Or(guarded.refusal, err)
}

// guardedStream sends nothing to a caller who has lost the right to it.
type guardedStream struct {
	grpc.ServerStream
	recheck func() error
	refusal error
}

func (s *guardedStream) SendMsg(message any) error {
	if s.refusal = s.recheck(); s.refusal != nil {
		return s.refusal
	}
	return s.ServerStream.SendMsg(message)
}
