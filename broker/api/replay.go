package api

// A replay broker answers every request that an ordinary one does, but changes nothing except its own consumer groups.
// Its connections' context refuses every write to the metadata, so no administrative request needs a check of its own.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/metadata"
	"varve/wire/kafka"
)

const replayRefusal = "this is a replay broker, which only reads its bucket; send writes to the cluster itself"

// refuseWrites returns nil unless this is a replay broker. No client retries the code, and Java's shows the text.
func (s *Server) refuseWrites() error {
	if !s.settings.Replay {
		return nil
	}
	return kafka.Errorf(kerr.PolicyViolation, replayRefusal)
}

// refuseTransactions is refuseWrites with the one code on which every transactional producer gives up.
func (s *Server) refuseTransactions() error {
	if !s.settings.Replay {
		return nil
	}
	return kafka.Errorf(kerr.TransactionalIDAuthorizationFailed, replayRefusal)
}

// housekeeping lets the node keep its own books on a client's behalf, as a replay broker must too.
func housekeeping(ctx context.Context) context.Context { return metadata.WithRefusal(ctx, nil) }
