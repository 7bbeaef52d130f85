//go:build outside

package apps

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// startVarve runs three nodes that seal, upload, evict and compact within about a second.
func startVarve(t *testing.T) *harness.Cluster {
	return fixture.StartCluster(t, 3, harness.Options{Settings: harness.Settings{
		"log.segment.bytes": "65536", "varve.archive.lag.ms": "1000", "log.local.retention.ms": "1",
		"log.cleaner.backoff.ms": "500", "log.cleaner.max.compaction.lag.ms": "2000",
		"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
	}})
}

// site is a client's view of a cluster, of Varve or of Apache Kafka.
type site struct {
	ctx     context.Context
	brokers []string
	client  *kgo.Client
	admin   *kadm.Client
}

func connect(t *testing.T, brokers []string, options ...kgo.Opt) site {
	ctx, cancel := context.WithTimeout(t.Context(), 3*jvmPatience)
	t.Cleanup(cancel)
	s := site{ctx: ctx, brokers: brokers}
	s.client = s.newClient(t, options...)
	t.Cleanup(s.client.Close)
	s.admin = kadm.NewClient(s.client)
	return s
}

// newClient returns a client that reads only what is committed, and that the caller closes.
func (s site) newClient(t require.TestingT, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(s.brokers...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.AlwaysRetryEOF(),
		kgo.MetadataMinAge(100 * time.Millisecond), kgo.FetchMaxWait(250 * time.Millisecond),
	}, options...)...)
	require.NoError(t, err)
	return client
}

// createTopic returns once the topic's partitions have leaders.
func (s site) createTopic(t *testing.T, topic string, partitions int32, settings map[string]*string) {
	created, err := s.admin.CreateTopic(s.ctx, partitions, -1, settings, topic)
	require.NoError(t, err, created.ErrMessage)
	fixture.Eventually(t, func(t require.TestingT) { s.offsets(t, s.admin.ListEndOffsets, topic) })
}

func (s site) send(t require.TestingT, records ...*kgo.Record) {
	require.NoError(t, s.client.ProduceSync(s.ctx, records...).FirstErr())
}

// offsets lists one kind of offset for every partition of a topic.
func (s site) offsets(t require.TestingT, list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string) map[int32]int64 {
	listed, err := list(s.ctx, topic)
	require.NoError(t, err)
	require.NoError(t, listed.Error())
	offsets := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
	require.NotEmpty(t, offsets, topic)
	return offsets
}

// committed returns where a group stands in a topic.
func (s site) committed(t require.TestingT, group, topic string) map[int32]int64 {
	fetched, err := s.admin.FetchOffsets(s.ctx, group)
	require.NoError(t, err)
	require.NoError(t, fetched.Error())
	offsets := map[int32]int64{}
	for partition, o := range fetched[topic] {
		offsets[partition] = o.At
	}
	return offsets
}

// read returns the records of a topic, in order within each partition. It fails if a transaction is open there.
func (s site) read(t require.TestingT, topic string, options ...kgo.Opt) (records []*kgo.Record) {
	ends := s.offsets(t, s.admin.ListEndOffsets, topic)
	require.Equal(t, ends, s.offsets(t, s.admin.ListCommittedOffsets, topic), "the last stable offsets of %s", topic)
	consumer := s.newClient(t, append(options, kgo.ConsumeTopics(topic), kgo.KeepControlRecords())...)
	defer consumer.Close()
	next := map[int32]int64{}
	for partition, end := range ends {
		for next[partition] < end {
			fetches := consumer.PollFetches(s.ctx)
			require.NoError(t, fetches.Err(), "reading %s: at %v of %v", topic, next, ends)
			for record := range fetches.RecordsAll() {
				next[record.Partition] = record.Offset + 1
				if !record.Attrs.IsControl() && record.Offset < ends[record.Partition] {
					records = append(records, record)
				}
			}
		}
	}
	return records
}

func values(records []*kgo.Record) (texts []string) {
	for _, record := range records {
		texts = append(texts, string(record.Value))
	}
	return texts
}
