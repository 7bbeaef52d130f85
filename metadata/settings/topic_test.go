package settings_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/settings"
	"varve/wire/kafka"
)

func pairs(text string) map[string]string {
	m := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		m[key] = value
	}
	return m
}

func origins(all []settings.Description, name string) []settings.Origin {
	for _, d := range all {
		if d.Name == name {
			return d.Origins
		}
	}
	return nil
}

func TestRetentionIsResolved(t *testing.T) {
	b := load(t, "log.retention.ms=1000", "log.local.retention.ms=100")
	for overrides, want := range map[string][2]int64{
		"":                                      {1000, 100},
		"retention.ms=50":                       {50, 50},
		"retention.ms=-1":                       {-1, 100},
		"local.retention.ms=-2":                 {1000, 1000},
		"retention.ms=-1 local.retention.ms=-1": {-1, -1},
		"remote.storage.enable=false":           {1000, 1000},
		"remote.log.copy.disable=true":          {1000, 1000},
		"cleanup.policy=compact":                {-1, 100},
		"cleanup.policy=compact,delete":         {1000, 100},
		"cleanup.policy=":                       {-1, 100},
	} {
		canonical, err := b.CheckTopic("t", pairs(overrides))
		require.NoError(t, err, overrides)
		topic := b.Topic("t", canonical, 1)
		require.Equal(t, want, [2]int64{topic.RetentionMs, topic.LocalRetentionMs}, overrides)
	}
	require.EqualValues(t, settings.Unlimited, b.Topic("t", pairs("retention.bytes=-7"), 1).LocalRetentionBytes)
}

func TestTieringIsDescribedAsItIs(t *testing.T) {
	for _, c := range []struct {
		broker, topic, overrides string
		tiered                   bool
	}{
		{"num.partitions=1", "t", "", true},
		{"num.partitions=1", "t", "remote.storage.enable=false", false},
		{"num.partitions=1", "t", "cleanup.policy=compact", true},
		{"num.partitions=1", kafka.OffsetsTopic, "", false},
		{"log.cleanup.policy=compact", "t", "", true},
		{"remote.log.storage.system.enable=false", "t", "remote.storage.enable=true", false},
	} {
		b := load(t, c.broker)
		require.Equal(t, c.tiered, b.Topic(c.topic, pairs(c.overrides), 1).Tiered, c)
		described := origins(b.DescribeTopic(c.topic, pairs(c.overrides), 1), "remote.storage.enable")
		require.Equal(t, c.tiered, described[0].Value == "true", c)
	}
}

func TestDefaultsFollowTheNumberOfBrokers(t *testing.T) {
	b := load(t)
	require.EqualValues(t, 1, b.ReplicationFactor(2))
	require.EqualValues(t, 3, b.ReplicationFactor(5))
	require.Equal(t, 1, b.Topic("t", nil, 2).MinInsyncReplicas)
	require.Equal(t, 2, b.Topic("t", nil, 3).MinInsyncReplicas)
	require.Equal(t, "2", origins(b.DescribeTopic("t", nil, 3), "min.insync.replicas")[0].Value)
	require.Equal(t, "3", origins(b.Describe(3), "default.replication.factor")[0].Value)

	b = load(t, "default.replication.factor=2", "min.insync.replicas=1")
	require.EqualValues(t, 2, b.ReplicationFactor(5))
	require.Equal(t, 1, b.Topic("t", nil, 5).MinInsyncReplicas)
}

func TestOriginsFallFromTopicToDefault(t *testing.T) {
	described := load(t, "log.retention.hours=2").DescribeTopic("t", pairs("retention.ms=5"), 1)
	require.Equal(t, []settings.Origin{
		{Name: "retention.ms", Value: "5", Source: kmsg.ConfigSourceDynamicTopicConfig},
		{Name: "log.retention.ms", Value: "7200000", Source: kmsg.ConfigSourceStaticBrokerConfig},
		{Name: "log.retention.hours", Value: "2", Source: kmsg.ConfigSourceStaticBrokerConfig},
		{Name: "log.retention.ms", Value: "604800000", Source: kmsg.ConfigSourceDefaultConfig},
	}, origins(described, "retention.ms"))
}

func TestWhatIsDescribedCanBeSet(t *testing.T) {
	b, all := load(t), map[string]string{}
	for _, d := range b.DescribeTopic("t", nil, 1) {
		all[d.Name] = d.Origins[0].Value
	}
	canonical, err := b.CheckTopic("t", all)
	require.NoError(t, err)
	require.Equal(t, all, canonical)
}

func TestInvalidTopicSettings(t *testing.T) {
	b := load(t)
	for overrides, want := range map[string]string{
		"retention.mss=1":                                    "did you mean retention.ms?",
		"retention.ms=-2":                                    "at least -1",
		"retention.ms=":                                      "whole number",
		"cleanup.policy=Compact":                             "compact, delete",
		"min.insync.replicas=0":                              "at least 1",
		"min.cleanable.dirty.ratio=NaN":                      "0 to 1",
		"compression.gzip.level=0":                           "1 and 9",
		"local.retention.ms=-1":                              "would keep more",
		"varve.flush.before.ack=sometimes":                   "auto, always, never",
		"leader.replication.throttled.replicas=0:1,*":        "PARTITION:BROKER",
		"retention.bytes=5 local.retention.bytes=6":          "would keep more",
		"min.compaction.lag.ms=2 max.compaction.lag.ms=1":    "is above",
		"remote.log.copy.disable=true local.retention.ms=10": "-2 or equal",
		"cleanup.policy=" + strings.Repeat("delete,", 5000):  "longer than",
	} {
		_, err := b.CheckTopic("t", pairs(overrides))
		require.ErrorIs(t, err, kerr.InvalidConfig, overrides)
		require.ErrorContains(t, err, want)
	}
}

func TestThrottles(t *testing.T) {
	b := load(t, settings.FollowerThrottledRate+"=7")
	topic := b.Topic("t", pairs(settings.LeaderThrottledReplicas+"=0:1,2:3 "+settings.FollowerThrottledReplicas+"=*"), 3)
	require.True(t, topic.LeaderThrottled.Contains(2, 3))
	require.False(t, topic.LeaderThrottled.Contains(2, 1))
	require.True(t, topic.FollowerThrottled.Contains(9, 9))

	require.Equal(t, settings.Throttle{LeaderRate: 2, FollowerRate: 7},
		b.With(pairs(settings.LeaderThrottledRate+"=1"), pairs(settings.LeaderThrottledRate+"=2")).Throttle)
}
