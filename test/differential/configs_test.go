//go:build outside

package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	ofTopic  = kmsg.ConfigResourceTypeTopic
	ofBroker = kmsg.ConfigResourceTypeBroker
)

func withSynonyms(r *kmsg.DescribeConfigsRequest) { r.IncludeSynonyms = true }

func unset(name string) change { return change{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete} }

func describingConfigs(c *client) {
	t := c.createTopic("t", 1, "retention.ms=1000000000", "cleanup.policy=compact", "segment.bytes=2000000")
	c.ask("all settings are asked for", describeConfigs(ofTopic, t.name))
	c.ask("synonyms are asked for", with(describeConfigs(ofTopic, t.name), withSynonyms))
	c.ask("documentation is asked for", with(describeConfigs(ofTopic, t.name, "retention.ms"), func(r *kmsg.DescribeConfigsRequest) { r.IncludeDocumentation = true }))
	c.ask("settings are unknown and repeated", describeConfigs(ofTopic, t.name, "nonsense", "retention.ms", "retention.ms"))
	c.ask("a resource is named twice", with(describeConfigs(ofTopic, t.name, "retention.ms"), func(r *kmsg.DescribeConfigsRequest) { r.Resources = twice(r.Resources) }))
	c.ask("the topic is missing", describeConfigs(ofTopic, c.name("missing")))
	c.ask("the name is illegal", describeConfigs(ofTopic, "a b"))
	for _, name := range []string{"__consumer_offsets", "__transaction_state"} {
		c.ask("the topic is internal", describeConfigs(ofTopic, name, "cleanup.policy", "segment.bytes", "retention.ms"))
	}
	c.ask("a broker's settings are asked for", with(describeConfigs(ofBroker, "1",
		"num.partitions", "auto.create.topics.enable", "message.max.bytes", "log.cleanup.policy", "offsets.topic.num.partitions",
		"transaction.max.timeout.ms", "group.max.session.timeout.ms", "delete.topic.enable"), withSynonyms))
	for _, name := range []string{"2", "one", "-1"} {
		c.ask("the broker is "+name, describeConfigs(ofBroker, name, "node.id"))
	}
	c.ask("the defaults of all brokers are asked for", describeConfigs(ofBroker, "", "log.retention.ms"))
	for _, kind := range []kmsg.ConfigResourceType{0, 99} {
		c.ask(fmt.Sprint("the type of resource is unknown: ", int(kind)), describeConfigs(kind, "x"))
	}
	c.ask("the resource is a broker's loggers", describeConfigs(kmsg.ConfigResourceTypeBrokerLogger, "1", "nonsense"))
	c.ask("the resource is client metrics", describeConfigs(kmsg.ConfigResourceTypeClientMetrics, "x", "nonsense"))
}

func alteringConfigs(c *client) {
	t := c.createTopic("t", 1, untiered)
	alter := func(when string, changes ...change) {
		c.ask(when, alterConfigs(ofTopic, t.name, changes...))
		c.ask(when, describeConfigs(ofTopic, t.name, "retention.ms", "cleanup.policy", "max.message.bytes"))
	}
	edit := func(op kmsg.IncrementalAlterConfigOp, name, value string) change {
		return change{Name: name, Op: op, Value: &value}
	}
	const add, subtract = kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract
	alter("settings are set", set("retention.ms", "1000000000"), set("max.message.bytes", "70"))
	c.ask("a changed limit applies", t.produce(0, c.records(0, "too large")))
	alter("a setting is removed", unset("max.message.bytes"))
	alter("an unknown setting is removed", unset("nonsense"))
	alter("a default list is added to", edit(add, "cleanup.policy", "compact"))
	alter("an item is added again", edit(add, "cleanup.policy", "compact"))
	alter("an item is taken out", edit(subtract, "cleanup.policy", "delete"))
	alter("an absent item is taken out", edit(subtract, "cleanup.policy", "nonsense"))
	alter("a bad item is added", edit(add, "cleanup.policy", "nonsense"))
	alter("a number is added to", edit(add, "retention.ms", "1"))
	alter("the last item is taken out", edit(subtract, "cleanup.policy", "compact"))
	alter("the policy is reset", unset("cleanup.policy"))
	alter("one of two changes is bad", set("retention.ms", "2000000000"), set("nonsense", "1"))
	alter("a setting is changed twice", set("retention.ms", "2000000000"), unset("retention.ms"))
	alter("a value is null", change{Name: "retention.ms"})
	alter("nothing is changed")
	c.ask("the request only validates", with(alterConfigs(ofTopic, t.name, unset("retention.ms")), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
	c.ask("a resource is named twice", with(alterConfigs(ofTopic, t.name, unset("retention.ms")), func(r *kmsg.IncrementalAlterConfigsRequest) { r.Resources = twice(r.Resources) }))
	c.ask("nothing has changed", describeConfigs(ofTopic, t.name, "retention.ms"))
	for _, name := range []string{c.name("missing"), "a b", ""} {
		c.ask("the topic is missing: "+strings.TrimPrefix(name, c.prefix), alterConfigs(ofTopic, name, set("retention.ms", "1")))
	}
	c.ask("the type of resource is unknown", alterConfigs(99, "x", set("a", "b")))
}

func replacingConfigs(c *client) {
	t := c.createTopic("t", 1, "retention.ms=1000000000")
	replace := func(kind kmsg.ConfigResourceType, name string, changes ...change) *kmsg.AlterConfigsRequest {
		resource := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
		for _, change := range changes {
			resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: change.Name, Value: change.Value})
		}
		return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{resource}}
	}
	alter := func(when string, request *kmsg.AlterConfigsRequest) {
		c.ask(when, request)
		c.ask(when, describeConfigs(ofTopic, t.name, "retention.ms", "max.message.bytes"))
	}
	alter("settings are replaced", replace(ofTopic, t.name, set("max.message.bytes", "500")))
	alter("a setting is unknown", replace(ofTopic, t.name, set("nonsense", "1")))
	alter("a value is bad", replace(ofTopic, t.name, set("retention.ms", "soon")))
	alter("a value is null", replace(ofTopic, t.name, change{Name: "retention.ms"}))
	alter("a setting is given twice", replace(ofTopic, t.name, set("retention.ms", "1"), set("retention.ms", "2")))
	alter("the request only validates", with(replace(ofTopic, t.name), func(r *kmsg.AlterConfigsRequest) { r.ValidateOnly = true }))
	alter("all settings are dropped", replace(ofTopic, t.name))
	c.ask("the topic is missing", replace(ofTopic, c.name("missing")))
	c.ask("the broker is no number", replace(ofBroker, "one"))
	c.ask("the type of resource is unknown", replace(99, "x"))
}

// configValues tries the same values on every topic setting that Kafka 4.4 has.
func configValues(c *client) {
	t := c.createTopic("t", 1, untiered)
	try := func(when string, changes ...change) {
		c.askOnce(when, with(alterConfigs(ofTopic, t.name, changes...), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
	}
	for name := range strings.FieldsSeq(`
		cleanup.policy compression.gzip.level compression.lz4.level compression.type compression.zstd.level delete.retention.ms
		errors.deadletterqueue.group.enable file.delete.delay.ms flush.messages flush.ms follower.replication.throttled.replicas
		index.interval.bytes leader.replication.throttled.replicas local.retention.bytes local.retention.ms max.compaction.lag.ms
		max.decompressed.message.bytes max.message.bytes message.timestamp.after.max.ms message.timestamp.before.max.ms message.timestamp.type
		min.cleanable.dirty.ratio min.compaction.lag.ms min.insync.replicas preallocate remote.copy.lag.bytes remote.copy.lag.ms
		remote.log.copy.disable remote.log.delete.on.disable retention.bytes retention.ms segment.bytes segment.index.bytes
		segment.jitter.ms segment.ms unclean.leader.election.enable`) {
		for _, value := range []string{"", "-3", "-2", "-1", "0", "1", " 9 ", "23", "0.5", "2147483647", "2147483648", "9223372036854775808", "TRUE", "nonsense"} {
			try(fmt.Sprintf("%s is %q", name, value), set(name, value))
		}
	}
	for name, values := range map[string][]string{"cleanup.policy": {"compact, delete", "delete,delete", "Compact", "compact,"}} {
		for _, value := range values {
			try(fmt.Sprintf("%s is %q", name, value), set(name, value))
		}
	}
	for _, value := range []string{"*", "0:1,1:1", "0:1, 1:1", "0", "*,0:1"} {
		try("the throttled replicas are "+value, set("leader.replication.throttled.replicas", value))
	}
	try("a codec is in capitals", set("compression.type", "GZIP"))
	try("the type of timestamp is in lower case", set("message.timestamp.type", "logappendtime"))
	try("a setting's name is in capitals", set("RETENTION.MS", "1"))
	try("a segment is smaller than 1 MiB", set("segment.bytes", "1000"))
	try("the compaction lags cross", set("min.compaction.lag.ms", "10"), set("max.compaction.lag.ms", "5"))
	try("tiering is turned on", set("remote.storage.enable", "true"))
}

func alteringBrokers(c *client) {
	const rate = "leader.replication.throttled.rate"
	alter := func(when, broker string, changes ...change) {
		c.ask(when, alterConfigs(ofBroker, broker, changes...))
		c.ask(when, with(describeConfigs(ofBroker, "1", changes[0].Name), withSynonyms))
		c.ask(when, with(describeConfigs(ofBroker, "", changes[0].Name), withSynonyms))
	}
	alter("a throttle is set", "1", set(rate, "1000000"))
	alter("a throttle is bad", "1", set(rate, "fast"))
	alter("a throttle is removed", "1", unset(rate))
	alter("a setting cannot change at run time", "1", set("offsets.topic.num.partitions", "5"))
	alter("a broker's setting is unknown", "1", set("nonsense", "5"))
	alter("an unknown setting is removed", "1", unset("nonsense"))

	t := c.createTopic("t", 1)
	limit := func(when, broker string, change change) {
		alter(when, broker, change)
		c.ask(when, with(describeConfigs(ofTopic, t.name, "max.message.bytes"), withSynonyms))
		c.ask(when, t.produce(0, c.records(0, strings.Repeat("x", 2000))))
	}
	limit("a default for topics is set for the cluster", "", set("message.max.bytes", "2000"))
	limit("a default for topics is bad", "", set("message.max.bytes", "-1"))
	limit("a default for topics is set for one broker", "1", set("message.max.bytes", "3000"))
	limit("a default for topics is removed from one broker", "1", unset("message.max.bytes"))
	limit("a default for topics is removed from the cluster", "", unset("message.max.bytes"))
	c.ask("min.insync.replicas is set for one broker", alterConfigs(ofBroker, "1", set("min.insync.replicas", "1")))
	c.ask("a logger is unknown", alterConfigs(kmsg.ConfigResourceTypeBrokerLogger, "1", set("nonsense", "INFO")))
	c.ask("the broker is no number", alterConfigs(ofBroker, "one", set(rate, "1")))
	c.ask("the broker is unknown", alterConfigs(ofBroker, "9", unset(rate)))
}

func listingResources(c *client) {
	c.createTopic("t", 1)
	for _, kinds := range [][]int8{{int8(ofTopic)}, {int8(ofBroker)}, {int8(kmsg.ConfigResourceTypeBrokerLogger)}, {int8(kmsg.ConfigResourceTypeClientMetrics)}, {int8(ofTopic), 99}} {
		c.list(fmt.Sprint("the types are ", kinds), &kmsg.ListConfigResourcesRequest{ResourceTypes: kinds})
	}
	c.list("no type is named", &kmsg.ListConfigResourcesRequest{})
}

func configuringGroups(c *client) {
	const ofGroup, heartbeat = kmsg.ConfigResourceTypeGroupConfig, "consumer.heartbeat.interval.ms"
	m := c.consumer("g", "a", c.name("missing"))
	alter := func(when string, changes ...change) {
		c.ask(when, alterConfigs(ofGroup, m.group, changes...))
		c.ask(when, describeConfigs(ofGroup, m.group, heartbeat, "consumer.session.timeout.ms"))
		c.list(when, &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(ofGroup)}})
		m.heed(when, m.entering())
	}
	alter("a group's setting is unknown", set("nonsense", "1"))
	alter("a group's setting is set", set(heartbeat, "6000"))
	alter("a group's setting is too low", set(heartbeat, "1"))
	alter("a group's setting is no number", set(heartbeat, "often"))
	alter("a group's setting is removed", unset(heartbeat))
	c.ask("the group's id is empty", alterConfigs(ofGroup, "", set(heartbeat, "6000")))
	c.ask("the group's id is empty", describeConfigs(ofGroup, "", heartbeat))
}
