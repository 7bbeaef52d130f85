// Package kafka is the vocabulary that every floor of Varve shares: the numbers and names that identify a
// position, a leader, a node and a partition, and errors that carry one of Kafka's codes.
package kafka

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
)

// Offset is a record's position in its partition. Ranges of offsets are half-open everywhere.
type Offset int64

// LeaderEpoch counts a partition's changes of leader.
type LeaderEpoch int32

// NodeID identifies a node in its cluster.
type NodeID int32

// Producer is one incarnation of an idempotent or transactional producer.
type Producer struct {
	ID    int64
	Epoch int16
}

// The values that Kafka uses for "none".
const (
	NoOffset    Offset      = -1
	NoEpoch     LeaderEpoch = -1
	NoNode      NodeID      = -1
	NoTimestamp int64       = -1
)

// The topics that the coordinators keep their state in.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
)

// MaxTopicNameBytes is the length of the longest legal topic name.
const MaxTopicNameBytes = 249

// IsInternal reports whether only a coordinator may write to the topic.
func IsInternal(topic string) bool { return topic == OffsetsTopic || topic == TransactionsTopic }

// TopicID tells a topic from an earlier or later one of the same name. The zero value means "none".
type TopicID [16]byte

// NewTopicID returns a random id whose text cannot be mistaken for a command-line flag.
func NewTopicID() TopicID {
	for {
		var id TopicID
		rand.Read(id[:])
		if id.String()[0] != '-' {
			return id
		}
	}
}

// ParseTopicID is the inverse of [TopicID.String].
func ParseTopicID(text string) (TopicID, error) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil || len(raw) != len(TopicID{}) {
		return TopicID{}, fmt.Errorf("%q is not a topic id", text)
	}
	return TopicID(raw), nil
}

// String returns the id as Kafka's tools print it, which is also safe in file and object names.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText writes the id as [TopicID.String] does.
func (id TopicID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what [TopicID.MarshalText] wrote.
func (id *TopicID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseTopicID(string(text))
	return err
}

// PartitionID identifies a partition for as long as its topic exists.
type PartitionID struct {
	Topic TopicID
	Index int32
}

// String returns "<topic id>-<index>".
func (p PartitionID) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

// Compare orders partitions by topic id, then by index.
func (p PartitionID) Compare(other PartitionID) int {
	return cmp.Or(bytes.Compare(p.Topic[:], other.Topic[:]), cmp.Compare(p.Index, other.Index))
}
