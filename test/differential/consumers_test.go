//go:build outside

package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type beat = kmsg.ConsumerGroupHeartbeatRequest

// The epochs with which a member leaves its group, for good or, if it is static, for a while.
const (
	leaveEpoch = -1
	pauseEpoch = -2
)

// consumer is a member that speaks the protocol of KIP-848. Its generation is its epoch. Groups of several use the range
// assignor, which leaves a broker no choice.
type consumer struct {
	*member
	assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (c *client) consumer(group, id string, topics ...string) *consumer {
	return &consumer{member: with(c.member(group, topics...), func(m *member) { m.id, m.generation = id, 0 })}
}

// beating says that nothing has changed.
func (m *consumer) beating(epoch int32) *beat {
	return &beat{Group: m.group, MemberID: m.id, MemberEpoch: epoch, InstanceID: m.instance, RebalanceTimeoutMillis: -1}
}

func (m *consumer) entering() *beat {
	return with(m.beating(0), func(r *beat) {
		r.RebalanceTimeoutMillis, r.ServerAssignor = 5*patientMillis, new("range")
		r.SubscribedTopicNames, r.Topics = append([]string{}, m.topics...), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	})
}

func (m *consumer) heed(when string, request *beat) {
	r := m.ask(when, request).(*kmsg.ConsumerGroupHeartbeatResponse)
	if r.ErrorCode != 0 {
		return
	}
	if m.generation = r.MemberEpoch; r.MemberID != nil {
		m.id = *r.MemberID
	}
	if r.Assignment != nil {
		m.assigned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, t := range r.Assignment.Topics {
			m.assigned = append(m.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
		}
	}
}

// confirm reports the last assignment as what the member owns.
func (m *consumer) confirm(when string) {
	m.heed(when, with(m.beating(m.generation), func(r *beat) { r.Topics = m.assigned }))
}

func (m *consumer) observe(when string) {
	m.ask(when, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{m.group}, IncludeAuthorizedOperations: true})
	m.list(when, &kmsg.ListGroupsRequest{})
}

func (m *consumer) fetching(t topic, epoch int32) *kmsg.OffsetFetchRequest {
	return with(fetchOffsets(m.group, t, 0), func(r *kmsg.OffsetFetchRequest) { r.Groups[0].MemberID, r.Groups[0].MemberEpoch = &m.id, epoch })
}

func refusingHeartbeats(c *client) {
	t := c.createTopic("t", 2)
	m := c.consumer("g", "a", t.name)
	refuse := func(when string, change func(*beat)) { c.ask(when, with(m.entering(), change)) }
	m.observe("the group is missing")
	c.ask("the group is missing", m.beating(1))
	c.ask("the group is missing and is left", m.beating(leaveEpoch))
	c.ask("the group's id is empty", &kmsg.ConsumerGroupDescribeRequest{Groups: []string{""}})
	refuse("the group's id is empty", func(r *beat) { r.Group = "" })
	refuse("the group's id is blank", func(r *beat) { r.Group = " " })
	refuse("the instance's id is empty", func(r *beat) { r.InstanceID = new("") })
	refuse("the rack is empty", func(r *beat) { r.RackID = new("") })
	refuse("a join has no timeout", func(r *beat) { r.RebalanceTimeoutMillis = -1 })
	refuse("a join has no subscription", func(r *beat) { r.SubscribedTopicNames = nil })
	refuse("a join has no list of partitions", func(r *beat) { r.Topics = nil })
	refuse("a join owns partitions", func(r *beat) {
		r.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: t.id, Partitions: []int32{0}}}
	})
	refuse("the assignor is unknown", func(r *beat) { r.ServerAssignor = new("nonsense") })
	refuse("the epoch is too low", func(r *beat) { r.MemberEpoch = -3 })
	refuse("a member that is not static pauses", func(r *beat) { r.MemberEpoch = pauseEpoch })
	m.observe("every join was refused")

	m.heed("the member has no id and names no assignor", with(m.entering(), func(r *beat) { r.MemberID, r.ServerAssignor, r.RackID = "", nil, new("rack") }))
	m.heed("the member joins", with(m.entering(), func(r *beat) { r.ServerAssignor = nil }))
	m.confirm("the member confirms")
	m.observe("a group has the default assignor")
	c.ask("the epoch is ahead", m.beating(m.generation+1))
	c.ask("the member is unknown", c.consumer("g", "stranger").beating(1))
	c.ask("the member is unknown and leaves", c.consumer("g", "stranger").beating(leaveEpoch))
	c.ask("a thing is named twice", &kmsg.ConsumerGroupDescribeRequest{Groups: []string{m.group, m.group}})
	c.ask("the group is not classic", m.describing())
	c.ask("the group has members", &kmsg.DeleteGroupsRequest{Groups: []string{m.group}})
	c.ask("the topic is subscribed to", deleteOffsets(m.group, t, 0))
	m.tryEverything("a new member sends classic requests")
}

func reconciling(c *client) {
	t, u := c.createTopic("t", 4), c.createTopic("u", 1)
	a, b := c.consumer("g", "a", t.name), c.consumer("g", "b", t.name)
	settle := func(when string, members ...*consumer) {
		for _, m := range slices.Repeat(members, 3) {
			m.confirm(when)
		}
		members[0].observe(when)
	}
	a.heed("the first member joins", a.entering())
	a.confirm("it confirms")
	first := a.generation
	b.heed("a second member joins", b.entering())
	a.observe("a second member has joined")
	a.confirm("the first is told to give up partitions")
	b.confirm("the second waits for them")
	c.ask("a member commits while it gives up partitions", a.committing(t, 3, 1))
	a.observe("partitions are being given up")
	a.confirm("the first has given them up")
	c.ask("a reply was lost", with(a.beating(first), func(r *beat) { r.Topics = a.assigned }))
	c.ask("the epoch is old and nothing is said to be owned", a.beating(first))
	settle("two members settle", b, a)

	for _, epoch := range []int32{a.generation, first, a.generation + 1, -1} {
		when := fmt.Sprint("the member's epoch is ", epoch)
		at := a.but(func(m *member) { m.generation = epoch })
		c.ask(when+" and it keeps the partition", at.committing(t, 0, 5))
		c.ask(when+" and it lost the partition", at.committing(t, 3, 5))
		c.ask(when, a.fetching(t, epoch))
		c.ask(when, c.initProducer("a producer starts", new(c.name("txn"))).committing(at, t, 3, 6))
	}
	c.at(kmsg.OffsetCommit, 8, func() { c.ask("the version is too old for the group", a.committing(t, 0, 5)) })
	c.ask("an outsider commits", c.member("g").committing(t, 0, 5))
	c.ask("an outsider reads", fetchOffsets(a.group, t))
	c.ask("the member is unknown", c.consumer("g", "stranger").fetching(t, 1))

	b.heed("a subscription changes", with(b.beating(b.generation), func(r *beat) { r.SubscribedTopicNames = []string{u.name, c.name("missing")} }))
	settle("a subscription has changed", b, a)
	c.settled(&kmsg.CreatePartitionsRequest{TimeoutMillis: patientMillis, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: u.name, Count: 2}}})
	settle("a topic has grown", a, b)
	c.settled(deleteTopics(u.name))
	settle("a topic has been deleted", a, b)
	a.heed("a fenced member joins again", a.entering())
	c.ask("a member leaves", b.beating(leaveEpoch))
	a.observe("a member has left")
	settle("one member is left", a)
	c.ask("the last member leaves", a.beating(leaveEpoch))
	a.observe("the group is empty")
	c.ask("the group is empty", &kmsg.DeleteGroupsRequest{Groups: []string{a.group}})
}

func staticConsumers(c *client) {
	t := c.createTopic("t", 2)
	static := func(id string) *consumer {
		return with(c.consumer("g", id, t.name), func(m *consumer) { m.instance = new("one") })
	}
	old, restarted := static("a"), static("b")
	old.heed("a static member joins", old.entering())
	old.confirm("it confirms")
	c.ask("the instance is in use", restarted.entering())
	c.ask("the instance is another member's", restarted.beating(old.generation))
	c.ask("the instance is unknown", with(old.beating(old.generation), func(r *beat) { r.InstanceID = new("two") }))
	c.ask("a static member pauses", old.beating(pauseEpoch))
	old.observe("a static member has paused")
	restarted.heed("a static member returns", restarted.entering())
	restarted.observe("a static member has returned")
	c.ask("the member has been replaced", old.beating(old.generation))
	c.ask("a static member repeats its join", restarted.entering())
	c.ask("a tool removes an instance", &kmsg.LeaveGroupRequest{Group: old.group, Members: []kmsg.LeaveGroupRequestMember{{InstanceID: old.instance}}})
	old.observe("an instance has been removed")
}

func subscribingByPattern(c *client) {
	c.createTopic("t1", 2)
	c.createTopic("other", 1)
	m := c.consumer("g", "a")
	matching := func(pattern string) *beat {
		return with(m.entering(), func(r *beat) { r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, &pattern })
	}
	c.ask("the pattern is malformed", matching("("))
	m.heed("a member subscribes by pattern", matching(c.name("t.*")))
	c.await("the pattern to be matched", func() bool {
		r := c.peek(m.beating(m.generation)).(*kmsg.ConsumerGroupHeartbeatResponse)
		m.generation = r.MemberEpoch
		members := c.peek(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{m.group}}).(*kmsg.ConsumerGroupDescribeResponse).Groups[0].Members
		return len(members) > 0 && len(members[0].Assignment.TopicPartitions) > 0
	})
	m.observe("a pattern has been matched")
}

func migrating(c *client) {
	t := c.createTopic("t", 2)
	classic, modern := c.member("g", t.name), c.consumer("g", "z", t.name)
	classic.join("a classic member joins", "range")
	c.ask("it assigns", classic.syncing(classic))
	c.ask("it commits", classic.committing(t, 0, 1))
	modern.observe("the group is classic")
	modern.heed("a new member joins a classic group", modern.entering())
	modern.observe("the group has been upgraded")
	c.ask("the group has been upgraded", classic.heartbeat())
	classic.join("the classic member joins again", "range")
	c.ask("the classic member gets its share", classic.syncing())
	modern.confirm("the new member gets its share")
	classic.tryEverything("the group is mixed")
	c.ask("the group is mixed", classic.committing(t, 0, 2))
	classic.but(func(m *member) { m.generation++ }).tryEverything("the group is mixed and the generation is wrong")
	c.ask("the protocol type is another", with(c.member("g", t.name).joining("range"), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
	c.ask("no protocol is shared", c.member("g", t.name).joining("other"))
	modern.observe("the group is mixed")
	c.ask("the last new member leaves", modern.beating(leaveEpoch))
	c.ask("the group has been downgraded", classic.describing())
	c.ask("the group has been downgraded", classic.heartbeat())
	classic.join("the classic member is alone again", "range")
	c.ask("offsets have survived", fetchOffsets(classic.group, t))

	workers := c.member("workers")
	c.at(kmsg.JoinGroup, 3, func() {
		c.ask("a group is of another kind", with(workers.joining("default"), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
	})
	c.ask("the group is of another kind", c.consumer("workers", "a", t.name).entering())
}
