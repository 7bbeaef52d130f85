package settings_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/settings"
	"varve/wire/batch"
	"varve/wire/kafka"
)

func TestRuntimeOverridesFallBetweenTopicAndConfiguration(t *testing.T) {
	static := load(t, "log.retention.hours=2")
	b := static.With(pairs("log.retention.ms=30 message.max.bytes=7 node.id=9 log.roll.ms=soon"), pairs("log.retention.ms=20"))
	require.Equal(t, []settings.Origin{
		{Name: "retention.ms", Value: "10", Source: kmsg.ConfigSourceDynamicTopicConfig},
		{Name: "log.retention.ms", Value: "20", Source: kmsg.ConfigSourceDynamicBrokerConfig},
		{Name: "log.retention.ms", Value: "30", Source: kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{Name: "log.retention.ms", Value: "7200000", Source: kmsg.ConfigSourceStaticBrokerConfig},
		{Name: "log.retention.hours", Value: "2", Source: kmsg.ConfigSourceStaticBrokerConfig},
		{Name: "log.retention.ms", Value: "604800000", Source: kmsg.ConfigSourceDefaultConfig},
	}, origins(b.DescribeTopic("t", pairs("retention.ms=10"), 1), "retention.ms"))
	topic := b.Topic("t", nil, 1)
	require.EqualValues(t, []int64{20, 7, 604800000}, []int64{topic.RetentionMs, int64(topic.MaxMessageBytes), topic.SegmentMs})
	require.EqualValues(t, 1, b.NodeID)

	require.EqualValues(t, 7200000, static.Topic("t", nil, 1).RetentionMs, "the original is unchanged")
	require.Len(t, origins(static.Describe(1), "log.retention.ms"), 3)
}

func TestRuntimeRefusalsNameTheCause(t *testing.T) {
	for overrides, want := range map[string]string{
		"node.id=2":             "node.id cannot be changed at run time; set it",
		"log.retention.hours=1": "use log.retention.ms",
		"retention.ms=1":        "its default on a broker is log.retention.ms",
		"num.io.threads=4":      "means nothing to Varve",
		"log.retention.mss=1":   "did you mean log.retention.ms?",
		"message.max.bytes=-1":  "at least 0",
		"cordoned.log.dirs=*":   "one broker at a time",
	} {
		_, err := settings.CheckRuntime(kafka.NoNode, pairs(overrides))
		require.ErrorIs(t, err, kerr.InvalidRequest, overrides)
		require.ErrorContains(t, err, want)
	}
}

func TestEachCodecHasItsOwnLevel(t *testing.T) {
	b := load(t, "compression.gzip.level=4", "compression.zstd.level=-5")
	for name, want := range map[string]batch.Compression{
		"uncompressed": {}, "gzip": {Codec: batch.Gzip, Level: 4}, "snappy": {Codec: batch.Snappy},
		"lz4": {Codec: batch.LZ4, Level: 9}, "zstd": {Codec: batch.Zstd, Level: -5}, "producer": {},
	} {
		topic := b.Topic("t", pairs("compression.type="+name), 1)
		got, convert := topic.Compression()
		require.Equal(t, want, got, name)
		require.Equal(t, name != "producer", convert)
	}
}
