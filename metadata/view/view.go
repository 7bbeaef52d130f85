// Package view serves the read-only part of etcd's v3 API over the keys under /varve/.
package view

import (
	"bytes"
	"context"
	"math"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"varve/metadata/model"
	"varve/metadata/quorum"
)

// NewServer returns a server that passes Range, Watch, Status and MemberList on to the group. No other call but
// the login has a handler, so no other can reach it.
func NewServer(group *quorum.Group, guard Guard) *grpc.Server {
	v := &view{group: group, calls: make(chan struct{}, maxCalls), watches: make(chan struct{}, maxWatches)}
	refuse := func(any, grpc.ServerStream) error { return errReadOnly }
	server := grpc.NewServer(append(guard.options(),
		grpc.MaxRecvMsgSize(maxRequestBytes), grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxHeaderListSize(maxHeaderBytes), grpc.ConnectionTimeout(callTimeout), grpc.UnknownServiceHandler(refuse),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: maxIdle}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval, PermitWithoutStream: true}),
	)...)
	server.RegisterService(only(pb.Auth_ServiceDesc, "Authenticate"), v)
	server.RegisterService(only(pb.KV_ServiceDesc, "Range"), v)
	server.RegisterService(only(pb.Watch_ServiceDesc, "Watch"), v)
	server.RegisterService(only(pb.Maintenance_ServiceDesc, "Status"), v)
	server.RegisterService(only(pb.Cluster_ServiceDesc, "MemberList"), v)
	return server
}

// only returns the service with just one of its methods.
func only(service grpc.ServiceDesc, method string) *grpc.ServiceDesc {
	service.Methods = slices.DeleteFunc(slices.Clone(service.Methods), func(m grpc.MethodDesc) bool { return m.MethodName != method })
	service.Streams = slices.DeleteFunc(slices.Clone(service.Streams), func(s grpc.StreamDesc) bool { return s.StreamName != method })
	return &service
}

var errReadOnly = status.Error(codes.PermissionDenied, "this is a read-only view: it serves only Range, Watch, Status and MemberList")

type view struct {
	pb.UnimplementedAuthServer
	pb.UnimplementedKVServer
	pb.UnimplementedWatchServer
	pb.UnimplementedMaintenanceServer
	pb.UnimplementedClusterServer

	group *quorum.Group
	// calls and watches hold a token for each one in progress.
	calls, watches chan struct{}
}

func admit(tokens chan struct{}, what string) error {
	select {
	case tokens <- struct{}{}:
		return nil
	default:
		return status.Errorf(codes.ResourceExhausted, "the view already serves its limit of %d %s", cap(tokens), what)
	}
}

// forward makes one call, with none of the caller's headers.
func forward[Reply any](caller context.Context, v *view, call func(context.Context, *quorum.Link) (*Reply, error)) (*Reply, error) {
	if err := admit(v.calls, "calls at once"); err != nil {
		return nil, err
	}
	defer func() { <-v.calls }()
	ctx, cancel := context.WithTimeout(metadata.NewIncomingContext(caller, nil), callTimeout)
	defer cancel()
	link, err := v.group.Link(ctx)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return call(ctx, link)
}

// clamp returns the part of a range that is visible, or else a range that holds no key.
func clamp(key, end []byte) (visibleKey, visibleEnd []byte) {
	first, limit := []byte(model.Prefix), []byte(clientv3.GetPrefixRangeEnd(model.Prefix))
	if len(end) == 0 {
		if bytes.HasPrefix(key, first) {
			return key, nil
		}
		return first, nil
	}
	if bytes.Compare(key, first) < 0 {
		key = first
	}
	if toTheEnd := bytes.Equal(end, []byte{0}); toTheEnd || bytes.Compare(end, limit) > 0 {
		end = limit
	}
	if bytes.Compare(key, end) >= 0 {
		return first, nil
	}
	return key, end
}

func (v *view) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	request.Key, request.RangeEnd = clamp(request.Key, request.RangeEnd)
	return forward(ctx, v, func(ctx context.Context, link *quorum.Link) (*pb.RangeResponse, error) {
		return link.RawKV.Range(ctx, request, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	})
}

func (v *view) Status(ctx context.Context, request *pb.StatusRequest) (*pb.StatusResponse, error) {
	return forward(ctx, v, func(ctx context.Context, link *quorum.Link) (*pb.StatusResponse, error) {
		return link.RawMaintenance.Status(ctx, request)
	})
}

// MemberList leaves out the client addresses, which are the writable ports: a client that syncs its endpoints
// would turn to them.
func (v *view) MemberList(ctx context.Context, request *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	return forward(ctx, v, func(ctx context.Context, link *quorum.Link) (*pb.MemberListResponse, error) {
		list, err := link.RawCluster.MemberList(ctx, request)
		for _, member := range list.GetMembers() {
			member.ClientURLs = nil
		}
		return list, err
	})
}
