package admin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

const ofLogger = kmsg.ConfigResourceTypeBrokerLogger

func filler(bytes int) batch.Batch {
	return batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(strings.Repeat("x", bytes))})
}

// placed describes a topic whose partitions have those replicas.
func placed(name string, replicas ...[]int32) kmsg.CreateTopicsRequestTopic {
	t := topic(name, -1, -1)
	for i, nodes := range replicas {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: nodes})
	}
	return t
}

func TestDefaultsChangeOnEveryBroker(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartCluster(t, 3, harness.Options{})
	p := peer{t, fixture.Dial(t, cluster.Node(1))}
	p.mustCreate(placed("spread", []int32{1}, []int32{2}, []int32{3}))
	p.mustCreate(placed("copied", []int32{1, 2, 3}))
	// await waits until a write of 2000 bytes to a node's own partition has that outcome.
	await := func(node int32, want error) {
		partition := fixture.Open(t, cluster.Node(node), "spread", node-1)
		fixture.Eventually(t, func(t require.TestingT) {
			require.Equal(t, want, kerr.ErrorForCode(partition.Produce(t, filler(2000)).ErrorCode), "node %d", node)
		})
	}
	p.expect(nil, p.alter(change(ofBroker, "", set, "message.max.bytes=1000", "min.insync.replicas=3")))
	await(2, kerr.MessageTooLarge)
	p.expect(nil, do[*kmsg.AlterConfigsResponse](p, 2, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: ofBroker,
		ResourceName: "2", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "message.max.bytes", Value: new("3000")}}}}}).Resources[0].ErrorCode)
	await(2, nil)
	await(1, kerr.MessageTooLarge)
	await(3, kerr.MessageTooLarge)
	require.Equal(t, []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
		{Name: "message.max.bytes", Value: new("3000"), Source: kmsg.ConfigSourceDynamicBrokerConfig},
		{Name: "message.max.bytes", Value: new("1000"), Source: kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{Name: "message.max.bytes", Value: new("1048588"), Source: kmsg.ConfigSourceDefaultConfig},
	}, peer{t, fixture.Dial(t, cluster.Node(2))}.describe(4, ofTopic, "spread", "max.message.bytes").Configs[0].ConfigSynonyms)
	require.Len(t, p.describe(4, ofBroker, "").Configs, 2)

	// The replica that leaves an ISR of the minimum size stays eligible, until the minimum is lowered.
	copied := fixture.Open(t, cluster.Node(1), "copied", 0)
	awaitEligible := func(want ...int32) {
		fixture.Eventually(t, func(t require.TestingT) {
			described := fixture.Do[*kmsg.DescribeTopicPartitionsResponse](t, p.conn, 0, &kmsg.DescribeTopicPartitionsRequest{
				ResponsePartitionLimit: 1, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: "copied"}}})
			require.ElementsMatch(t, want, described.Topics[0].Partitions[0].EligibleLeaderReplicas)
		})
	}
	third := cluster.Node(3)
	require.NoError(t, third.Stop())
	awaitEligible(3)
	p.expect(kerr.NotEnoughReplicas, copied.Produce(t, filler(1)).ErrorCode)
	p.expect(nil, p.alter(change(ofBroker, "", unset, "min.insync.replicas")))
	awaitEligible()
	fixture.Eventually(t, func(t require.TestingT) { copied.Append(t, filler(1)) })

	third.Settings["log.segment.bytes"] = "1000000"
	require.NoError(t, third.Start())
	await(3, kerr.MessageTooLarge)
	awaitDisagreements := func(want ...float64) {
		fixture.Eventually(t, func(t require.TestingT) {
			for i, node := range cluster.Nodes {
				count, err := node.Metric("varve_settings_disagreements")
				require.NoError(t, err)
				require.Equal(t, want[i], count)
			}
		})
	}
	awaitDisagreements(1, 1, 2)
	require.Contains(t, third.Log(), `setting=log.segment.bytes here=1000000 other_node=1 there=""`)
	p.expect(nil, p.alter(change(ofBroker, "", set, "log.segment.bytes=5000")))
	awaitDisagreements(0, 0, 0)
}

func TestDefaultRetentionAppliesToExistingTopics(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	p := peer{t, fixture.Dial(t, node)}
	p.mustCreate(topic("expiring", 1, 1))
	p.mustCreate(topic("kept", 1, 1, "retention.ms=-1"))
	expiring, kept := fixture.Open(t, node, "expiring", 0), fixture.Open(t, node, "kept", 0)
	kept.Append(t, filler(1))
	expiring.Append(t, filler(1))
	p.expect(nil, p.alter(change(ofBroker, "", set, "log.retention.ms=1", "log.roll.ms=2")))
	fixture.Eventually(t, func(t require.TestingT) { require.EqualValues(t, 1, expiring.Offset(t, fixture.Earliest)) })
	require.Zero(t, kept.Offset(t, fixture.Earliest))
}

func TestRefusedBrokerChangesChangeNothing(t *testing.T) {
	p := start(t, nil)
	for _, setting := range []string{"min.insync.replicas=1", "unclean.leader.election.enable=true", "log.cleanup.policy=compact"} {
		p.expect(kerr.InvalidConfig, p.alter(change(ofBroker, "1", set, "log.retention.ms=5", setting)), setting)
	}
	for _, setting := range []string{"log.local.retention.ms=6", "num.partitions=2", "no.such=1"} {
		p.expect(kerr.InvalidRequest, p.alter(change(ofBroker, "", set, "log.retention.ms=5", setting)), setting)
	}
	require.Equal(t, "604800000", p.setting(ofBroker, "1", "log.retention.ms"))
	p.expect(nil, p.alter(change(ofBroker, "", add, "log.cleanup.policy=compact")))
	require.Equal(t, "delete,compact", p.setting(ofBroker, "1", "log.cleanup.policy"))
}

func TestReplacingTheDefaultsKeepsRetentionPaused(t *testing.T) {
	p := start(t, nil)
	p.expect(nil, p.alter(change(ofBroker, "", set, "varve.retention.paused=true", "log.retention.ms=5")))
	p.expect(nil, do[*kmsg.AlterConfigsResponse](p, 2, &kmsg.AlterConfigsRequest{
		Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: ofBroker}}}).Resources[0].ErrorCode)
	require.Len(t, p.describe(4, ofBroker, "").Configs, 1)
	require.Equal(t, "true", p.setting(ofBroker, "", "varve.retention.paused"))
}

func TestLogLevelAndConnectionLimitChange(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{Settings: harness.Settings{"varve.log.level": "error"}})
	p := peer{t, fixture.Dial(t, node)}
	require.Equal(t, "ERROR", p.setting(ofLogger, "1", "root"))
	p.expect(kerr.InvalidConfig, p.alter(change(ofLogger, "1", set, "root=LOUD")))
	p.expect(kerr.InvalidConfig, p.alter(change(ofLogger, "1", set, "kafka.server=INFO")))
	p.expect(kerr.InvalidRequest, p.alter(change(ofLogger, "1", unset, "root")))
	p.expect(kerr.InvalidRequest, p.alter(change(ofLogger, "2", set, "root=INFO")))
	for _, level := range []string{"OFF", "TRACE", "INFO"} {
		p.expect(nil, p.alter(change(ofLogger, "1", set, "root="+level)))
		require.Equal(t, level, p.setting(ofLogger, "1", "root"))
	}
	p.expect(nil, p.alter(change(ofBroker, "1", set, "max.connections=1")))
	require.NoError(t, fixture.Dial(t, node).AwaitClose())
	fixture.Eventually(t, func(check require.TestingT) { require.Contains(check, node.Log(), "that max.connections allows") })
}

func TestListConfigResources(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("listed", 1, 1))
	list := func(version int16, kinds ...int8) string {
		reply := do[*kmsg.ListConfigResourcesResponse](p, version, &kmsg.ListConfigResourcesRequest{ResourceTypes: kinds})
		words := []string{fmt.Sprint(kerr.ErrorForCode(reply.ErrorCode))}
		for _, resource := range reply.ConfigResources {
			words = append(words, fmt.Sprintf("%s:%s", kmsg.ConfigResourceType(resource.Type), resource.Name))
		}
		return strings.Join(words, " ")
	}
	require.Equal(t, "<nil>", list(0))
	require.Equal(t, "<nil> BROKER_LOGGER:1 BROKER:1 TOPIC:listed", list(1))
	require.Equal(t, "<nil> TOPIC:listed", list(1, int8(ofTopic), int8(kmsg.ConfigResourceTypeClientMetrics)))
	require.Equal(t, kerr.UnsupportedVersion.Error(), list(1, int8(ofTopic), 99))
}

func TestFeaturesStayAtTheirLevels(t *testing.T) {
	p := start(t, nil)
	listed := do[*kmsg.ApiVersionsResponse](p, 4, &kmsg.ApiVersionsRequest{ClientSoftwareName: "a", ClientSoftwareVersion: "1"})
	require.Positive(t, listed.FinalizedFeaturesEpoch)
	same := []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "share.version", UpgradeType: 2}}
	for _, f := range listed.FinalizedFeatures {
		same = append(same, kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: f.Name, MaxVersionLevel: f.MaxVersionLevel, UpgradeType: 1})
	}
	for version := range int16(3) {
		reply := do[*kmsg.UpdateFeaturesResponse](p, version, &kmsg.UpdateFeaturesRequest{FeatureUpdates: same})
		p.expect(nil, reply.ErrorCode)
		require.Equal(t, version < 2, len(reply.Results) == len(same))
		for name, want := range map[string]string{"transaction.version": "stays at level 2", "streams.version": "does not have the feature"} {
			reply = do[*kmsg.UpdateFeaturesResponse](p, version, &kmsg.UpdateFeaturesRequest{FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
				same[0], {Feature: name, MaxVersionLevel: 1, UpgradeType: 2, AllowDowngrade: true}}})
			p.expect(kerr.InvalidUpdateVersion, reply.ErrorCode)
			require.Contains(t, *reply.ErrorMessage, want)
			require.Empty(t, reply.Results)
		}
	}
}

func TestReplicasStayInTheOneFolder(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("moved", 1, 1))
	folder := do[*kmsg.DescribeLogDirsResponse](p, 4, new(kmsg.DescribeLogDirsRequest)).Dirs[0].Dir
	for version := int16(1); version <= 2; version++ {
		move := func(to string, partition int32) int16 {
			return do[*kmsg.AlterReplicaLogDirsResponse](p, version, &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
				{Dir: to, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: "moved", Partitions: []int32{partition}}}}}}).Topics[0].Partitions[0].ErrorCode
		}
		p.expect(nil, move(folder, 0))
		p.expect(kerr.LogDirNotFound, move(folder+"2", 0))
		p.expect(kerr.UnknownTopicOrPartition, move(folder, 1))
	}
}
