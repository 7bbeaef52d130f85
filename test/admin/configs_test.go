package admin_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	ofTopic  = kmsg.ConfigResourceTypeTopic
	ofBroker = kmsg.ConfigResourceTypeBroker

	set      = kmsg.IncrementalAlterConfigOpSet
	unset    = kmsg.IncrementalAlterConfigOpDelete
	add      = kmsg.IncrementalAlterConfigOpAppend
	subtract = kmsg.IncrementalAlterConfigOpSubtract
)

func (p peer) describe(version int16, kind kmsg.ConfigResourceType, name string, keys ...string) kmsg.DescribeConfigsResponseResource {
	return do[*kmsg.DescribeConfigsResponse](p, version, &kmsg.DescribeConfigsRequest{
		Resources:       []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}},
		IncludeSynonyms: true, IncludeDocumentation: true,
	}).Resources[0]
}

func (p peer) setting(kind kmsg.ConfigResourceType, name, key string) string {
	p.t.Helper()
	configs := p.describe(4, kind, name, key).Configs
	require.Len(p.t, configs, 1)
	return *configs[0].Value
}

func change(kind kmsg.ConfigResourceType, name string, op kmsg.IncrementalAlterConfigOp, settings ...string) kmsg.IncrementalAlterConfigsRequestResource {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, setting := range settings {
		key, value := split(setting)
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: op, Value: value})
	}
	return resource
}

func (p peer) alter(changes ...kmsg.IncrementalAlterConfigsRequestResource) int16 {
	replies := do[*kmsg.IncrementalAlterConfigsResponse](p, 1, &kmsg.IncrementalAlterConfigsRequest{Resources: changes}).Resources
	require.Len(p.t, replies, len(changes))
	return replies[0].ErrorCode
}

func (p peer) replace(version int16, validateOnly bool, name string, settings ...string) int16 {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: ofTopic, ResourceName: name}
	for _, setting := range settings {
		key, value := split(setting)
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: value})
	}
	return do[*kmsg.AlterConfigsResponse](p, version, &kmsg.AlterConfigsRequest{
		Resources: []kmsg.AlterConfigsRequestResource{resource}, ValidateOnly: validateOnly}).Resources[0].ErrorCode
}

func TestDescribeConfigsAtEveryVersion(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("described", 1, 1, "max.message.bytes= +2000"))
	for version := int16(1); version <= 4; version++ {
		configs := p.describe(version, ofTopic, "described", "max.message.bytes", "no.such").Configs
		require.Len(t, configs, 1)
		require.Equal(t, "2000", *configs[0].Value)
		require.Equal(t, kmsg.ConfigSourceDynamicTopicConfig, configs[0].Source)
		require.Equal(t, []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
			{Name: "max.message.bytes", Value: new("2000"), Source: kmsg.ConfigSourceDynamicTopicConfig},
			{Name: "message.max.bytes", Value: new("1048588"), Source: kmsg.ConfigSourceDefaultConfig},
		}, configs[0].ConfigSynonyms)
		require.Equal(t, version >= 3, configs[0].ConfigType == kmsg.ConfigTypeInt && configs[0].Documentation != nil)
	}
	require.Greater(t, len(p.describe(4, ofTopic, "described", []string{}...).Configs), 30)
	node := p.describe(4, ofBroker, "1", "node.id").Configs[0]
	require.True(t, *node.Value == "1" && node.ReadOnly)

	p.expect(kerr.UnknownTopicOrPartition, p.describe(4, ofTopic, "absent").ErrorCode)
	p.expect(kerr.InvalidTopicException, p.describe(4, ofTopic, "a/b").ErrorCode)
	p.expect(kerr.InvalidRequest, p.describe(4, ofBroker, "2").ErrorCode)
	p.expect(kerr.InvalidRequest, p.describe(4, ofBroker, "one").ErrorCode)
	p.expect(kerr.InvalidRequest, p.describe(4, 99, "x").ErrorCode)
}

func TestAlterConfigsReplacesAll(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("replaced", 1, 1, "max.message.bytes=2000"))
	for version := range int16(3) {
		p.expect(nil, p.replace(version, false, "replaced", fmt.Sprint("retention.ms=100", version)))
		require.Equal(t, fmt.Sprint("100", version), p.setting(ofTopic, "replaced", "retention.ms"))
	}
	require.Equal(t, "1048588", p.setting(ofTopic, "replaced", "max.message.bytes"))
	p.expect(nil, p.replace(2, true, "replaced", "retention.ms=7"))
	p.expect(kerr.InvalidConfig, p.replace(2, true, "replaced", "retention.ms=-7"))
	p.expect(kerr.InvalidRequest, p.replace(2, false, "replaced", "retention.ms"))
	p.expect(kerr.InvalidRequest, p.replace(2, false, "replaced", "retention.ms=1", "retention.ms=2"))
	p.expect(kerr.UnknownTopicOrPartition, p.replace(2, false, "absent"))
	require.Equal(t, "1002", p.setting(ofTopic, "replaced", "retention.ms"))
}

func TestIncrementalAlterConfigs(t *testing.T) {
	p := start(t, nil)
	const name = "altered"
	p.mustCreate(topic(name, 1, 1, "retention.ms=5000"))
	for _, step := range []struct {
		op            kmsg.IncrementalAlterConfigOp
		setting, want string
	}{
		{add, "cleanup.policy=compact", "delete,compact"},
		{add, "cleanup.policy=compact", "delete,compact"},
		{subtract, "cleanup.policy=delete", "compact"},
		{subtract, "cleanup.policy=compact", ""},
		{unset, "cleanup.policy", "delete"},
		{set, "cleanup.policy=compact, delete", "compact,delete"},
	} {
		p.expect(nil, p.alter(change(ofTopic, name, step.op, step.setting)), step)
		require.Equal(t, step.want, p.setting(ofTopic, name, "cleanup.policy"), step)
	}
	p.expect(nil, do[*kmsg.IncrementalAlterConfigsResponse](p, 0, &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{change(ofTopic, name, set, "retention.ms=1")}, ValidateOnly: true}).Resources[0].ErrorCode)
	p.expect(nil, p.alter(change(ofTopic, name, unset, "no.such")))
	p.expect(kerr.InvalidConfig, p.alter(change(ofTopic, name, set, "retention.ms=1", "no.such=1")))
	p.expect(kerr.InvalidConfig, p.alter(change(ofTopic, name, add, "retention.ms=1")))
	p.expect(kerr.InvalidRequest, p.alter(change(ofTopic, name, set, "retention.ms")))
	p.expect(kerr.InvalidRequest, p.alter(change(ofTopic, name, set, "retention.ms=1", "retention.ms=2")))
	p.expect(kerr.InvalidRequest, p.alter(change(ofTopic, name, set, "retention.ms=1"), change(ofTopic, name, set, "segment.ms=1")))
	p.expect(kerr.UnknownTopicOrPartition, p.alter(change(ofTopic, "absent", set, "retention.ms=1")))
	p.expect(kerr.InvalidRequest, p.alter(change(99, name, set, "retention.ms=1")))
	require.Equal(t, "5000", p.setting(ofTopic, name, "retention.ms"))
}

func TestThrottleRatesChangeAtRunTime(t *testing.T) {
	p := start(t, nil)
	const rate = "leader.replication.throttled.rate"
	p.expect(nil, p.alter(change(ofBroker, "", set, rate+"=1000")))
	require.Equal(t, "1000", p.setting(ofBroker, "", rate))
	p.expect(nil, p.alter(change(ofBroker, "1", set, rate+"=2000")))
	require.Equal(t, "2000", p.setting(ofBroker, "1", rate))
	p.expect(nil, p.alter(change(ofBroker, "1", unset, rate)))
	require.Equal(t, kmsg.ConfigSourceDynamicDefaultBrokerConfig, p.describe(4, ofBroker, "1", rate).Configs[0].Source)

	p.expect(kerr.InvalidRequest, p.alter(change(ofBroker, "1", set, "node.id=2")))
	p.expect(kerr.InvalidRequest, p.alter(change(ofBroker, "1", set, rate+"=fast")))
	p.expect(kerr.InvalidRequest, p.alter(change(ofBroker, "one", set, rate+"=1")))
}
