package view

import (
	"context"
	"errors"
	"io"
	"math"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// Watch relays a stream. When the link to the group is lost it ends with UNAVAILABLE, on which etcd's clients resume
// from the last revision they saw.
func (v *view) Watch(client pb.Watch_WatchServer) error {
	share := &share{all: v.watches}
	defer share.close()
	if err := share.take(); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(metadata.NewIncomingContext(client.Context(), nil))
	defer end(nil)
	link, err := v.group.Link(ctx)
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	bound, unbind := link.Bind(ctx)
	defer unbind()
	upstream, err := link.RawWatch.Watch(bound, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err == nil {
		go func() {
			if err := relayRequests(client, upstream, share); !errors.Is(err, io.EOF) {
				end(err)
			}
		}()
		err = relayReplies(client, upstream, share)
	}
	if cause := context.Cause(ctx); status.Code(cause) == codes.ResourceExhausted {
		return cause
	}
	return status.Error(codes.Unavailable, err.Error())
}

func relayRequests(client pb.Watch_WatchServer, upstream pb.Watch_WatchClient, share *share) error {
	for {
		request, err := client.Recv()
		if err != nil {
			return err
		}
		if create := request.GetCreateRequest(); create != nil {
			if err := share.take(); err != nil {
				return err
			}
			create.Key, create.RangeEnd = clamp(create.Key, create.RangeEnd)
		}
		if err := upstream.Send(request); err != nil {
			return err
		}
	}
}

func relayReplies(client pb.Watch_WatchServer, upstream pb.Watch_WatchClient, share *share) error {
	for {
		reply, err := upstream.Recv()
		if err != nil {
			return err
		}
		// A compacted watch stays registered until the client cancels it, which is answered again.
		if reply.Canceled && reply.CompactRevision == 0 {
			share.giveBack()
		}
		if err := client.Send(reply); err != nil {
			return err
		}
	}
}

// share is one stream's part of the limit on watches.
type share struct {
	all chan struct{}

	mu     sync.Mutex
	held   int
	closed bool
}

func (s *share) take() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return io.EOF
	}
	err := admit(s.all, "watches")
	if err == nil {
		s.held++
	}
	return err
}

func (s *share) giveBack() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held > 0 {
		s.held--
		<-s.all
	}
}

func (s *share) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.closed = true; s.held > 0; s.held-- {
		<-s.all
	}
}
