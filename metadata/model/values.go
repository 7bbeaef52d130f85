package model

import (
	"time"

	"varve/wire/kafka"
	"varve/wire/segment"
)

// Stored is part of every value in an image.
type Stored struct {
	// Revision is the keyspace's revision at the value's last change.
	Revision int64 `json:"-"`
}

func (s *Stored) setRevision(revision int64) { s.Revision = revision }

// Cluster is the cluster's identity.
type Cluster struct {
	Stored
	ID string `json:"id"`
	// Generation counts the clusters that have owned the bucket, from 1.
	Generation int `json:"generation"`
	Format     int `json:"format"`
	// StoreClaimed says that the ownership marker has been written, so a store without it is not the cluster's.
	StoreClaimed bool `json:"store_claimed,omitempty"`
	// Restoring names the catalog that the cluster is being rebuilt from. No node serves clients until it is empty.
	Restoring string `json:"restoring,omitempty"`
}

// Controller names the node that last took up the controller's work.
type Controller struct {
	Stored
	Node kafka.NodeID `json:"node"`
}

// Voters lists, in order, the nodes that are meant to be in the raft group, whose membership follows it.
type Voters struct {
	Stored
	Nodes []kafka.NodeID `json:"nodes"`
}

// Live exists while a node's lease does.
type Live struct {
	Stored
	// Epoch is that of the registration which holds the lease.
	Epoch int64 `json:"epoch"`
}

// Config holds the dynamic settings of one broker, or those that all brokers default to.
type Config struct {
	Stored
	Values map[string]string `json:"values"`
}

// ProducerIDs marks how many producer ids have been handed out.
type ProducerIDs struct {
	Stored
	Next int64 `json:"next"`
}

// Topic exists together with all of its partitions.
type Topic struct {
	Stored
	Name       string        `json:"-"`
	ID         kafka.TopicID `json:"id"`
	Partitions int32         `json:"partitions"`
	// Config holds only the settings that were set on the topic.
	Config map[string]string `json:"config,omitempty"`
}

// Archive points at a partition's manifest in the bucket.
type Archive struct {
	Stored
	segment.Pointer
}

// Tombstone says that a deleted topic's objects are still to be purged from the bucket.
type Tombstone struct {
	Stored
	Topic      kafka.TopicID `json:"-"`
	Name       string        `json:"name"`
	Partitions int32         `json:"partitions"`
	Time       time.Time     `json:"time"`
}
