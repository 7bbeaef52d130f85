package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

func groupNotFound(id string) error {
	return kafka.Errorf(kerr.GroupIDNotFound, "Group %s not found.", id)
}

func (m *machine) deleteGroup(id string, reply func(error)) {
	switch g := m.groups[id]; {
	case g == nil:
		reply(groupNotFound(id))
	case g.state != empty:
		reply(kafka.Errorf(kerr.NonEmptyGroup, "The group is not empty."))
	default:
		var records []record
		for _, p := range m.appended.partitions(id) {
			records = append(records, offsetRecord{group: id, partition: p})
		}
		// The group goes last, so that a write that stops half-way leaves a group to delete again.
		m.Write(id, append(records, groupRecord{group: id}), reply)
	}
}

// outcome is a reply that has either a value or an error.
type outcome[T any] struct {
	value T
	err   error
}

// deleteOffsets replies with an outcome for each partition, or with an error for all.
func (m *machine) deleteOffsets(id string, partitions []Partition, reply func(outcome[[]error])) {
	g := m.groups[id]
	switch {
	case g == nil:
		reply(outcome[[]error]{err: groupNotFound(id)})
		return
	case g.state != empty && g.protocolType != consumerProtocol:
		reply(outcome[[]error]{err: kerr.NonEmptyGroup})
		return
	}
	var records []record
	outcomes, isRead := make([]error, len(partitions)), g.subscription()
	for i, p := range partitions {
		if isRead(p.Topic) {
			outcomes[i] = kerr.GroupSubscribedToTopic
		} else if m.appended.committed[id][p] != nil || m.appended.isPending(id, p) {
			records = append(records, offsetRecord{group: id, partition: p})
		}
	}
	m.Write(id, records, func(err error) { reply(outcome[[]error]{outcomes, err}) })
}

func (m *machine) scheduleRetentionCheck() {
	m.After(&m.retentionCheck, m.config.RetentionCheckInterval, func() {
		m.scheduleRetentionCheck()
		var records []record
		for _, id := range slices.Sorted(maps.Keys(m.groups)) {
			records = append(records, m.expired(m.groups[id])...)
		}
		if len(records) > 0 {
			m.Write("", records, func(error) {}) // what fails is found again by the next check
		}
	})
}

// expired returns tombstones for the offsets that have expired or lost their topic, and for the group itself if
// that leaves nothing of it.
func (m *machine) expired(g *group) []record {
	var records []record
	partitions, isRead := m.appended.partitions(g.id), g.subscription()
	for _, p := range partitions {
		if m.appended.isPending(g.id, p) {
			continue // a tombstone would take the transaction's offset with it
		}
		stored := m.appended.committed[g.id][p]
		if m.isOfDeletedTopic(p.Topic, stored.Position) || !isRead(p.Topic) && m.hasExpired(g, stored) {
			records = append(records, offsetRecord{group: g.id, partition: p})
		}
	}
	if len(records) == len(partitions) && g.state == empty && len(g.invited) == 0 {
		m.notify(groupExpired, g.id, "it has no members and no offsets")
		records = append(records, groupRecord{group: g.id})
	}
	return records
}

// hasExpired is for an offset of a topic that no member reads (KIP-211).
func (m *machine) hasExpired(g *group, stored *storedOffset) bool {
	now, lastUsed := m.Now.UnixMilli(), stored.committedAt
	switch {
	case g.state == preparing || g.state == completing:
		return false
	case stored.expiresAt != kafka.NoTimestamp:
		return now >= stored.expiresAt
	case g.state == empty && g.protocolType != "":
		lastUsed = max(lastUsed, g.since.UnixMilli())
	}
	return now-lastUsed >= m.config.Retention.Milliseconds()
}
