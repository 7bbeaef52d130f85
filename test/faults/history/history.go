// Package history is what clients saw of some topics, and the check that no correct cluster could fail. It knows nothing
// of brokers or faults, and assumes that only compaction deletes anything.
package history

import (
	"fmt"
	"sync"
	"time"
)

// Value identifies a record. No two sends have the same.
type Value int64

// Partition names one.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Index) }

// Outcome is what a client learnt of a write.
type Outcome int

const (
	// Unknown writes may take effect at any later time, or never.
	Unknown Outcome = iota
	// Succeeded writes were acknowledged.
	Succeeded
	// Failed writes were refused in a way that promises they had no effect.
	Failed
)

// Span is when an operation was under way, as time since the history began.
type Span struct{ Began, Ended time.Duration }

// Transaction is what its producer knows of one. A time is 0 for what never happened.
type Transaction struct {
	// Outcome is that of the commit, and Failed if none was asked for.
	Outcome Outcome
	// CommitAsked is no later than the first request to commit.
	CommitAsked time.Duration
	// Fenced is no earlier than when another producer was given the transactional id.
	Fenced time.Duration
}

// Send is one record that was handed to a producer.
type Send struct {
	// Producer's sends are ordered by their values.
	Producer  string
	Partition Partition
	Value     Value
	Began     time.Duration
	Outcome   Outcome
	// Offset is set if the send succeeded.
	Offset int64

	// Transaction is nil for a write outside any. A commit is asked for only once every send has succeeded.
	Transaction *Transaction
	// Key and Tombstone are for compacted topics.
	Key       string
	Tombstone bool
	// CopyOf is the value that was read to make this one, or 0.
	CopyOf Value
}

// Record is one record as a consumer got it.
type Record struct {
	Offset int64
	Value  Value
}

// Pass is an unbroken read of one partition. A seek or a rebalance begins another.
type Pass struct {
	Consumer  string
	Partition Partition
	From      int64
	Polls     []Poll
	// Committed says that the consumer reads at the isolation level read_committed.
	Committed bool
	// Final says that the pass read from the start to the end, after every write and every fault was over.
	Final bool
}

// Poll is the records that a consumer got at once.
type Poll struct {
	// Span begins with the consumer, which fetches ahead of its polls.
	Span
	Records []Record
}

// End is an answer to the question of where a partition ends.
type End struct {
	Span
	Partition Partition
	// LeaderEpoch is the one under which the leader answered.
	LeaderEpoch int32
	Offset      int64
	// Stable says that the question was for the last stable offset.
	Stable bool
}

// Rest is where a partition's offsets stood once every write and fault was over, and every transaction had had ample
// time to end.
type Rest struct {
	Partition       Partition
	LastStable, End int64
}

// NoCommit is the offset of a group that has committed none.
const NoCommit int64 = -1

// Bookmark is a group's offset in a partition, as it was committed or fetched.
type Bookmark struct {
	Span
	Group     string
	Partition Partition
	Offset    int64
}

// Commit is an attempt to store a bookmark.
type Commit struct {
	Bookmark
	Outcome Outcome
	// Transaction, if set, gives the outcome.
	Transaction *Transaction
}

// History is everything that clients did and saw. Its lists may be in any order.
type History struct {
	Sends   []Send
	Passes  []*Pass
	Ends    []End
	Commits []Commit
	Fetched []Bookmark
	Rests   []Rest

	// Compacted has the delete.retention.ms of each topic that is compacted.
	Compacted map[string]time.Duration
	// Copied is the topic whose committed records were each to be copied exactly once.
	Copied string
}

// Recorder lets many clients write one history.
type Recorder struct {
	began   time.Time
	mu      sync.Mutex
	history History
}

// NewRecorder begins a history.
func NewRecorder() *Recorder { return &Recorder{began: time.Now()} }

// Now is the history's clock.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// Since is the span from began until now.
func (r *Recorder) Since(began time.Duration) Span { return Span{began, r.Now()} }

// With gives use the history to itself.
func (r *Recorder) With(use func(*History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(&r.history)
}
