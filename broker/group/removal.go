package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

func groupNotFound(id string) error {
	return kafka.Errorf(kerr.GroupIDNotFound, "Group %s not found.", id)
}

// usage is what the members of a group, of either type, mean for its offsets.
type usage struct {
	reads       func(topic string) bool
	occupied    bool      // it has members
	opaque      bool      // they are not consumers
	rebalancing bool      // what they read is about to change
	invited     bool      // somebody is about to join
	vacated     time.Time // when the last member left, if there were any and are none
}

// usage returns false if there is no such group.
func (m *machine) usage(id string) (u usage, exists bool) {
	if g := m.consumerGroup(id); g != nil {
		if u = (usage{reads: g.Reads, occupied: g.Size() > 0}); !u.occupied {
			u.vacated = g.EmptySince()
		}
		return u, true
	}
	g := m.groups[id]
	if g == nil {
		return u, false
	}
	u = usage{reads: g.subscription(), occupied: g.state != empty, rebalancing: g.state == preparing || g.state == completing, invited: len(g.invited) > 0}
	if u.opaque = u.occupied && g.protocolType != consumerProtocol; !u.occupied && g.protocolType != "" {
		u.vacated = g.since
	}
	return u, true
}

// groupTombstones removes a group that has no members.
func (m *machine) groupTombstones(id string) []record {
	records := m.consumerTombstones(id)
	if m.groups[id] != nil {
		records = append(records, groupRecord{group: id})
	}
	return records
}

func (m *machine) deleteGroup(id string, reply func(error)) {
	switch u, exists := m.usage(id); {
	case !exists:
		reply(groupNotFound(id))
	case u.occupied:
		reply(kafka.Errorf(kerr.NonEmptyGroup, "The group is not empty."))
	default:
		var records []record
		for _, p := range m.appended.partitions(id) {
			records = append(records, offsetRecord{group: id, partition: p})
		}
		// The group goes last, so that a write that stops half-way leaves a group to delete again.
		m.Write(id, append(records, m.groupTombstones(id)...), reply)
	}
}

// outcome is a reply that has either a value or an error.
type outcome[T any] struct {
	value T
	err   error
}

// deleteOffsets replies with an outcome for each partition, or with an error for all.
func (m *machine) deleteOffsets(id string, partitions []Partition, reply func(outcome[[]error])) {
	u, exists := m.usage(id)
	switch {
	case !exists:
		reply(outcome[[]error]{err: groupNotFound(id)})
		return
	case u.opaque:
		reply(outcome[[]error]{err: kerr.NonEmptyGroup})
		return
	}
	var records []record
	outcomes := make([]error, len(partitions))
	seen := map[Partition]bool{}
	for i, p := range partitions {
		if u.reads(p.Topic) {
			outcomes[i] = kerr.GroupSubscribedToTopic
		} else if !seen[p] && (m.appended.committed[id][p] != nil || m.appended.isPending(id, p)) {
			seen[p], records = true, append(records, offsetRecord{group: id, partition: p})
		}
	}
	m.Write(id, records, func(err error) { reply(outcome[[]error]{outcomes, err}) })
}

func (m *machine) scheduleRetentionCheck() {
	m.After(&m.retentionCheck, m.config.RetentionCheckInterval, func() {
		m.scheduleRetentionCheck()
		var records []record
		for _, id := range m.groupIDs() {
			records = append(records, m.expired(id)...)
		}
		if len(records) > 0 {
			m.Write("", records, func(error) {}) // what fails is found again by the next check
		}
	})
}

// expired returns tombstones for the offsets that have expired or lost their topic, and for the group itself if
// that leaves nothing of it.
func (m *machine) expired(id string) []record {
	var records []record
	partitions := m.appended.partitions(id)
	u, _ := m.usage(id)
	for _, p := range partitions {
		if m.appended.isPending(id, p) {
			continue // a tombstone would take the transaction's offset with it
		}
		stored := m.appended.committed[id][p]
		if m.isOfDeletedTopic(p.Topic, stored.Position) || !u.reads(p.Topic) && m.hasExpired(u, stored) {
			records = append(records, offsetRecord{group: id, partition: p})
		}
	}
	if len(records) == len(partitions) && !u.occupied && !u.invited {
		m.notify(groupExpired, id, "it has no members and no offsets")
		records = append(records, m.groupTombstones(id)...)
	}
	return records
}

// hasExpired is for an offset of a topic that no member reads (KIP-211).
func (m *machine) hasExpired(u usage, stored *storedOffset) bool {
	switch now := m.Now.UnixMilli(); {
	case u.rebalancing:
		return false
	case stored.expiresAt != kafka.NoTimestamp:
		return now >= stored.expiresAt
	default:
		return now-max(stored.committedAt, u.vacated.UnixMilli()) >= m.config.Retention.Milliseconds()
	}
}

// groupIDs returns, in order, those of both types.
func (m *machine) groupIDs() []string {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(m.groups)), maps.Keys(m.consumers))
	slices.Sort(ids)
	return slices.Compact(ids)
}
