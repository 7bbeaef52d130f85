package s3

import "time"

// The limits that all clouds share are in package remote.
const (
	// abortTimeout bounds the clean-up of a failed upload, which goes on after the caller's context has ended.
	abortTimeout = 3 * time.Second
	// maxDeleteKeys is S3's limit for a batch delete.
	maxDeleteKeys = 1000
)
