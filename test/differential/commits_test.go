//go:build outside

package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (m *member) committing(t topic, index int32, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: index, Offset: offset, LeaderEpoch: 3, Metadata: new("note")},
		}}},
	}
}

// fetchOffsets asks for all of a group's offsets if there are no indexes.
func fetchOffsets(group string, t topic, indexes ...int32) *kmsg.OffsetFetchRequest {
	request := &kmsg.OffsetFetchRequest{Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	if len(indexes) > 0 {
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: indexes}}
		request.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.name, TopicID: t.id, Partitions: indexes}}
	}
	return request
}

func deleteOffsets(group string, t topic, indexes ...int32) *kmsg.OffsetDeleteRequest {
	request := &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: t.name}}}
	for _, index := range indexes {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: index})
	}
	return request
}

func committing(c *client) {
	t := c.createTopic("t", 3)
	m := c.member("g", t.name)
	outsider := *m
	noted := func(index int32, note *string) *kmsg.OffsetCommitRequest {
		return with(m.committing(t, index, 7), func(r *kmsg.OffsetCommitRequest) { r.Topics[0].Partitions[0].Metadata = note })
	}
	c.ask("the group is missing", fetchOffsets(m.group, t, 0))
	c.ask("the group is missing and all is asked for", fetchOffsets(m.group, t))
	c.ask("the group is missing and a generation is named", m.but(func(m *member) { m.id, m.generation = "stranger", 1 }).committing(t, 0, 1))
	c.ask("the topic is missing", m.committing(c.missingTopic(), 0, 1))
	c.ask("nothing was committed", m.describing())
	c.ask("an offset is committed from outside", m.committing(t, 0, 5))
	c.ask("a group has only offsets", m.describing())
	c.list("a group has only offsets", &kmsg.ListGroupsRequest{})
	c.ask("the metadata is null", noted(1, nil))
	c.ask("the metadata is too long", noted(2, new(strings.Repeat("x", 4097))))
	c.ask("partitions fare differently", with(m.committing(t, 0, -5), func(r *kmsg.OffsetCommitRequest) {
		r.Topics = slices.Concat(r.Topics, m.committing(t, 3, 1).Topics, m.committing(t, -1, 1).Topics, m.committing(c.missingTopic(), 0, 1).Topics)
	}))
	c.ask("no topic is named", with(m.committing(t, 0, 0), func(r *kmsg.OffsetCommitRequest) { r.Topics = nil }))
	c.ask("some offsets are asked for", fetchOffsets(m.group, t, 0, 1, 2, 3, -1))
	c.ask("all offsets are asked for", fetchOffsets(m.group, t))
	c.ask("the topic is missing", fetchOffsets(m.group, c.missingTopic(), 0))
	c.ask("a thing is named twice: a partition", fetchOffsets(m.group, t, 0, 0))
	c.ask("several groups are asked about", with(fetchOffsets(m.group, t, 0), func(r *kmsg.OffsetFetchRequest) {
		r.Groups = append(r.Groups, fetchOffsets(c.name("other"), t, 1).Groups...)
	}))
	c.ask("a thing is named twice: a group", with(fetchOffsets(m.group, t, 0), func(r *kmsg.OffsetFetchRequest) { r.Groups = twice(r.Groups) }))
	c.ask("the group's id is empty", fetchOffsets("", t, 0))

	m.join("a member joins a group that has offsets", "range")
	c.ask("an assignment is awaited", m.committing(t, 0, 6))
	c.ask("the leader assigns", m.syncing(m))
	c.ask("a member commits", m.committing(t, 0, 7))
	c.ask("an outsider commits to a group with members", outsider.committing(t, 0, 8))
	c.ask("the generation is wrong", m.but(func(m *member) { m.generation++ }).committing(t, 0, 8))
	c.ask("the generation is left out", m.but(func(m *member) { m.generation = -1 }).committing(t, 0, 8))
	c.ask("the member is unknown", m.but(func(m *member) { m.id = "stranger" }).committing(t, 0, 8))
	finish := outsider.beginJoin("a second member joins", "range")
	m.awaitState("PreparingRebalance")
	c.ask("a rebalance is under way", m.committing(t, 1, 9))
	c.ask("the first member leaves", m.leaving())
	finish()
	c.ask("members have committed", fetchOffsets(m.group, t))

	c.settled(deleteTopics(t.name))
	c.await("the offsets to go", func() bool {
		return len(c.peek(fetchOffsets(m.group, t)).(*kmsg.OffsetFetchResponse).Groups[0].Topics) == 0
	})
	c.ask("the topic was deleted", fetchOffsets(m.group, t, 0))
}

func deletingOffsets(c *client) {
	t, other := c.createTopic("t", 2), c.createTopic("other", 1)
	m := c.member("g", t.name)
	c.ask("the group is missing", deleteOffsets(m.group, t, 0))
	c.ask("the group's id is empty", deleteOffsets("", t, 0))
	for _, request := range []kmsg.Request{m.committing(t, 0, 1), m.committing(t, 1, 1), m.committing(other, 0, 1)} {
		c.ask("an offset is committed", request)
	}
	c.ask("the group has no members", deleteOffsets(m.group, t, 0, 2, -1))
	c.ask("the offset is gone already", deleteOffsets(m.group, t, 0))
	c.ask("the topic is missing", deleteOffsets(m.group, c.missingTopic(), 0))
	m.join("a member joins", "range")
	c.ask("the leader assigns", m.syncing(m))
	c.ask("the topic is subscribed to", deleteOffsets(m.group, t, 1))
	c.ask("the topic is not subscribed to", deleteOffsets(m.group, other, 0))
	c.ask("offsets have been deleted", fetchOffsets(m.group, t))
	c.ask("the member leaves", m.leaving())
	c.ask("a group with offsets is deleted", &kmsg.DeleteGroupsRequest{Groups: []string{m.group}})
	c.ask("the group has been deleted", fetchOffsets(m.group, t, 1))

	worker := c.member("workers")
	c.at(kmsg.JoinGroup, 3, func() {
		c.ask("a group is of another kind", with(worker.joining("default"), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
	})
	c.ask("the group is of another kind", deleteOffsets(worker.group, t, 0))
}
