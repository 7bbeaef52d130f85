package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

// The types of group, as ListGroups names them.
const (
	classicType  = "classic"
	consumerType = "consumer"
)

// describe shows protocol and metadata only of a stable group, because only then do they agree. During a rebalance the
// assignments are the last that were handed out.
func (m *machine) describe(id string) (kmsg.DescribeGroupsResponseGroup, error) {
	described := kmsg.NewDescribeGroupsResponseGroup()
	if m.consumerGroup(id) != nil {
		return described, kafka.Errorf(kerr.GroupIDNotFound, "Group %s is not a classic group.", id)
	}
	g := m.groups[id]
	if g == nil {
		return described, groupNotFound(id)
	}
	described.Group, described.State, described.ProtocolType = id, string(g.state), g.protocolType
	if g.state == stable {
		described.Protocol = g.protocol
	}
	for _, mem := range g.inOrder() {
		shown := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: mem.id, InstanceID: mem.instance, ClientID: mem.client.ID, ClientHost: mem.client.Host, MemberAssignment: mem.assignment,
		}
		if g.state == stable {
			shown.ProtocolMetadata = mem.metadata(g.protocol)
		}
		described.Members = append(described.Members, shown)
	}
	return described, nil
}

// list returns the groups in no particular order.
func (m *machine) list() []kmsg.ListGroupsResponseGroup {
	listed := make([]kmsg.ListGroupsResponseGroup, 0, len(m.groups))
	for _, g := range m.groups {
		listed = append(listed, kmsg.ListGroupsResponseGroup{
			Group: g.id, ProtocolType: g.protocolType, GroupState: string(g.state), GroupType: classicType,
		})
	}
	for id := range m.consumers {
		if g := m.consumerGroup(id); g != nil {
			listed = append(listed, kmsg.ListGroupsResponseGroup{
				Group: id, ProtocolType: consumerProtocol, GroupState: string(g.State()), GroupType: consumerType,
			})
		}
	}
	return listed
}
