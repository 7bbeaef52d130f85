package replica

import "time"

const (
	// TickInterval is how finely lag, silence and the age of segments are judged.
	TickInterval = 250 * time.Millisecond

	// checkpointInterval bounds how long a write that nobody waits for stays unflushed, and so what recovery reads.
	checkpointInterval = time.Minute

	// startEpochTimeout is how long a look-up of the earliest offset waits for the bucket to name its leader epoch.
	// After that it answers with the epoch unknown, so that a dead bucket does not stall clients that are starting.
	startEpochTimeout = time.Second

	// throttleBurst is how much unused time a replication throttle can save up. It spans a follower's longest wait.
	throttleBurst = time.Second
)
