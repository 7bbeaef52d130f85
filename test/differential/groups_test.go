//go:build outside

package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// member is a client of the classic group protocol.
type member struct {
	*client
	group, id  string
	instance   *string
	generation int32
	topics     []string
}

func (c *client) member(group string, topics ...string) *member {
	return &member{client: c, group: c.name(group), generation: -1, topics: topics}
}

func (m *member) joining(protocols ...string) *kmsg.JoinGroupRequest {
	request := &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: "consumer",
		SessionTimeoutMillis: 5 * patientMillis, RebalanceTimeoutMillis: 5 * patientMillis,
	}
	subscription := kmsg.ConsumerMemberMetadata{Topics: m.topics}
	for _, name := range protocols {
		request.Protocols = append(request.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	return request
}

func (m *member) joined(response kmsg.Response) {
	if r := response.(*kmsg.JoinGroupResponse); r.ErrorCode == 0 || r.ErrorCode == kerr.MemberIDRequired.Code {
		m.id, m.generation = r.MemberID, r.Generation
	}
}

// beginJoin fetches a member id first, at the versions that need it.
func (m *member) beginJoin(when string, protocols ...string) func() {
	if m.id == "" && m.instance == nil && m.versions[kmsg.JoinGroup] >= 4 {
		m.joined(m.ask(when+": for an id", m.joining(protocols...)))
	}
	finish := m.begin(when, m.joining(protocols...))
	return func() { m.joined(finish()) }
}

func (m *member) join(when string, protocols ...string) { m.beginJoin(when, protocols...)() }

func (m *member) syncing(assigned ...*member) *kmsg.SyncGroupRequest {
	request := &kmsg.SyncGroupRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
	if m.versions[kmsg.SyncGroup] >= 5 {
		request.ProtocolType, request.Protocol = new("consumer"), new("range")
	}
	for i, other := range assigned {
		assignment := kmsg.ConsumerMemberAssignment{}
		for _, name := range other.topics {
			assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: name, Partitions: []int32{int32(i)}})
		}
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: other.id, MemberAssignment: assignment.AppendTo(nil)})
	}
	return request
}

func (m *member) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func (m *member) leaving() *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
}

func (m *member) describing() *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Groups: []string{m.group}}
}

// but returns a copy of the member after a change.
func (m *member) but(change func(*member)) *member { return with(new(*m), change) }

func (m *member) awaitState(state string) {
	m.await("the group to be "+state, func() bool { return m.peek(m.describing()).(*kmsg.DescribeGroupsResponse).Groups[0].State == state })
}

// tryEverything sends each request of a member that does not block, and does not change a group that refuses it.
func (m *member) tryEverything(when string) {
	m.ask(when, m.heartbeat())
	m.ask(when, m.syncing())
}

func findingCoordinators(c *client) {
	find := func(kind int8, keys ...string) *kmsg.FindCoordinatorRequest {
		return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: keys[0], CoordinatorKeys: keys}
	}
	c.ask("groups are sought", find(0, c.name("a"), c.name("b")))
	c.ask("a transactional id is sought", find(1, c.name("a")))
	c.ask("the key is empty", find(0, ""))
	c.ask("the transactional id is empty", find(1, ""))
	c.ask("a key is named twice", find(0, c.name("a"), c.name("a")))
	c.askOnce("a share group's key is malformed", find(2, "nonsense"))
	c.askOnce("the type of key is unknown", find(9, c.name("a")))
	c.at(kmsg.FindCoordinator, max(c.versions[kmsg.FindCoordinator], 4), func() { c.ask("there are no keys", &kmsg.FindCoordinatorRequest{}) })
}

func joiningAlone(c *client) {
	m := c.member("g", "t")
	stranger := m.but(func(m *member) { m.id, m.generation = "stranger", 1 })
	stranger.tryEverything("the group is missing")
	c.ask("the group is missing", stranger.leaving())
	c.ask("the group is missing", stranger.joining("range"))
	c.ask("the group is missing", m.describing())
	c.ask("the group is missing", &kmsg.DeleteGroupsRequest{Groups: []string{m.group}})
	nameless := stranger.but(func(m *member) { m.group = "" })
	nameless.tryEverything("the group's id is empty")
	c.ask("the group's id is empty", nameless.leaving())
	c.ask("the group's id is empty", nameless.joining("range"))
	c.ask("the group's id is empty", nameless.describing())
	c.ask("the group's id is empty", &kmsg.DeleteGroupsRequest{Groups: []string{""}})
	c.ask("the session is too short", with(m.joining("range"), func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 9 }))
	c.ask("the session is too long", with(m.joining("range"), func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1800001 }))
	refused := c.member("refused", "t")
	c.ask("no protocol is offered", refused.joining())
	c.ask("the protocol type is empty", with(refused.joining("range"), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "" }))
	c.ask("every join was refused", refused.describing())

	m.join("the first member joins", "range", "sticky")
	c.ask("an assignment is awaited", m.describing())
	c.ask("an assignment is awaited", m.heartbeat())
	c.ask("the protocol is another", with(m.syncing(m), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("sticky") }))
	c.ask("the protocol type is another", with(m.syncing(m), func(r *kmsg.SyncGroupRequest) { r.ProtocolType = new("connect") }))
	c.ask("the protocol is not named", with(m.syncing(m), func(r *kmsg.SyncGroupRequest) { r.Protocol, r.ProtocolType = nil, nil }))
	c.ask("the leader assigns", m.syncing(m))
	m.tryEverything("the group is stable")
	stranger.tryEverything("the member is unknown")
	c.ask("the member is unknown", stranger.joining("range"))
	c.ask("the member is unknown", stranger.leaving())
	m.but(func(m *member) { m.generation++ }).tryEverything("the generation is wrong")
	c.ask("the group is stable", with(m.describing(), func(r *kmsg.DescribeGroupsRequest) { r.IncludeAuthorizedOperations = true }))
	c.ask("a thing is named twice", with(m.describing(), func(r *kmsg.DescribeGroupsRequest) { r.Groups = twice(r.Groups) }))
	c.ask("no protocol is shared", c.member("g", "t").joining("other"))
	c.ask("the protocol type differs", with(c.member("g", "t").joining("range"), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
	c.ask("the group has members", &kmsg.DeleteGroupsRequest{Groups: []string{m.group}})
	for _, filter := range [][2][]string{{}, {{"Stable"}}, {{"stable", "Empty"}}, {{"nonsense"}}, {nil, {"Classic"}}, {nil, {"consumer"}}, {nil, {"nonsense"}}} {
		c.list(fmt.Sprint("groups are listed: ", filter), &kmsg.ListGroupsRequest{StatesFilter: filter[0], TypesFilter: filter[1]})
	}

	m.join("the leader joins again", "range", "sticky")
	c.ask("a new assignment is awaited", m.describing())
	c.ask("the leader assigns nothing", m.syncing())
	c.ask("the last member leaves", m.leaving())
	c.ask("the group is empty", m.describing())
	m.tryEverything("the group is empty")
	c.ask("the group is empty", &kmsg.DeleteGroupsRequest{Groups: []string{m.group, m.group, c.name("missing")}})
	c.ask("the group was deleted", m.describing())
}

func rebalancing(c *client) {
	first, second := c.member("g", "t"), c.member("g", "t", "u")
	first.join("the first member joins", "sticky", "range")
	finish := second.beginJoin("a second member joins", "range")
	first.awaitState("PreparingRebalance")
	first.tryEverything("a rebalance is under way")
	c.list("a rebalance is under way", &kmsg.ListGroupsRequest{})
	first.join("the first member follows suit", "sticky", "range")
	finish()
	second.join("a member repeats its join before the assignment", "range")
	assigned := c.begin("a follower waits for its assignment", second.syncing())
	c.ask("the leader assigns", first.syncing(first, second))
	assigned()
	c.ask("two members are stable", first.describing())
	second.join("a follower joins again unchanged", "range")
	first.tryEverything("a follower has joined again unchanged")

	second.topics = []string{"u"}
	finish = second.beginJoin("a follower changes its subscription", "range")
	first.awaitState("PreparingRebalance")
	c.ask("the leader leaves during a rebalance", first.leaving())
	finish()
	c.ask("the follower has become the leader", second.syncing(second))
	first.tryEverything("the member has left")

	silent := c.member("silent", "t")
	brief := func() *kmsg.JoinGroupRequest {
		return with(silent.joining("range"), func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 50 })
	}
	c.at(kmsg.JoinGroup, min(c.versions[kmsg.JoinGroup], 3), func() { silent.joined(c.ask("a member's session is short", brief())) })
	silent.awaitState("Empty")
	silent.tryEverything("the session has run out")
}

func staticMembers(c *client) {
	if c.versions[kmsg.JoinGroup] < 5 {
		return
	}
	c.versions[kmsg.LeaveGroup] = max(c.versions[kmsg.LeaveGroup], 3)
	static := func(instance string) *member {
		return with(c.member("g", "t"), func(m *member) { m.instance = &instance })
	}
	leader, follower := static("one"), static("two")
	leader.join("a static member joins", "range")
	finish := follower.beginJoin("a second static member joins", "range")
	leader.awaitState("PreparingRebalance")
	leader.join("the leader follows suit", "range")
	finish()
	c.ask("the leader assigns", leader.syncing(leader, follower))
	c.ask("the follower asks", follower.syncing())

	for i, old := range []*member{follower, leader} {
		when := []string{"a static follower", "a static leader"}[i]
		restarted := static(*old.instance)
		restarted.join(when+" restarts", "range")
		restarted.tryEverything(when + " has restarted")
		old.tryEverything(when + " has been replaced")
		c.ask(when+" has been replaced", old.joining("range"))
		c.ask(when+" has been replaced", old.leaving())
		c.ask(when+" has been replaced", old.committing(c.missingTopic(), 0, 1))
		*old = *restarted
	}
	c.ask("static members are described", leader.describing())
	leader.but(func(m *member) { m.instance = new("three") }).tryEverything("the instance is unknown")
	leader.but(func(m *member) { m.instance = nil }).tryEverything("the instance is left out")
	c.ask("nobody leaves", &kmsg.LeaveGroupRequest{Group: leader.group})
	c.ask("instances are removed", &kmsg.LeaveGroupRequest{Group: leader.group, Members: []kmsg.LeaveGroupRequestMember{
		{InstanceID: new("two"), Reason: new(strings.Repeat("why ", 100))}, {MemberID: "stranger", InstanceID: new("three")},
	}})
	leader.tryEverything("an instance has been removed")
}
