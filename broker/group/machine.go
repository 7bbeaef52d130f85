package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/shard"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// machine makes one shard's decisions. It reads no clock and does no I/O: every event runs inside [shard.Core.Step].
// An event that cannot be answered at once is given a reply function, which is called exactly once, in that step or
// a later one, and must neither block nor call the machine.
type machine struct {
	shard.Core[record]
	config Config
	limits limits
	newID  func() string // the unique part of a member id

	groups      map[string]*group
	invitations int // in all groups

	// There are two views of the offsets. Decisions read appended, so that an expiry cannot remove a commit that is
	// ahead of it in the log. Clients read acknowledged, so that they see nothing that a failover could take back.
	appended, acknowledged *ledger
	retentionCheck         shard.Timer

	notices []notice // for the shard to take after each step
}

// notice is something that an operator may want to know of.
type notice struct {
	kind   noticeKind
	group  string
	detail string
}

type noticeKind string

const (
	rebalanceStarted  noticeKind = "group is rebalancing"
	generationStarted noticeKind = "group has a new generation"
	memberRemoved     noticeKind = "group lost a member"
	groupExpired      noticeKind = "group expired"
	writeFailed       noticeKind = "group state was not stored"
)

// newMachine takes over a snapshot, all of which must be acknowledged. Every member's session starts afresh.
func newMachine(config Config, limits limits, newID func() string, now time.Time, stored *snapshot) *machine {
	m := &machine{
		config: config, limits: limits, newID: newID,
		groups: map[string]*group{}, appended: stored.offsets, acknowledged: stored.offsets.clone(),
	}
	m.Core = shard.Core[record]{
		Now: now, Topic: kafka.OffsetsTopic, WriteTimeout: config.WriteTimeout, MaxBacklog: limits.backlog,
		Pack:     func(records []record) (batch.Batch, error) { return pack(records, m.Now, m.config.MaxBatchBytes) },
		Appended: m.applyAppended, Acknowledged: m.acknowledged.apply,
		Failed: func(group string, cause error) { m.notify(writeFailed, group, cause.Error()) },
	}
	m.scheduleRetentionCheck()
	for _, id := range slices.Sorted(maps.Keys(stored.groups)) {
		g := restoreGroup(id, stored.groups[id])
		m.groups[id] = g
		for _, member := range g.inOrder() {
			m.renewSession(g, member)
		}
		if len(g.members) > m.maxGroupSize() {
			m.rebalance(g, "the group is larger than group.max.size")
		}
	}
	for id := range stored.offsets.pending {
		m.ensureGroup(id)
	}
	for id := range stored.offsets.committed {
		m.ensureGroup(id)
	}
	return m
}

// applyAppended makes a record count for later decisions. A stored membership is a copy of what memory had already.
func (m *machine) applyAppended(r record) {
	m.appended.apply(r)
	switch r := r.(type) {
	case offsetRecord:
		m.ensureGroup(r.group)
	case pendingRecord:
		m.ensureGroup(r.group)
	case groupRecord:
		if r.value == nil {
			m.dropGroup(r.group)
		}
	}
}

func (m *machine) notify(kind noticeKind, group, detail string) {
	m.notices = append(m.notices, notice{kind, group, detail})
}

func (m *machine) maxGroupSize() int { return min(m.config.MaxGroupSize, m.limits.members) }

// checkNewGroup reports whether a group that does not exist may be made.
func (m *machine) checkNewGroup(id string) error {
	switch {
	case len(id) > maxNameBytes:
		return kafka.Errorf(kerr.InvalidGroupID, "a group id may have %d bytes, not %d", maxNameBytes, len(id))
	case len(m.groups) >= m.limits.groups:
		return kafka.Errorf(kerr.PolicyViolation, "a partition of %s holds at most %d groups", kafka.OffsetsTopic, m.limits.groups)
	}
	return nil
}

func (m *machine) ensureGroup(id string) *group {
	if m.groups[id] == nil {
		m.groups[id] = newGroup(id, m.Now)
	}
	return m.groups[id]
}

// dropGroup forgets a group that has no members.
func (m *machine) dropGroup(id string) {
	g := m.groups[id]
	for memberID := range g.invited {
		m.withdrawInvitation(g, memberID)
	}
	delete(m.groups, id)
}
