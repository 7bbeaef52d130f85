package group

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// classicType is the type of every group here, as ListGroups names it.
const classicType = "classic"

// describe shows protocol, metadata and assignments only of a stable group, because only then do they agree.
func (m *machine) describe(id string) (kmsg.DescribeGroupsResponseGroup, error) {
	described := kmsg.NewDescribeGroupsResponseGroup()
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
			MemberID: mem.id, InstanceID: mem.instance, ClientID: mem.client.ID, ClientHost: mem.client.Host,
		}
		if g.state == stable {
			shown.ProtocolMetadata, shown.MemberAssignment = mem.metadata(g.protocol), mem.assignment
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
	return listed
}
