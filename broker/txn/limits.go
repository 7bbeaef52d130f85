package txn

import (
	"math"
	"time"
)

// limits are the ceilings on what one shard holds. They are a value so that tests can reach them.
type limits struct {
	// ids: one more transactional id gets POLICY_VIOLATION. With the default 50 shards this is five million.
	ids int
	// recordBytes bounds the stored form of a transaction, which takes 4 bytes for a partition and the name of each
	// topic. A partition beyond that gets POLICY_VIOLATION.
	recordBytes int
	// waiters are the requests for one id that wait for its last change. One more gets CONCURRENT_TRANSACTIONS.
	waiters int
}

func defaultLimits() limits { return limits{ids: 100_000, recordBytes: 1 << 20, waiters: 64} }

const (
	// maxIDBytes bounds transactional ids (INVALID_REQUEST). It is what a string in a stored record can hold.
	maxIDBytes = math.MaxInt16

	// maxEpoch is the last epoch that a producer is given. The one above it is kept for fencing that producer.
	maxEpoch = math.MaxInt16 - 1

	// maxBacklog is the bytes appended and not yet acknowledged, and writeTimeout how long a request waits for its
	// own. Beyond either it gets COORDINATOR_NOT_AVAILABLE.
	maxBacklog   = 64 << 20
	writeTimeout = 5 * time.Second

	// maxWait is how long a request waits for the last change of its id, such as the markers of the transaction
	// before. Then it gets CONCURRENT_TRANSACTIONS, which clients retry.
	maxWait = time.Second

	// retryPause follows a refused write that no client will ask for again.
	retryPause = 250 * time.Millisecond
)
