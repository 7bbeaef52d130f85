//go:build outside

package apps

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

const eventPartitions = 3

func TestMigrationAsTheManualDescribesIt(t *testing.T) {
	t.Parallel()
	m := prepareMigration(t)
	m.write(m.kafka, 300)
	m.abort(50)
	m.write(m.kafka, 300)
	m.commit("billing", "audit")
	mirror := startProgram(t, "org.apache.kafka.connect.mirror.MirrorMaker", m.documentedSettings(), "-cp", fixture.Tool(t, "connectors/lib")+"/*")
	mirror.await("the history and its groups are copied", func(t require.TestingT) {
		m.requireCopied(t)
		m.requireAtEnd(t, "billing", "audit")
	})
	auditedEarly := len(m.events)

	m.write(m.kafka, 600)
	mirror.Kill()
	m.write(m.kafka, 300)
	m.commit("audit")
	audited := len(m.events)
	m.write(m.kafka, 300)
	m.commit("billing")
	altered, err := m.kafka.admin.AlterTopicConfigs(m.kafka.ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, "events")
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
	mirror.start()
	mirror.await("everything is copied", func(t require.TestingT) {
		m.requireCopied(t)
		m.requireAtEnd(t, "billing")
		require.Equal(t, harness.Settings{"retention.ms": "-1", "max.message.bytes": "500000"}, m.varve.ownSettings(t, "events"))
	})
	mirror.Kill()

	prices := m.kafka.ownSettings(t, "prices")
	for _, left := range []string{
		"min.insync.replicas", "unclean.leader.election.enable", "message.timestamp.type",
		"leader.replication.throttled.replicas", "follower.replication.throttled.replicas",
	} {
		delete(prices, left)
	}
	require.Equal(t, prices, m.varve.ownSettings(t, "prices"))
	topics, err := m.kafka.admin.ListTopics(m.kafka.ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"events", "prices"}, topics.Names(), "MirrorMaker made no topic on Kafka")
	require.NotEqual(t, m.kafka.committed(t, "billing", "events"), m.varve.committed(t, "billing", "events"), "offsets needed translating")

	billed := len(m.events)
	m.write(m.varve, 30)
	require.ElementsMatch(t, m.events[billed:], m.resume("billing"))
	reread := m.resume("audit")
	require.Subset(t, reread, m.events[audited:], "a group that was behind skips nothing")
	require.Subset(t, m.events[auditedEarly:], reread, "and does not start again")
	t.Logf("%d events and %d settings were copied; the group that was behind got %d events again",
		billed, len(prices), len(reread)-len(m.events[audited:]))
}

// migration is a topic of events and a compacted one of prices on their way from Kafka to Varve.
type migration struct {
	t            *testing.T
	kafka, varve site
	events       []string // the values that were committed, in order
}

func prepareMigration(t *testing.T) *migration {
	kafka := fixture.StartKafka(t, 1, harness.KafkaOptions{Settings: harness.Settings{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
		"log.retention.bytes": "1000000000", // the manual warns that a broker's defaults are not copied
	}})
	manual := kgo.RecordPartitioner(kgo.ManualPartitioner())
	m := &migration{t: t, kafka: connect(t, kafka.Brokers(), manual), varve: connect(t, startVarve(t).Brokers(), manual)}
	m.kafka.createTopic(t, "events", eventPartitions, map[string]*string{"retention.ms": new("2592000000"), "max.message.bytes": new("500000")})

	// Prices gives a value to every setting that Kafka has, because one that Varve refused would stop the copy.
	every := map[string]*string{}
	for _, setting := range m.kafka.settings(t, "events") {
		every[setting.Key] = setting.Value
	}
	every["cleanup.policy"] = new("compact")
	m.kafka.createTopic(t, "prices", 1, every)
	m.kafka.send(t,
		&kgo.Record{Topic: "prices", Key: []byte("tea"), Value: []byte("3")},
		&kgo.Record{Topic: "prices", Key: []byte("air"), Value: []byte{}},
		&kgo.Record{Topic: "prices", Key: []byte("withdrawn")})
	return m
}

// documentedSettings is the file that the manual gives, with the addresses of the two clusters.
func (m *migration) documentedSettings() string {
	page, err := os.ReadFile("../../docs/migration.md")
	require.NoError(m.t, err)
	_, settings, _ := strings.Cut(string(page), "```properties\n")
	settings, _, _ = strings.Cut(settings, "```")
	for example, cluster := range map[string]site{"kafka-1:9092": m.kafka, "varve-1:9092": m.varve} {
		require.Contains(m.t, settings, example)
		settings = strings.ReplaceAll(settings, example, strings.Join(cluster.brokers, ","))
	}
	return settings
}

func event(number int, value string) *kgo.Record {
	return &kgo.Record{
		Topic: "events", Partition: int32(number % eventPartitions), Key: fmt.Append(nil, number), Value: []byte(value),
		Headers: []kgo.RecordHeader{{Key: "trace", Value: fmt.Appendf(nil, "%x", number)}}, Timestamp: time.Now().Add(-24 * time.Hour),
	}
}

func (m *migration) write(to site, count int) {
	var records []*kgo.Record
	for range count {
		value := fmt.Sprint("event-", len(m.events))
		records, m.events = append(records, event(len(m.events), value)), append(m.events, value)
	}
	to.send(m.t, records...)
}

// abort takes up offsets on Kafka with records that must not reach Varve.
func (m *migration) abort(count int) {
	producer := connect(m.t, m.kafka.brokers, kgo.TransactionalID("undecided"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(m.t, producer.client.BeginTransaction())
	var records []*kgo.Record
	for i := range count {
		records = append(records, event(i, "aborted"))
	}
	producer.send(m.t, records...)
	require.NoError(m.t, producer.client.EndTransaction(producer.ctx, kgo.TryAbort))
	fixture.Eventually(m.t, func(t require.TestingT) { m.kafka.read(t, "events") }) // until the markers are written
}

// commit puts groups at the end of the events on Kafka.
func (m *migration) commit(groups ...string) {
	ends, err := m.kafka.admin.ListEndOffsets(m.kafka.ctx, "events")
	require.NoError(m.t, err)
	require.NoError(m.t, ends.Error())
	for _, group := range groups {
		require.NoError(m.t, m.kafka.admin.CommitAllOffsets(m.kafka.ctx, group, ends.Offsets()))
	}
}

func (m *migration) requireCopied(t require.TestingT) {
	require.Len(t, m.varve.read(t, "events"), len(m.events))
	for _, topic := range []string{"events", "prices"} {
		require.Equal(t, contents(m.kafka.read(t, topic)), contents(m.varve.read(t, topic)), topic)
	}
}

// contents is all that a copy must keep of records, by partition.
func contents(records []*kgo.Record) map[int32][]string {
	kept := map[int32][]string{}
	for _, r := range records {
		kept[r.Partition] = append(kept[r.Partition], fmt.Sprintf("%q %q null=%t %q %d", r.Key, r.Value, r.Value == nil, r.Headers, r.Timestamp.UnixMilli()))
	}
	return kept
}

// requireAtEnd holds when groups stand right after the last events on Varve.
func (m *migration) requireAtEnd(t require.TestingT, groups ...string) {
	ends := map[int32]int64{}
	for _, record := range m.varve.read(t, "events") {
		ends[record.Partition] = record.Offset + 1
	}
	for _, group := range groups {
		require.Equal(t, ends, m.varve.committed(t, group, "events"), group)
	}
}

// resume joins a group on Varve, and returns what it gets up to the last event of each partition.
func (m *migration) resume(group string) (got []string) {
	consumer := m.varve.newClient(m.t, kgo.ConsumerGroup(group), kgo.ConsumeTopics("events"))
	defer consumer.Close()
	for _, last := range m.events[len(m.events)-eventPartitions:] {
		for !slices.Contains(got, last) {
			got = append(got, values(fixture.Poll(m.t, consumer, 1))...)
		}
	}
	return got
}

func (s site) settings(t require.TestingT, topic string) []kadm.Config {
	described, err := s.admin.DescribeTopicConfigs(s.ctx, topic)
	require.NoError(t, err)
	require.NoError(t, described[0].Err)
	return described[0].Configs
}

// ownSettings are those that a topic does not inherit.
func (s site) ownSettings(t require.TestingT, topic string) harness.Settings {
	own := harness.Settings{}
	for _, setting := range s.settings(t, topic) {
		if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own[setting.Key] = setting.MaybeValue()
		}
	}
	return own
}
