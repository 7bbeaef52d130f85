package consumer

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The types of member, as ConsumerGroupDescribe numbers them.
const (
	classicMember  = 0
	consumerMember = 1
)

// owned includes the partitions that the member has yet to give up.
func (h *holding) owned() grants {
	owned := grants{}
	maps.Copy(owned, h.assigned)
	maps.Copy(owned, h.revoking)
	return owned
}

// Describe returns the group's state and members. The caller must not change the slices.
func (g *Group) Describe(env Env) kmsg.ConsumerGroupDescribeResponseGroup {
	described := kmsg.NewConsumerGroupDescribeResponseGroup()
	described.Group, described.State, described.AssignorName = g.id, string(g.State()), g.preferredAssignor(env.Rules)
	described.Epoch, described.AssignmentEpoch = g.epoch().epoch, g.assigned().epoch
	for _, id := range g.MemberIDs() {
		p, h := g.profiles[id], g.holding(id)
		member := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: id, InstanceID: p.instance, RackID: p.rack, MemberEpoch: h.epoch, ClientID: p.clientID, ClientHost: p.clientHost,
			SubscribedTopics: p.topics, SubscribedTopicRegex: new(expression(p.pattern)), MemberType: consumerMember,
			Assignment: named(env.Topics, h.owned().inOrder()), TargetAssignment: named(env.Topics, g.target(id)),
		}
		if p.classic != nil {
			member.MemberType = classicMember
		}
		described.Members = append(described.Members, member)
	}
	return described
}

// named leaves out topics that have been deleted.
func named(topics Topics, partitions []Partition) (a kmsg.Assignment) {
	for run := range byTopic(partitions) {
		if name := topics.Name(run[0].Topic); name != "" {
			a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: run[0].Topic, Topic: name, Partitions: indexes(run)})
		}
	}
	return a
}
