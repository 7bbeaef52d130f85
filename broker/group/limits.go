package group

import (
	"math"
	"time"
)

// limits are the ceilings on what one shard holds. They are a value so that tests can reach them.
type limits struct {
	// groups: one more gets POLICY_VIOLATION. With the default 50 shards this is five million groups.
	groups int
	// members of one group, where its setting is higher: one more gets GROUP_MAX_SIZE_REACHED. A classic group is
	// stored as one record, so the batch size is usually met first.
	members int
	// invitations are member ids that were handed out and not yet used, in all groups. One more gets
	// COORDINATOR_LOAD_IN_PROGRESS, on which clients wait and retry; the ids lapse with their session timeouts.
	invitations int
	// backlog is the bytes appended and not yet acknowledged. Further writes get COORDINATOR_NOT_AVAILABLE.
	backlog int
}

func defaultLimits() limits {
	return limits{groups: 100_000, members: 20_000, invitations: 20_000, backlog: 64 << 20}
}

const (
	// maxNameBytes bounds group ids (INVALID_GROUP_ID), and instance ids and protocol names (INVALID_REQUEST).
	// It is what a string in a stored record can hold.
	maxNameBytes = math.MaxInt16

	// maxCommitBytes bounds the records of one commit (INVALID_COMMIT_OFFSET_SIZE), each of which repeats the group's
	// id and the topic's name and has about positionBytes more. It allows 10,000 partitions with 770 bytes of names.
	maxCommitBytes = 8 << 20
	positionBytes  = 64

	// maxMemberPrefixRunes is how much of a client or instance id is repeated in a member id.
	maxMemberPrefixRunes = 1024

	// maxProtocols bounds the protocols that one member offers (INVALID_REQUEST). Clients offer up to four.
	maxProtocols = 64

	// newMemberTimeout drops a member that has waited this long for its first generation. Its client has
	// probably given up and joined again under another id.
	newMemberTimeout = 5 * time.Minute

	// retryInterval is the wait after a silent member's removal could not be written.
	retryInterval = time.Second

	// minJoinExtension keeps a rebalance that nobody has joined from spinning on a rebalance timeout of zero.
	minJoinExtension = time.Second
)
