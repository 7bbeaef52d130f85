package quorum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

var errNoAnswer = errors.New("no answer in time")

// Do repeats a call until the group answers it or the context ends, so the call must be safe to repeat. A lost
// proposal is never answered, so the first attempt gets only the given patience, and each later one twice as much
// up to a limit.
func (g *Group) Do(ctx context.Context, patience time.Duration, call func(context.Context, *Link) error) error {
	limit := max(maxPatience, 4*patience)
	for {
		link, err := g.Link(ctx)
		if err != nil {
			return err
		}
		err = g.attempt(ctx, link, patience, call)
		switch {
		case err == nil || isRefusal(err):
			return err
		case errors.Is(err, errNoAnswer):
			patience = min(2*patience, limit)
			link.doubt()
		case link.peer != "" && ctx.Err() == nil:
			link.cancel()
		}
		if !pause(ctx, retryInterval) {
			return fmt.Errorf("%w (last attempt: %w)", ctx.Err(), err)
		}
	}
}

// attempt waits on for as long as this node leads in one term. Its proposal cannot be lost then, and another copy
// would only slow a group that is already slow.
func (g *Group) attempt(ctx context.Context, link *Link, patience time.Duration, call func(context.Context, *Link) error) error {
	bound, unbind := link.Bind(ctx)
	defer unbind()
	attempt, end := context.WithCancelCause(bound)
	defer end(nil)
	term := g.termAsLeader()
	timer := time.AfterFunc(patience, func() {
		for term != 0 && term == g.termAsLeader() && pause(attempt, askInterval) {
			continue
		}
		end(errNoAnswer)
	})
	defer timer.Stop()
	err := call(attempt, link)
	if err != nil && !isRefusal(err) && errors.Is(context.Cause(attempt), errNoAnswer) {
		return errNoAnswer
	}
	return err
}

// termAsLeader returns 0 unless this node leads.
func (g *Group) termAsLeader() uint64 {
	if s := g.server.Load(); s != nil && s.leads() {
		return s.Term()
	}
	return 0
}

// doubt gives up the link to another node that is silent or knows of no leader. One that is merely slow is kept,
// because a new link interrupts the watch and every call.
func (l *Link) doubt() {
	if l.peer == "" || l.doubted.Swap(true) {
		return
	}
	go func() {
		defer l.doubted.Store(false)
		ctx, cancel := context.WithTimeout(l.ctx, askTimeout)
		defer cancel()
		if status, err := l.RawMaintenance.Status(ctx, &pb.StatusRequest{}); err != nil || status.Leader == 0 {
			l.cancel()
		}
	}()
}

// isRefusal reports whether asking again would get the same answer.
func isRefusal(err error) bool {
	return slices.ContainsFunc([]error{
		rpctypes.ErrLeaseNotFound, rpctypes.ErrRequestTooLarge, rpctypes.ErrTooManyOps, rpctypes.ErrDuplicateKey,
		rpctypes.ErrNoSpace, rpctypes.ErrEmptyKey, rpctypes.ErrCorrupt,
	}, func(refusal error) bool { return errors.Is(err, refusal) })
}
