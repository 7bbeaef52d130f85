package badinput

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

func TestIllegalTopicsAreRefusedWhole(t *testing.T) {
	t.Parallel()
	node, bystander := startBeside(t, "legal", 1)
	admin, conn := fixture.Admin(t, node), fixture.Dial(t, node)
	requireRefused := func(t *testing.T, want error, topic string, partitions int32, replicas int16, settings map[string]*string) string {
		created, err := admin.CreateTopic(fixture.Context(t), partitions, replicas, settings, topic)
		require.ErrorIs(t, err, want)
		require.NotEmpty(t, created.ErrMessage)
		return created.ErrMessage
	}

	for name, topic := range map[string]string{
		"empty": "", "dot": ".", "two dots": "..", "path": "a/../b", "space": "a b", "line break": "a\nb", "NUL": "a\x00b",
		"not ASCII": "år", "250 letters": strings.Repeat("a", 250),
	} {
		bystander.run(t, "name: "+name, func(t *testing.T) {
			requireRefused(t, kerr.InvalidTopicException, topic, 1, 1, nil)
			request := kmsg.NewPtrMetadataRequest()
			request.AllowAutoTopicCreation, request.Topics = true, []kmsg.MetadataRequestTopic{{Topic: &topic}}
			requireCode(t, kerr.InvalidTopicException, fixture.Do[*kmsg.MetadataResponse](t, conn, 9, request).Topics[0].ErrorCode)
		})
	}
	bystander.run(t, "shape", func(t *testing.T) {
		requireRefused(t, kerr.TopicAlreadyExists, "legal", 1, 1, nil)
		requireRefused(t, kerr.InvalidPartitions, "refused", 0, 1, nil)
		requireRefused(t, kerr.InvalidReplicationFactor, "refused", 1, 0, nil)
		requireRefused(t, kerr.InvalidReplicationFactor, "refused", 1, 2, nil)
	})

	describe := func(t *testing.T) []kadm.Config {
		described, err := admin.DescribeTopicConfigs(fixture.Context(t), "legal")
		require.NoError(t, err)
		require.NotEmpty(t, described[0].Configs)
		return described[0].Configs
	}
	before := describe(t)
	for name, value := range map[string]string{
		"retention.sm": "1000", "retention.ms": "soon", "segment.bytes": "1", "cleanup.policy": "shred",
		"max.message.bytes": "99999999999", "min.insync.replicas": "0", "compression.type": "zip",
	} {
		bystander.run(t, name+"="+value, func(t *testing.T) {
			require.Contains(t, requireRefused(t, kerr.InvalidConfig, "refused", 1, 1, map[string]*string{name: &value}), name)
			altered, err := admin.AlterTopicConfigs(fixture.Context(t),
				[]kadm.AlterConfig{{Name: "retention.bytes", Value: new("123456789")}, {Name: name, Value: &value}}, "legal")
			require.NoError(t, err)
			require.ErrorIs(t, altered[0].Err, kerr.InvalidConfig)
			require.ElementsMatch(t, before, describe(t), "the good half of the change must not apply")
		})
	}

	topics, err := fixture.Admin(t, node).ListTopics(fixture.Context(t))
	require.NoError(t, err)
	require.Equal(t, []string{"legal"}, topics.Names())
}
