package replay

import "time"

const (
	// A look at the bucket reads the root of each partition that has changed: rootsAtOnce at a time, and at most
	// rootsPerSecond, which is a tenth of what S3 allows one prefix. Further ones wait.
	rootsAtOnce    = 16
	rootsPerSecond = 500
	// pointersPerCommit is how many pointers share one write to the node's metadata.
	pointersPerCommit = 256
	// outageLogInterval is how often a failure that lasts is mentioned.
	outageLogInterval = time.Minute
)
