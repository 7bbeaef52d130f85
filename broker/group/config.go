package group

import (
	"context"
	"time"
	"unicode/utf16"

	"varve/wire/batch"
	"varve/wire/kafka"
)

// Config is what a [Coordinator] needs from its node. Every field must be set.
type Config struct {
	InitialRebalanceDelay  time.Duration // group.initial.rebalance.delay.ms
	MinSessionTimeout      time.Duration // group.min.session.timeout.ms
	MaxSessionTimeout      time.Duration // group.max.session.timeout.ms
	MaxGroupSize           int           // group.max.size
	MaxMetadataBytes       int           // offset.metadata.max.bytes
	Retention              time.Duration // offsets.retention.minutes
	RetentionCheckInterval time.Duration // offsets.retention.check.interval.ms
	WriteTimeout           time.Duration // offsets.commit.timeout.ms
	MaxBatchBytes          int           // message.max.bytes

	// Partitions returns the partition count of the offsets topic, or 0 while there is no such topic.
	Partitions func() int32

	// TopicID returns the id of the topic that has the name now, or the zero id. Offsets committed under another
	// id belong to a deleted topic: they are hidden at once, and removed by the next retention check. It is called
	// under a shard's lock, and its view must be at least as new as the one that led to [Coordinator.Lead].
	TopicID func(name string) kafka.TopicID
}

// Log is one partition of the offsets topic under one leader epoch. Its errors carry Kafka codes.
type Log interface {
	// Append writes the batch at once, after those of earlier calls, and returns the offset that follows it.
	Append(b batch.Batch) (end kafka.Offset, err error)

	// Await returns nil once everything below end is acknowledged as acks=all. After an error it is called
	// again with the same end, for as long as the partition is led.
	Await(ctx context.Context, end kafka.Offset) error

	// Scan visits whole, verified batches from the log's start to its end.
	Scan(ctx context.Context, visit func(batch.Batch) error) error
}

// PartitionFor returns the partition of the offsets topic that holds a group. It is Kafka's choice: the absolute
// value of Java's hash of the id, taken as 0 where it overflows, modulo the partition count.
func PartitionFor(group string, partitions int32) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	return max(hash, -hash, 0) % partitions
}
