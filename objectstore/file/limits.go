package file

import "time"

const (
	// staleAfter is how long a temporary file must have been left alone to count as a crashed writer's, and how often
	// a store looks for them. A writer that pauses for longer gets an error; it never publishes half an object.
	staleAfter = time.Hour
	// maxPublishAttempts bounds the race with deleters that remove the empty folder a writer has just made. Each loss
	// needs another delete to hit a window of microseconds; past the limit the write fails.
	maxPublishAttempts = 100
	// probeTimeout is how long Open waits to learn whether the path is plainly wrong. A dead network mount never says.
	probeTimeout = 200 * time.Millisecond
	// copyBytes is the memory that one write holds, and how much it copies between looks at its context.
	copyBytes = 256 << 10
)
