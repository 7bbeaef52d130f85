package sim

import "time"

const (
	// maxNodes is the largest cluster. Five leave room to move a partition of three replicas.
	maxNodes = 5
	// maxEvents ends a run that spins without the clock moving much. A usual run has about a hundredth of them.
	maxEvents = 2_000_000

	// warmUp lets the cluster form before the first fault.
	warmUp = 2 * time.Second
	// maxFaultTime bounds how long one fault lasts. It is well above a lease and the lag that costs a place in the ISR.
	maxFaultTime = 7 * time.Second
	// maxDelay bounds how late a message can arrive. It is above every timeout, so a write can land after its caller
	// has given up.
	maxDelay = 4 * time.Second
	// convergeTime is how long a healed cluster has for each stage of its recovery.
	convergeTime = time.Minute

	// These are a real node's.
	leaseTTL      = 3 * time.Second
	renewInterval = leaseTTL / 4
	firstPause    = 50 * time.Millisecond
	maxPause      = 5 * time.Second

	// requestTimeout is how long any caller waits for an answer, and retryInterval how long it then pauses.
	requestTimeout = 2 * time.Second
	retryInterval  = 200 * time.Millisecond
	// electionInterval is how soon a controller that is gone gets a successor.
	electionInterval = 500 * time.Millisecond

	// The controller's node looks every catalogPoll whether the catalog has changed, and at the bucket's every
	// catalogInterval.
	catalogPoll     = 500 * time.Millisecond
	catalogInterval = 15 * time.Second

	// maxInFlight is a producer's window. It is within the five batches that a log remembers.
	maxInFlight = 3
	// keys is how many the records share. So few make a short run rich in records that displace others.
	keys = 12
	// recheckedRecords is how much of the committed tail is read again from each new leader.
	recheckedRecords = 40
)
