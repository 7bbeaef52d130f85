package shard

import "time"

// A failed wait for acknowledgement is repeated after retryPause. A failed load doubles it up to maxRetryPause.
const (
	retryPause    = 100 * time.Millisecond
	maxRetryPause = 10 * time.Second
)
