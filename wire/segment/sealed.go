package segment

import "varve/wire/kafka"

// Sealed is what the local log hands to the archive: batches that will never change, and all that a reader needs
// beside them. The first batch may begin before Start, if the log's start was moved into it.
type Sealed struct {
	Range
	Start, End kafka.Offset
	// Epochs covers [Start, End). Its first entry may begin earlier.
	Epochs Epochs
	// Producers is their state at End.
	Producers Producers
	// Aborts lists every aborted transaction that overlaps [Start, End). Sealed data lies below the last stable
	// offset, so a transaction that is open in Producers and not listed here has committed.
	Aborts Aborts
}
