// Package history is what clients saw of one topic, and the check that no correct cluster could fail. It knows nothing
// of brokers or faults, and assumes that the topic deletes nothing.
package history

import (
	"sync"
	"time"
)

// Value identifies a record. No two sends have the same.
type Value int64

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

// Send is one record that was handed to a producer.
type Send struct {
	// Producer's sends are ordered by their values.
	Producer  string
	Partition int32
	Value     Value
	Began     time.Duration
	Outcome   Outcome
	// Offset is set if the send succeeded.
	Offset int64
}

// Record is one record as a consumer got it.
type Record struct {
	Offset int64
	Value  Value
}

// Pass is an unbroken read of one partition. A seek or a rebalance begins another.
type Pass struct {
	Consumer  string
	Partition int32
	From      int64
	Polls     []Poll
	// Final says that the pass read from the start to the end, after every write and every fault was over.
	Final bool
}

// Poll is the records that a consumer got at once.
type Poll struct {
	Ended   time.Duration
	Records []Record
}

// End is an answer to the question of where a partition ends.
type End struct {
	Span
	Partition int32
	// LeaderEpoch is the one under which the leader answered.
	LeaderEpoch int32
	Offset      int64
}

// NoCommit is the offset of a group that has committed none.
const NoCommit int64 = -1

// Bookmark is a group's offset in a partition, as it was committed or fetched.
type Bookmark struct {
	Span
	Group     string
	Partition int32
	Offset    int64
}

// Commit is an attempt to store a bookmark.
type Commit struct {
	Bookmark
	Outcome Outcome
}

// History is everything that clients did and saw. Its lists may be in any order.
type History struct {
	Sends   []Send
	Passes  []*Pass
	Ends    []End
	Commits []Commit
	Fetched []Bookmark
}

// Count returns how many sends had an outcome.
func (h *History) Count(outcome Outcome) (sends int) {
	for _, send := range h.Sends {
		if send.Outcome == outcome {
			sends++
		}
	}
	return sends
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
