package relay

import "time"

const (
	// callTimeout bounds one request to a node, with its wait for a connection. It is above the time that the node
	// itself waits for replication, so that its answer arrives.
	callTimeout = 8 * time.Second
	// watchInterval is how often a call that is under way looks whether its node is still alive.
	watchInterval = 250 * time.Millisecond

	// maxCalls is how many requests of one kind are under way to one node, each on a connection of its own. More
	// wait. maxIdle of a node's connections are kept for the next.
	maxCalls = 128
	maxIdle  = 16

	// maxReplyBytes is several times the reply about the largest transaction.
	maxReplyBytes = 8 << 20

	// Markers that were not acknowledged are sent again after firstPause, which doubles up to maxPause.
	firstPause = 20 * time.Millisecond
	maxPause   = time.Second
	// complaintInterval is how often markers that stay undelivered are mentioned.
	complaintInterval = 10 * time.Second
)
