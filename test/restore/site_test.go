package restore

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// bucket is a folder store, which a test can look into.
type bucket string

func newBucket(t *testing.T) bucket { return bucket(t.TempDir()) }

// options starts nodes on the bucket, with more settings given as NAME=VALUE.
func (b bucket) options(more ...string) harness.Options {
	settings := harness.Settings{"varve.catalog.interval.ms": "100", "offsets.topic.num.partitions": "2", "transaction.state.log.num.partitions": "2"}
	for _, setting := range more {
		name, value, _ := strings.Cut(setting, "=")
		settings[name] = value
	}
	return harness.Options{Store: harness.FolderStore(string(b)), Settings: settings}
}

// names lists the objects under a prefix, in order.
func (b bucket) names(prefix string) (names []string) {
	for _, path := range slices.Sorted(maps.Keys(harness.Files(filepath.Join(string(b), prefix)))) {
		if name := strings.TrimPrefix(path, string(b)+"/"); !strings.HasPrefix(name, ".") && !strings.Contains(name, "/.") {
			names = append(names, name)
		}
	}
	return names
}

// awaitCatalog waits until the newest object under a prefix of the catalog holds a text.
func (b bucket) awaitCatalog(t *testing.T, prefix, text string) {
	t.Helper()
	fixture.Eventually(t, func(t require.TestingT) {
		newest := map[string]string{}
		for _, name := range b.names("catalog/" + prefix) {
			newest[filepath.Dir(name)] = name
		}
		var all []byte
		for _, name := range newest {
			data, err := os.ReadFile(filepath.Join(string(b), name))
			require.NoError(t, err)
			all = append(all, data...)
		}
		require.Contains(t, string(all), text)
	})
}

func numbered(prefix string, count int) (values []string) {
	for n := range count {
		values = append(values, fmt.Sprint(prefix, n))
	}
	return values
}

func producer(t *testing.T, node *harness.Node, options ...kgo.Opt) *kgo.Client {
	return fixture.Client(t, node, append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
}

func send(t *testing.T, client *kgo.Client, topic string, partition int32, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	require.NoError(t, client.ProduceSync(fixture.Context(t), records...).FirstErr())
}

// archive writes to the first partition of a single node's topic, and waits until only the bucket has the records.
func archive(t *testing.T, node *harness.Node, topic string, values ...string) {
	t.Helper()
	send(t, producer(t, node), topic, 0, values...)
	fixture.Open(t, node, topic, 0).AwaitEviction(t)
}

// readCommitted returns a partition's committed records. It writes one more to know the end by, so it also shows that
// the partition takes writes and that its last stable offset moves.
func readCommitted(t *testing.T, node *harness.Node, topic string, partition int32) (records []*kgo.Record) {
	t.Helper()
	const prefix = "end "
	last := prefix + rand.Text()
	send(t, producer(t, node), topic, partition, last)
	consumer := fixture.Client(t, node, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().AtStart()}}))
	defer consumer.Close()
	for ctx := fixture.Context(t); ; {
		fetches := consumer.PollFetches(ctx)
		require.NoError(t, fetches.Err(), "after %d records of %s/%d", len(records), topic, partition)
		for record := range fetches.RecordsAll() {
			if string(record.Value) == last {
				return records
			}
			if !strings.HasPrefix(string(record.Value), prefix) {
				records = append(records, record)
			}
		}
	}
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, record := range records {
		values = append(values, string(record.Value))
	}
	return values
}

func read(t *testing.T, node *harness.Node, topic string) []string {
	t.Helper()
	return valuesOf(readCommitted(t, node, topic, 0))
}

func commit(t *testing.T, node *harness.Node, group, topic string, at int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: at, LeaderEpoch: -1, Metadata: "of " + group})
	require.NoError(t, fixture.Admin(t, node).CommitAllOffsets(fixture.Context(t), group, offsets))
}

// committed returns a group's offset in the first partition of a topic.
func committed(t *testing.T, node *harness.Node, group, topic string) (offset kadm.Offset) {
	t.Helper()
	admin, ctx := fixture.Admin(t, node), fixture.Context(t)
	fixture.Eventually(t, func(t require.TestingT) {
		offsets, err := admin.FetchOffsets(ctx, group)
		require.NoError(t, err)
		require.NoError(t, offsets.Error())
		offset = offsets[topic][0].Offset
	})
	return offset
}

func topicNames(t *testing.T, node *harness.Node) []string {
	t.Helper()
	topics, err := fixture.Admin(t, node).ListTopics(fixture.Context(t))
	require.NoError(t, err)
	return topics.Names()
}

func deleteTopic(t *testing.T, node *harness.Node, topic string) {
	t.Helper()
	_, err := fixture.Admin(t, node).DeleteTopic(fixture.Context(t), topic)
	require.NoError(t, err)
}

func resumeRetention(t *testing.T, node *harness.Node, flags ...string) fixture.Outcome {
	return fixture.Run(t, "", append([]string{fixture.Binary(t), "cluster", "resume-retention", "--brokers", node.Broker()}, flags...)...)
}

// destroy ends a node and takes its disk away.
func destroy(t *testing.T, node *harness.Node) {
	node.Kill()
	require.NoError(t, os.RemoveAll(node.DataDir))
}

func restoreOne(t *testing.T, generation int, options harness.Options) *harness.Node {
	t.Helper()
	return fixture.Start(t, fixture.Restoring(options, generation))
}
