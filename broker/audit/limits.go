package audit

import "time"

const (
	// linesPerSecond and burstLines bound each kind of event by itself, so that a flood of one hides none of another.
	// The burst is for all of a node's clients logging in again at once, or a script that creates many ACLs.
	linesPerSecond = 20
	burstLines     = 5000
	// maxTextBytes bounds each text in a line. It holds any name that can be stored.
	maxTextBytes = 512
	// maxDetailBytes bounds what a line says of a change.
	maxDetailBytes = 4096
	// droppedInterval is how soon a line tells how many were left out.
	droppedInterval = 10 * time.Second
)
