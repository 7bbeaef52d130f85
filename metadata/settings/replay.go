package settings

import (
	"errors"
	"path/filepath"
)

// ForReplay returns the configuration of a replay broker that was given these settings, which may be a cluster's own.
// Whatever they say, it is a cluster by itself, keeps its files apart from any node's, and has no peer port that
// another machine can reach.
func (b *Broker) ForReplay() (*Broker, error) {
	if b.Store == "" {
		return nil, errors.New("a replay broker needs a bucket to serve; pass --store URL")
	}
	r := *b
	r.Replay, r.HoldsPartitions, r.Voters, r.replicationFactor = true, true, nil, 1
	r.AutoCreateTopics, r.ControlledShutdown = false, false
	r.DataDir = filepath.Join(b.DataDir, "replay")
	r.MetadataDir = filepath.Join(r.DataDir, "metadata")
	private := Endpoint{Host: "127.0.0.1", AdvertisedHost: "127.0.0.1"}
	r.Replication, r.Raft, r.Metadata = private, private, private
	return &r, nil
}
