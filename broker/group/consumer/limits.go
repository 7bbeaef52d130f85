package consumer

import "math"

const (
	// maxNameBytes bounds member, instance and rack ids and topic names (INVALID_REQUEST). It is what a string in a
	// stored key can hold.
	maxNameBytes = math.MaxInt16

	// maxSubscriptions bounds the sum, over a group's members, of the topics that each subscribes to
	// (GROUP_MAX_SIZE_REACHED). An assignment takes time in proportion to it, during which the shard waits.
	maxSubscriptions = 2_000_000
)
