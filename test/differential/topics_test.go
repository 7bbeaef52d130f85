//go:build outside

package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicSpec = kmsg.CreateTopicsRequestTopic

func describingTopics(c *client) {
	t := c.createTopic("t", 2)
	c.ask("a topic is named", metadata(t.name))
	c.list("no topic is named", metadata())
	c.list("all topics are asked for", &kmsg.MetadataRequest{})
	c.ask("a topic is named twice", metadata(t.name, t.name))
	c.ask("internal topics are named", metadata("__consumer_offsets", "__transaction_state"))
	c.ask("names are illegal", with(metadata("a b", "", ".", strings.Repeat("x", 250)), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true }))
	withOperations := func(r *kmsg.MetadataRequest) {
		r.IncludeClusterAuthorizedOperations, r.IncludeTopicAuthorizedOperations = true, true
	}
	c.ask("operations are asked for", with(metadata(t.name), withOperations))
	if c.versions[kmsg.Metadata] >= 4 {
		c.ask("topics are missing", metadata(c.name("missing"), "a b"))
		c.ask("operations on a missing topic are asked for", with(metadata(c.name("missing")), withOperations))
	}
	if c.versions[kmsg.Metadata] >= 10 {
		byID := func(topics ...kmsg.MetadataRequestTopic) *kmsg.MetadataRequest {
			return &kmsg.MetadataRequest{Topics: topics}
		}
		c.ask("a topic is named by id", byID(kmsg.MetadataRequestTopic{TopicID: t.id}))
		c.ask("an id is unknown", byID(kmsg.MetadataRequestTopic{TopicID: c.missingTopic().id}))
		c.ask("a topic has both name and id", byID(kmsg.MetadataRequestTopic{Topic: &t.name, TopicID: t.id}))
		c.ask("one topic is named by id and another by name", byID(kmsg.MetadataRequestTopic{TopicID: t.id}, kmsg.MetadataRequestTopic{Topic: new("__consumer_offsets")}))
		c.ask("a topic has neither name nor id", byID(kmsg.MetadataRequestTopic{}))
	}
	onDemand := with(metadata(c.name("auto")), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true })
	c.ask("a topic is created on demand", onDemand)
	c.await("the topic", func() bool { return c.peek(metadata(c.name("auto"))).(*kmsg.MetadataResponse).Topics[0].ErrorCode == 0 })
	c.ask("a topic has been created on demand", onDemand)
}

func pagingPartitions(c *client) {
	a, b := c.createTopic("a", 3).name, c.createTopic("b", 2).name
	page := func(when string, limit int32, cursor *kmsg.DescribeTopicPartitionsRequestCursor, names ...string) {
		request := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
		for _, name := range names {
			request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
		}
		c.record(when, c.exchange(request), len(names) == 0)
	}
	at := func(name string, index int32) *kmsg.DescribeTopicPartitionsRequestCursor {
		return &kmsg.DescribeTopicPartitionsRequestCursor{Topic: name, Partition: index}
	}
	for _, limit := range []int32{-1, 0, 2, 3, 4, 5, 2000} {
		page(fmt.Sprint("the limit is ", limit), limit, nil, b, a)
	}
	for _, index := range []int32{-1, 1, 3, 9} {
		page(fmt.Sprint("the cursor is at ", index), 3, at(a, index), a, b)
	}
	page("the cursor is in the second topic", 9, at(b, 1), a, b)
	page("the cursor's topic is not asked for", 9, at(b, 0), a)
	page("topics are missing, illegal, internal and repeated", 99, nil, a, a, c.name("missing"), "a b", "__transaction_state")
	page("a missing topic lies beyond the limit", 1, nil, a, c.name("missing"))
	page("all topics are asked for", 4, at(a, 0))
}

func creatingTopics(c *client) {
	create := func(when, suffix string, change func(*topicSpec)) {
		c.ask(when, createTopics(*with(new(newTopic(c.name(suffix), 1)), change)))
	}
	assigned := func(replicas map[int32][]int32) func(*topicSpec) {
		return func(t *topicSpec) {
			t.NumPartitions, t.ReplicationFactor = -1, -1
			for index := range int32(3) {
				if replicas[index] != nil {
					t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: index, Replicas: replicas[index]})
				}
			}
		}
	}
	c.ask("a topic is created", createTopics(newTopic(c.name("a.b"), 2, "retention.ms=1000000000", "cleanup.policy=compact,delete")))
	create("the defaults are asked for", "defaults", func(t *topicSpec) { t.NumPartitions, t.ReplicationFactor = -1, -1 })
	create("replicas are assigned", "assigned", assigned(map[int32][]int32{0: {1}, 1: {1}}))
	c.ask("the request only validates", with(createTopics(newTopic(c.name("validated"), 2)), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
	create("the name is taken", "a.b", func(*topicSpec) {})
	create("the name is taken and the request is bad", "a.b", func(t *topicSpec) { t.NumPartitions = 0 })
	create("the name collides", "a_b", func(*topicSpec) {})
	for _, name := range []string{"", ".", "..", "a b", "é", strings.Repeat("x", 250), "__cluster_metadata", "__consumer_offsets"} {
		c.ask(fmt.Sprintf("the name is %.20q", name), createTopics(newTopic(name, 1)))
	}
	for _, count := range []int32{0, -2, 10001} {
		create(fmt.Sprintf("there are %d partitions", count), "bad", func(t *topicSpec) { t.NumPartitions, t.ReplicationFactor = count, int16(1+count/10000) })
	}
	for _, factor := range []int16{0, -2, 2} {
		create(fmt.Sprintf("there are %d replicas", factor), "bad", func(t *topicSpec) { t.ReplicationFactor = factor })
	}
	create("both counts are bad", "bad", func(t *topicSpec) { t.NumPartitions, t.ReplicationFactor = 0, 0 })
	for _, replicas := range []map[int32][]int32{{0: {9}}, {0: {1, 1}}, {0: {}}, {0: {-1}}, {1: {1}}, {0: {1}, 2: {1}}} {
		create(fmt.Sprint("the assignment is ", replicas), "bad", assigned(replicas))
	}
	create("an assignment comes with counts", "bad", func(t *topicSpec) { assigned(map[int32][]int32{0: {1}})(t); t.NumPartitions = 1 })
	create("a setting is null", "bad", func(t *topicSpec) { t.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}} })
	c.ask("a setting is unknown", createTopics(newTopic(c.name("bad"), 1, "nonsense=1")))
	c.ask("a setting and a count are bad", createTopics(newTopic(c.name("bad"), 0, "retention.ms=soon")))
	c.ask("a topic is named twice", createTopics(newTopic(c.name("bad"), 1), newTopic(c.name("bad"), 2), newTopic(c.name("good"), 1)))
	c.ask("no topic is named", createTopics())
	c.list("topics have been created", &kmsg.MetadataRequest{})
}

func deletingTopics(c *client) {
	a, b := c.createTopic("a", 1), c.createTopic("b", 1)
	c.peek(a.produce(0, c.records(0, "old")))
	c.ask("a topic is named twice", deleteTopics(a.name, a.name))
	c.ask("no topic is named", deleteTopics())
	c.ask("topics fare differently", deleteTopics(a.name, c.name("missing"), "a b", ""))
	c.ask("the topic is deleted", a.produce(0, c.records(0, "lost")))
	c.ask("the topic is deleted", fetch(a.from(0, 0)))
	again := c.createTopic("a", 1)
	c.ask("the topic has been created again", fetch(again.from(0, 0)))
	c.ask("the topic's old id is used", fetch(a.from(0, 0)))
	if c.versions[kmsg.DeleteTopics] >= 6 {
		type target = kmsg.DeleteTopicsRequestTopic
		remove := func(when string, targets ...target) {
			c.ask(when, &kmsg.DeleteTopicsRequest{Topics: targets, TimeoutMillis: patientMillis})
		}
		remove("a topic has neither name nor id", target{})
		remove("a topic has both name and id", target{Topic: &b.name, TopicID: b.id})
		remove("an id is named twice", target{TopicID: b.id}, target{TopicID: b.id})
		remove("a topic is named by name and by id", target{Topic: &b.name}, target{TopicID: b.id})
		remove("an id is stale", target{TopicID: a.id})
		remove("a topic is named by id", target{TopicID: b.id})
	}
	c.list("topics have been deleted", &kmsg.MetadataRequest{})
}

func growingTopics(c *client) {
	t := c.createTopic("t", 2)
	grow := func(name string, count int32, assignment ...[]int32) *kmsg.CreatePartitionsRequest {
		request := &kmsg.CreatePartitionsRequest{TimeoutMillis: patientMillis, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count}}}
		for _, replicas := range assignment {
			request.Topics[0].Assignment = append(request.Topics[0].Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
		}
		return request
	}
	for _, count := range []int32{-1, 0, 1, 2, 3} {
		c.ask(fmt.Sprint("the count is ", count), grow(t.name, count))
	}
	for _, assignment := range [][][]int32{{{9}}, {{1, 1}}, {{}}, {{1}, {1}}, {{1}}} {
		c.ask(fmt.Sprint("the assignment is ", assignment), grow(t.name, 4, assignment...))
	}
	c.ask("the request only validates", with(grow(t.name, 9), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
	c.ask("an internal topic is to grow", with(grow("__consumer_offsets", 9), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
	c.ask("the topic is missing", grow(c.name("missing"), 2))
	c.ask("the name is illegal", grow("a b", 2))
	c.ask("a topic is named twice", with(grow(t.name, 9), func(r *kmsg.CreatePartitionsRequest) { r.Topics = twice(r.Topics) }))
	c.ask("a topic has grown", metadata(t.name))
}
