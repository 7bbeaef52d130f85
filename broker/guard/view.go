package guard

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"varve/metadata/view"
)

// View guards the etcd view. It shows the settings of every topic, so it takes more than DESCRIBE.
func (g *Guard) View() view.Guard {
	return view.Guard{TLS: g.TLS(), LoginTimeout: g.config.Settings.Login.Timeout, Admit: func(ctx context.Context, visit view.Visit) (func() error, error) {
		caller, err := g.Identify(ctx, Claim{Port: "view", Address: visit.Address, Chain: visit.Chain, Authorization: visit.Authorization})
		if err != nil {
			return nil, asStatus(err)
		}
		check := func() error {
			return asStatus(caller.Authorize(visit.Call, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs))
		}
		return check, check()
	}}
}

func asStatus(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrDenied):
		return status.Error(codes.PermissionDenied, err.Error())
	case errors.Is(err, ErrUndecided):
		return status.Error(codes.Unavailable, err.Error())
	}
	return status.Error(codes.Unauthenticated, err.Error())
}
