package quorum

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// Link reaches the keyspace through one voter: this node if it is one.
type Link struct {
	*clientv3.Client
	// The raw clients pass requests on unchanged.
	RawKV          pb.KVClient
	RawWatch       pb.WatchClient
	RawMaintenance pb.MaintenanceClient
	RawCluster     pb.ClusterClient

	// peer is the voter's raft address, or empty for this node.
	peer string
	// doubted says that a check of the voter is under way.
	doubted atomic.Bool
	ctx     context.Context
	cancel  context.CancelFunc
}

// Bind returns a context that also ends when the link is given up.
func (l *Link) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// Link returns the present link, or waits until a voter that knows of a leader is found.
func (g *Group) Link(ctx context.Context) (*Link, error) {
	select {
	case g.dialing <- struct{}{}:
		defer func() { <-g.dialing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for complain := time.Now().Add(complainInterval); g.ctx.Err() == nil; {
		link, err := g.connect(ctx)
		if err == nil {
			return link, nil
		}
		if time.Now().After(complain) {
			complain = time.Now().Add(complainInterval)
			g.config.Logger.Warn("waiting for a voter that knows of a leader", "cause", err)
		}
		if !pause(ctx, askInterval) {
			return nil, errors.Join(ctx.Err(), err)
		}
	}
	return nil, ErrClosed
}

// ErrClosed says that the node's metadata has been closed.
var ErrClosed = errors.New("the metadata store is closed")

func (g *Group) connect(ctx context.Context) (*Link, error) {
	g.mu.Lock()
	link := g.link
	g.mu.Unlock()
	s := g.server.Load()
	local := s != nil && s.votes()
	if link != nil && link.ctx.Err() == nil && local == (link.peer == "") {
		return link, nil
	}
	g.dropLink()
	if local {
		link = &Link{
			Client:         v3client.New(s.EtcdServer),
			RawKV:          adapter.KvServerToKvClient(v3rpc.NewKVServer(s.EtcdServer)),
			RawWatch:       adapter.WatchServerToWatchClient(v3rpc.NewWatchServer(s.EtcdServer)),
			RawMaintenance: adapter.MaintenanceServerToMaintenanceClient(v3rpc.NewMaintenanceServer(s.EtcdServer, nil)),
			RawCluster:     adapter.ClusterServerToClusterClient(v3rpc.NewClusterServer(s.EtcdServer)),
		}
	} else {
		if s != nil {
			g.remember(s.members())
		}
		var err error
		if link, err = g.dialVoter(ctx); err != nil {
			return nil, err
		}
	}
	link.ctx, link.cancel = context.WithCancel(g.ctx)
	context.AfterFunc(link.ctx, func() { _ = link.Close() })
	g.mu.Lock()
	defer g.mu.Unlock()
	g.link = link
	return link, nil
}

func (g *Group) dialVoter(ctx context.Context) (*Link, error) {
	addresses := g.whereToAsk()
	answers := g.greetAll(ctx, addresses)
	failure := errors.New("no voter can be reached")
	for range addresses {
		switch answer := <-answers; {
		case answer.err != nil:
			failure = fmt.Errorf("%w; %w", failure, answer.err)
		case answer.Metadata == "":
			failure = fmt.Errorf("%w; node %d is no voter or knows of no leader", failure, answer.Node)
		case !g.clusterID.CompareAndSwap(0, answer.Cluster) && g.clusterID.Load() != answer.Cluster:
			failure = fmt.Errorf("%w; %s belongs to another cluster", failure, answer.asked)
		default:
			g.remember(answer.Members)
			return g.dial(answer)
		}
	}
	return nil, failure
}

func (g *Group) dial(voter greeting) (*Link, error) {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{g.network.scheme + voter.Metadata}, TLS: g.network.client, Logger: zap.NewNop(),
		MaxCallSendMsgSize: math.MaxInt32,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return g.network.dialer.DialContext(ctx, "tcp", address)
		})},
	})
	if err != nil {
		return nil, err
	}
	conn := client.ActiveConnection()
	return &Link{
		Client: client, peer: voter.asked, RawKV: pb.NewKVClient(conn), RawWatch: pb.NewWatchClient(conn),
		RawMaintenance: pb.NewMaintenanceClient(conn), RawCluster: pb.NewClusterClient(conn),
	}, nil
}

func (g *Group) dropLink() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.link != nil {
		g.link.cancel()
	}
}
