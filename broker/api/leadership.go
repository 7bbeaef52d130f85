package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
)

// leadershipCheck lets one request catch the node's image up with the quorum, at most once.
//
// A leader that was cut off may not know that it has been replaced. If it told a consumer that an offset or an epoch
// of its successor does not exist, the consumer would reset its position. So that answer, and no other, waits for this.
type leadershipCheck struct {
	done bool
	err  error
}

// checkLeadership returns NOT_LEADER_OR_FOLLOWER, which clients retry, if no quorum answers in time.
func (s *Server) checkLeadership(ctx context.Context, c *leadershipCheck) error {
	if !c.done {
		ctx, cancel := context.WithTimeout(ctx, leadershipTimeout)
		defer cancel()
		if c.done = true; s.metadata.Sync(ctx) != nil {
			c.err = kerr.NotLeaderForPartition
		}
	}
	return c.err
}
