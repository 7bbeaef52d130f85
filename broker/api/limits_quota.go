package api

import "time"

const (
	// throttlePoll is how often a connection that waits for its quota looks whether that has changed.
	throttlePoll = 250 * time.Millisecond
	// maxWaiterTime is the most request time that is charged for a handler that waits for something.
	maxWaiterTime = 500 * time.Microsecond
	// fetchSlice is how much of a quota one fetch may carry, unless its first batch is larger.
	fetchSlice = 250 * time.Millisecond
	// A fetch under a quota starts one download, and one more for each coldRatePerDownload of it: two seconds' worth.
	coldRatePerDownload = 512 << 10

	// maxAlteredQuotas keeps an AlterClientQuotas request within one write to the metadata store (POLICY_VIOLATION).
	maxAlteredQuotas = 2000

	// Under a memory limit, fetch sessions get one part in sessionShare of it.
	sessionShare = 16
)
