//go:build outside

package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
	"varve/wire/kafka"
)

func TestKafkaTools(t *testing.T) {
	s := newShell(t)
	for _, scenario := range []struct {
		name string
		run  func(shell)
	}{
		{"cluster", shell.describeCluster}, {"features", shell.describeFeatures}, {"topics", shell.manageTopics},
		{"configs", shell.changeConfigs}, {"console", shell.useConsoleClients}, {"compression", shell.readEveryCodec},
		{"groups", shell.resetGroups}, {"reassignment", shell.moveReplicas}, {"perf", shell.runPerfClients},
		{"transactions", shell.abortHangingTransaction}, {"acls", shell.manageACLs},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			s.t = t
			scenario.run(s)
		})
	}
}

func (s shell) describeCluster() {
	s.settle()
	described, err := fixture.Admin(s.t, s.Node(1)).BrokerMetadata(fixture.Context(s.t))
	require.NoError(s.t, err)
	id := regexp.QuoteMeta(described.Cluster)
	s.expect(clusterTool, "cluster-id", "^Cluster ID: "+id+"$")
	endpoints := s.expect(clusterTool, "list-endpoints")
	for _, node := range s.Nodes {
		require.Contains(s.t, endpoints, fmt.Sprintf("\n%d %s null unfenced", node.ID, strings.Replace(node.Broker(), ":", " ", 1)))
	}
	s.expect(metadataQuorum, "describe --status", "^ClusterId: "+id+"$", "^LeaderId: [123]$", `^CurrentVoters: .*"id": 1.*"id": 2.*"id": 3`)
	replication := s.expect(metadataQuorum, "describe --replication")
	require.Equal(s.t, [2]int{1, 2}, [2]int{strings.Count(replication, " Leader"), strings.Count(replication, " Follower")})
	versions := s.expect(brokerAPIVersions, "", `^Fetch\(1\): 4 to 18 \[usable: 18\]`, `^CreateDelegationToken\(38\): UNSUPPORTED`)
	require.Equal(s.t, 3, strings.Count(versions, "isFenced: false"))
}

func (s shell) describeFeatures() {
	s.expect(features, "describe",
		`^Feature: metadata.version SupportedMinVersion: 4.4-IV2 SupportedMaxVersion: 4.4-IV2 FinalizedVersionLevel: 4.4-IV2`,
		`^Feature: transaction.version SupportedMinVersion: 2 SupportedMaxVersion: 2 FinalizedVersionLevel: 2`)
	s.expect(features, "upgrade --feature transaction.version=2", "transaction.version was upgraded to 2")
	s.refused(features, "downgrade --feature transaction.version=1", "transaction.version stays at level 2")
	s.refused(features, "upgrade --feature share.version=1", `Varve does not have the feature "share.version"`)
}

func (s shell) manageACLs() {
	s.expect(acls, "--add --allow-principal User:alice --producer --topic shop. --resource-pattern-type prefixed")
	s.expect(acls, "--add --allow-principal User:bob --allow-host 10.0.0.1 --consumer --topic shop.orders --group till")
	s.settle()
	s.expect(acls, "--list --topic shop.orders --resource-pattern-type match", "name=shop., patternType=PREFIXED",
		`^\(principal=User:alice, host=\*, operation=WRITE, permissionType=ALLOW\)`, `^\(principal=User:bob, host=10.0.0.1, operation=READ, permissionType=ALLOW\)`)
	s.expect(acls, "--remove --force --topic shop. --resource-pattern-type prefixed")
	s.settle()
	require.NotContains(s.t, s.expect(acls, "--list", "User:bob"), "User:alice")
}

func (s shell) manageTopics() {
	s.create("orders", "--partitions 2 --config retention.ms=5000000")
	s.refused(topics, "--create --topic orders", "already exists")
	s.refused(topics, "--create --topic wide --replication-factor 4", "InvalidReplicationFactorException")
	s.expect(topics, "--alter --topic orders --partitions 3")
	s.settle()
	s.expect(topics, "--describe --topic orders", "PartitionCount: 3 ReplicationFactor: 3 Configs: retention.ms=5000000$",
		`^Topic: orders Partition: 2 Leader: \d Replicas: \d,\d,\d Isr: \d,\d,\d Elr: LastKnownElr:$`)
	require.Empty(s.t, s.expect(topics, "--describe --under-replicated-partitions"))
	require.Empty(s.t, s.expect(topics, "--describe --under-min-isr-partitions"))
	s.expect(topics, "--list", "^orders$")
	s.expect(topics, "--delete --topic orders")
	s.settle()
	require.NotContains(s.t, s.expect(topics, "--list"), "orders")
}

func (s shell) changeConfigs() {
	const topic, all, second = "--entity-type topics --entity-name tuned ", "--entity-type brokers --entity-default ", "--entity-type brokers --entity-name 2 "
	s.create("tuned", "--replica-assignment 2")
	s.expect(configs, topic+"--alter --add-config retention.ms=7000000,cleanup.policy=[delete]", "^Completed updating")
	s.expect(configs, all+"--alter --add-config log.retention.ms=8000000,message.max.bytes=500000", "^Completed updating")
	s.expect(configs, second+"--alter --add-config message.max.bytes=100", "^Completed updating")
	s.settle()
	s.expect(configs, topic+"--describe", "^retention.ms=7000000 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:retention.ms=7000000, "+
		"DYNAMIC_DEFAULT_BROKER_CONFIG:log.retention.ms=8000000, DEFAULT_CONFIG:")
	s.expect(configs, all+"--describe", "^log.retention.ms=8000000 ", "^message.max.bytes=500000 ")
	s.expect(configs, second+"--describe", "^message.max.bytes=100 .*{DYNAMIC_BROKER_CONFIG:message.max.bytes=100, DYNAMIC_DEFAULT_BROKER_CONFIG:")
	s.expect(configs, second+"--describe --all", "^node.id=2 ")
	s.expect(configs, "--describe --entity-type topics", "^Dynamic configs for topic tuned")
	s.expect(configs, "--describe --entity-type brokers", "^Dynamic configs for broker 3")
	require.Contains(s.t, s.run(strings.Repeat("x", 200), consoleProducer, "--topic tuned").Stderr, "RecordTooLargeException")

	s.refused(configs, second+"--alter --add-config num.partitions=2", "num.partitions cannot be changed at run time")
	s.expect(configs, second+"--alter --delete-config message.max.bytes")
	s.expect(configs, all+"--alter --delete-config log.retention.ms,message.max.bytes")
	s.settle()
	s.produce("tuned", strings.Repeat("x", 200), "")
	s.expect(getOffsets, "--topic tuned", "^tuned:0:1$")

	const logger = "--entity-type broker-loggers --entity-name 3 "
	s.expect(configs, logger+"--alter --add-config root=WARN", "^Completed updating")
	s.expect(configs, logger+"--describe", "^root=WARN ")
}

func (s shell) useConsoleClients() {
	s.create("lines", "--partitions 1")
	s.produce("lines", "a:one\nb:two\nc:three\n", "--reader-property parse.key=true --reader-property key.separator=:")
	const read = "--topic lines --from-beginning --formatter-property print.key=true --formatter-property print.offset=true --max-messages "
	require.Equal(s.t, "Offset:0 a one\nOffset:1 b two\nOffset:2 c three", s.expect(consoleConsumer, read+"3"))
	s.expect(getOffsets, "--topic lines --time latest", "^lines:0:3$")
	s.expect(getOffsets, "--topic lines --time 1000", "^lines:0:0$")
	s.expect(getOffsets, "--topic lines --time max-timestamp", "^lines:0:[012]$")

	request := func(offset int) string {
		return "--offset-json-file " + s.file(fmt.Sprintf(`{"version":1,"partitions":[{"topic":"lines","partition":0,"offset":%d}]}`, offset))
	}
	s.expect(deleteRecords, request(2), "^partition: lines-0 low_watermark: 2$")
	s.expect(deleteRecords, request(9), "^partition: lines-0 error: .*OffsetOutOfRange")
	s.expect(getOffsets, "--topic lines --time earliest", "^lines:0:2$")
	require.Equal(s.t, "Offset:2 c three", s.expect(consoleConsumer, read+"1"))
}

// readEveryCodec shows that Java's decoders take what the broker's encoders make.
func (s shell) readEveryCodec() {
	s.create("recoded", "--replica-assignment 1")
	partition, want := fixture.Open(s.t, s.Node(1), "recoded", 0), []string{}
	for codec, name := range []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		s.expect(configs, "--alter --topic recoded --add-config compression.lz4.level=3,compression.type="+name)
		s.settle()
		want = append(want, strings.Repeat(name, 50_000))
		s.produce("recoded", want[codec], "--compression-codec "+[]string{"zstd", "none"}[min(codec, 1)])
		require.EqualValues(s.t, codec, batch.Batch(partition.Fetch(s.t, int64(codec), 1).RecordBatches).Codec())
	}
	require.True(s.t, strings.Join(want, "\n") == s.expect(consoleConsumer, "--topic recoded --partition 0 --offset earliest --max-messages 5"))
}

func (s shell) resetGroups() {
	const group = "--group readers "
	s.create("events", "--partitions 1")
	s.produce("events", "0\n1\n2\n3\n4\n", "")
	require.Equal(s.t, "0\n1\n2", s.expect(consoleConsumer, group+"--topic events --from-beginning --max-messages 3"))
	s.expect(consumerGroups, "--list", "^readers$")
	s.await(consumerGroups, group+"--describe --state", "^readers .* Empty 0$")
	s.expect(consumerGroups, group+"--describe", "^readers events 0 3 5 2 ")
	for _, reset := range []struct{ how, offset string }{
		{"--to-latest", "5"}, {"--shift-by -1", "4"}, {"--to-earliest", "0"}, {"--to-offset 2", "2"},
		{"--to-datetime 2001-01-01T00:00:00.000", "0"}, {"--to-offset 1", "1"},
	} {
		s.expect(consumerGroups, group+"--topic events --reset-offsets --execute "+reset.how, "^readers events 0 "+reset.offset+"$")
	}
	s.expect(consumerGroups, group+"--all-topics --reset-offsets --dry-run --to-latest", "^readers events 0 5$")
	require.Equal(s.t, "1", s.expect(consoleConsumer, group+"--topic events --max-messages 1"))

	member := fixture.Client(s.t, s.Node(1), kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("events"), kgo.ClientID("member"), kgo.DisableAutoCommit())
	require.Equal(s.t, "2", string(fixture.Poll(s.t, member, 1)[0].Value))
	s.expect(consumerGroups, group+"--describe --members --verbose", `^readers \S+ /127\S+ member 1 .*events:0`)
	s.expect(consumerGroups, group+"--delete", "GroupNotEmptyException")
	member.Close()
	s.expect(consumerGroups, group+"--delete-offsets --topic events", "^events 0 Successful$")
	s.expect(consumerGroups, group+"--topic events --reset-offsets --execute --to-latest")
	s.expect(consumerGroups, group+"--delete", "was successful")
	require.NotContains(s.t, s.expect(consumerGroups, "--list"), "readers")
}

func (s shell) moveReplicas() {
	s.create("moved", "--replica-assignment 1:2")
	s.produce("moved", strings.Repeat(strings.Repeat("x", 9999)+"\n", 300), "")
	generated := s.expect(reassign, "--generate --broker-list 2,3 --topics-to-move-json-file "+s.file(`{"version":1,"topics":[{"topic":"moved"}]}`),
		`"replicas":\[1,2\]`, `"replicas":\[(2,3|3,2)\]`)
	plan := "--reassignment-json-file " + s.file(generated[strings.LastIndex(generated, "\n"):])
	s.expect(reassign, plan+" --execute --throttle 1000", "^Successfully started partition reassignment for moved-0$")
	s.settle()
	s.expect(configs, "--describe --broker 3", "^follower.replication.throttled.rate=1000 ")
	s.expect(reassign, "--list", "^moved-0: replicas: .* adding: 3. removing: 1.$")
	s.expect(reassign, plan+" --verify", "is still in progress")
	s.expect(reassign, plan+" --execute --additional --throttle 100000000", "throttle limit was set to 100000000")
	s.await(reassign, plan+" --verify", "(?s)moved-0 is completed.*Clearing broker-level throttles.*Clearing topic-level throttles")
	s.settle()
	require.NotContains(s.t, s.expect(configs, "--describe --broker 3")+s.expect(configs, "--describe --topic moved"), "throttled")
	s.expect(getOffsets, "--topic moved", "^moved:0:300$")
	listed := s.expect(logDirs, "--describe --topic-list moved --broker-list 3", `"partition":"moved-0","size":30\d{5},"offsetLag":0`)
	s.await(logDirs, "--describe --topic-list moved --broker-list 1", `"partitions":\[\]`)

	// A plan may name a broker's one folder. This one also prefers the replica that does not lead.
	folder := regexp.MustCompile(`"logDir":("[^"]+")`).FindStringSubmatch(listed)[1]
	replicas, folders := "3,2", folder+`,"any"`
	if strings.Contains(s.expect(topics, "--describe --topic moved"), "Leader: 3") {
		replicas, folders = "2,3", `"any",`+folder
	}
	plan = "--reassignment-json-file " + s.file(fmt.Sprintf(`{"version":1,"partitions":[{"topic":"moved","partition":0,"replicas":[%s],"log_dirs":[%s]}]}`, replicas, folders))
	s.expect(reassign, plan+" --execute", "^Successfully started moving log directory")
	s.await(reassign, plan+" --verify", "(?s)moved-0 is completed.*replica moved-0-3 completed successfully")
	const elect = "--election-type preferred --topic moved --partition 0"
	s.expect(leaderElection, elect, `^Successfully completed leader election \(PREFERRED\) for partitions moved-0$`)
	s.await(topics, "--describe --topic moved", "Leader: "+replicas[:1]+" Replicas: "+replicas)
	s.expect(leaderElection, elect, "^Valid replica already elected")
}

func (s shell) runPerfClients() {
	s.create("load", "--partitions 3")
	const send = "--topic load --num-records 5000 --record-size 200 --throughput -1 "
	s.expect(producerPerf, send, "^5000 records sent, .* 99.9th")
	s.expect(producerPerf, send+"--transaction-duration-ms 100", "^5000 records sent, .* 99.9th")
	s.expect(consumerPerf, "--topic load --num-records 10000 --timeout 60000", `, 1[.,]9073, [\d.,]+, 10000, `)
}

func (s shell) abortHangingTransaction() {
	const partition, find = " --topic held --partition 0", "find-hanging --topic held --max-transaction-timeout 0"
	s.create("held", "--replica-assignment 1:2:3")
	ctx := fixture.Context(s.t)
	open := func(id string) string {
		client := fixture.Client(s.t, s.Node(1), kgo.TransactionalID(id), kgo.DefaultProduceTopic("held"), kgo.TransactionTimeout(10*harness.Patience))
		require.NoError(s.t, client.BeginTransaction())
		require.NoError(s.t, client.ProduceSync(ctx, kgo.StringRecord(id)).FirstErr())
		producer, _, err := client.ProducerID(ctx)
		require.NoError(s.t, err)
		return fmt.Sprint(producer)
	}
	terminated := open("terminated")
	s.expect(transactions, "list", `^terminated \d `+terminated+" Ongoing$")
	s.expect(transactions, "describe --transactional-id terminated", `^\d terminated `+terminated+` \d+ Ongoing .* held-0$`)
	s.expect(transactions, "describe-producers"+partition, "^"+terminated+` \d+ -1 0 \d+ 0$`)
	require.NotContains(s.t, s.expect(transactions, find, "^Topic Partition"), "held", "its coordinator will end it")
	s.expect(transactions, "forceTerminateTransaction --transactionalId terminated")
	s.await(transactions, "describe-producers"+partition, "^"+terminated+" .* None$")

	// The coordinators lose all they knew, so nobody will end this one.
	const read = "--offset earliest --isolation-level read_committed --max-messages 1" + partition
	hanging := open("hanging")
	s.produce("held", "behind\n", "")
	s.loseCoordinatorLogs()
	s.await(topics, "--describe --topic held", `Isr: \d,\d,\d`)
	s.await(transactions, find, "^held 0 "+hanging+` \d+ -1 2 `)
	require.Empty(s.t, s.expect(consoleConsumer, read+" --timeout-ms 500"))
	s.expect(transactions, "abort --start-offset 2"+partition)
	require.NotContains(s.t, s.expect(transactions, find), "held")
	require.Equal(s.t, "behind", s.expect(consoleConsumer, read))
}

func (s shell) loseCoordinatorLogs() {
	listed, err := fixture.Admin(s.t, s.Node(1)).ListTopicsWithInternal(fixture.Context(s.t), kafka.TransactionsTopic)
	require.NoError(s.t, err)
	s.Close()
	for _, node := range s.Nodes {
		folders, err := filepath.Glob(filepath.Join(node.DataDir, "log", kafka.TopicID(listed[kafka.TransactionsTopic].ID).String()+"*"))
		require.NoError(s.t, err)
		require.NotEmpty(s.t, folders)
		for _, folder := range folders {
			require.NoError(s.t, os.RemoveAll(folder))
		}
	}
	require.NoError(s.t, s.Start())
}
