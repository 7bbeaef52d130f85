package group

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/group/consumer"
	"varve/wire/kafka"
)

// upgrade returns the consumer group that a classic one would become, and the records that make it so.
func (m *machine) upgrade(classic *group) (*consumer.Group, []record, error) {
	converted, err := m.convert(classic)
	if err != nil {
		return nil, nil, kafka.Errorf(kerr.GroupIDNotFound, "Classic group %s cannot become a consumer group: %w.", classic.id, err)
	}
	g := consumer.New(classic.id)
	for _, r := range converted {
		g.Apply(r)
	}
	return g, slices.Concat(m.consumerTombstones(classic.id), ofConsumers(converted), []record{groupRecord{group: classic.id}}), nil
}

func (m *machine) convert(g *group) ([]consumer.Record, error) {
	env := m.env(g.id)
	switch {
	case g.state == empty || len(g.members) == 0:
		return consumer.Founding(g.id, g.since), nil
	case !m.config.Upgrade:
		return nil, errors.New("it has members, and group.consumer.migration.policy allows no upgrade")
	case g.protocolType != consumerProtocol:
		return nil, fmt.Errorf("its members are of type %.255q", g.protocolType)
	case len(g.members) > env.MaxSize:
		return nil, errors.New("it has more members than group.consumer.max.size")
	}
	var members []consumer.ClassicMember
	for _, mem := range g.inOrder() {
		members = append(members, mem.asGuest(Identity{mem.id, mem.instance}))
		members[len(members)-1].Assignment = mem.assignment
	}
	return consumer.FromClassic(env.Topics, g.id, g.generation, members)
}

// consumerTombstones removes whatever is stored of a consumer group, which may be what a migration left behind.
func (m *machine) consumerTombstones(id string) []record {
	if g := m.consumers[id]; g != nil {
		return ofConsumers(g.Tombstones())
	}
	return nil
}

// downgradeRecord is a classic group's first record, with the group that takes over once it is appended.
type downgradeRecord struct {
	groupRecord
	successor *group
}

// scheduleDowngrade leaves the decision to a timer, which sees the group as the whole of the present write leaves it.
func (m *machine) scheduleDowngrade(g *consumerGroup) {
	if g.IsAllClassic() && m.config.Downgrade && !g.downgrade.IsSet() {
		m.After(&g.downgrade, 0, func() { m.downgrade(g) })
	}
}

// downgrade turns a group that has only classic members into a classic one. If the write fails they are served as
// before, and their next heartbeat tries again.
func (m *machine) downgrade(g *consumerGroup) {
	if m.consumerGroup(g.id) != g || !g.IsAllClassic() || g.Size() > m.maxGroupSize() {
		return
	}
	classic := newGroup(g.id, m.Now)
	generation, guests := g.ToClassic(m.config.Topics())
	classic.state, classic.generation, classic.protocolType = stable, generation, consumerProtocol
	for _, guest := range guests {
		p := profile{client: Client{ID: guest.ClientID, Host: guest.ClientHost}, sessionTimeout: guest.SessionTimeout, rebalanceTimeout: guest.RebalanceTimeout, protocols: guest.Protocols}
		classic.add(Identity{guest.ID, guest.Instance}, p).assignment = guest.Assignment
	}
	if !slices.ContainsFunc(classic.members[guests[0].ID].protocols, classic.isCommon) {
		return
	}
	// A group that is stored without a leader starts with a rebalance, here and after a failover.
	if classic.protocol = classic.vote(); g.State() == consumer.Stable {
		classic.leader = guests[0].ID
	}
	first := downgradeRecord{classic.record(presentAssignment)[0].(groupRecord), classic}
	m.writeWhole(g.id, append([]record{first}, m.consumerTombstones(g.id)...), func(error) {})
}
