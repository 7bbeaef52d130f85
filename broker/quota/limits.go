package quota

import "time"

const (
	// byteBurst is how much of a byte rate a client can save up by being idle. It is small, so that any ten seconds
	// carry the rate within a tenth, yet makes up for a client that comes back a little late.
	byteBurst = 500 * time.Millisecond
	// maxThrottle is the longest that a client is told to wait, and the most that it can owe.
	maxThrottle = 10 * time.Minute
	// Request time is measured by the clock, which a busy machine stretches, so it can be saved up for longer. As in
	// Kafka, one request is held back for it for a second at most, which leaves heartbeats in time.
	requestBurst       = 5 * time.Second
	maxRequestThrottle = time.Second
	// producerIDBurst lets a fleet of producers start together.
	producerIDBurst = 10 * time.Second
	// connectBurst is how much of a rate of new connections can be saved up, and how long one waits for its turn before
	// it is closed instead.
	connectBurst = time.Second

	// MaxHold is the longest that a request or its reply is kept waiting. It is well below clients' timeouts.
	MaxHold = 10 * time.Second
	// maxLatecomers is how many connections that have booked no turn are served although more than MaxHold is owed, in
	// the time that the debt takes to pay. So a few clients whose requests are large for their quota are never refused.
	maxLatecomers = 16

	// maxAccounts bounds the users, client ids and addresses that are being charged, at some 100 bytes each. Beyond it
	// the new client ids of a user share one account, and so do new addresses. Accounts that owe nothing are dropped
	// every sweepInterval.
	maxAccounts   = 100_000
	sweepInterval = 5 * time.Second

	// maxStrangers bounds the connections that have not logged in. One more closes the oldest.
	maxStrangers = 10_000
	// connectionBytes is what a connection counts for against the node's memory limit. It is about the most that one
	// can hold outside the request budget; an idle one holds a small part of it.
	connectionBytes = 128 << 10
	// Clients get one in descriptorShare of the files that the process may open. Logs, the cache and peers need the rest.
	descriptorShare = 2
)
