package replay

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// site is a node that archives its records at once.
type site struct {
	t    *testing.T
	node *harness.Node
	// base is the time of the record numbered 0.
	base time.Time
}

func newSite(t *testing.T, store string, settings harness.Settings) *site {
	all := harness.Settings{"varve.archive.lag.ms": "100", "offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1"}
	maps.Copy(all, settings)
	return &site{t, fixture.Start(t, harness.Options{Store: store, Settings: all}), time.Now().Add(-time.Hour).Truncate(time.Second)}
}

// numbered returns the records [from, until) of a partition. Each has its number in its value, and as seconds in its time.
func (s *site) numbered(topic string, partition int32, from, until int) (records []*kgo.Record) {
	for n := from; n < until; n++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Append(nil, "v", n), Timestamp: s.timeOf(n)})
	}
	return records
}

func (s *site) timeOf(n int) time.Time { return s.base.Add(time.Duration(n) * time.Second) }

func numbers(from, until int) (values []string) {
	for n := from; n < until; n++ {
		values = append(values, fmt.Sprint("v", n))
	}
	return values
}

func valuesOf(records []*kgo.Record) (values []string) {
	for _, record := range records {
		values = append(values, string(record.Value))
	}
	return values
}

func (s *site) producer(options ...kgo.Opt) *kgo.Client {
	return fixture.Client(s.t, s.node, append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))...)
}

// archive writes records, and waits until the bucket has them.
func (s *site) archive(records ...*kgo.Record) {
	producer := s.producer()
	defer producer.Close()
	require.NoError(s.t, producer.ProduceSync(fixture.Context(s.t), records...).FirstErr())
	ends := map[int32]int64{}
	for _, record := range records {
		ends[record.Partition] = record.Offset + 1
	}
	for partition, end := range ends {
		s.awaitArchived(records[0].Topic, partition, end)
	}
}

// transactions writes one record in each of a committed, an aborted and a committed transaction, and waits until the
// bucket has them.
func (s *site) transactions(topic string) {
	producer, ctx := s.producer(kgo.TransactionalID(topic)), fixture.Context(s.t)
	var last *kgo.Record
	for _, value := range []string{"first", "aborted", "second"} {
		last = &kgo.Record{Topic: topic, Value: []byte(value)}
		require.NoError(s.t, producer.BeginTransaction())
		require.NoError(s.t, producer.ProduceSync(ctx, last).FirstErr())
		require.NoError(s.t, producer.EndTransaction(ctx, value != "aborted"))
	}
	s.awaitArchived(topic, 0, last.Offset+2)
}

// span is a line of varve archive ls.
type span struct {
	Partition  int32
	Start, End int64
	Object     string
}

func (s *site) awaitArchived(topic string, partition int32, end int64) {
	// The node's word comes a moment before the commit record, and spares all but a few runs of the verb.
	p := fixture.Open(s.t, s.node, topic, partition)
	fixture.Eventually(s.t, func(t require.TestingT) {
		require.Equal(t, end-1, p.Offset(t, fixture.LatestTiered))
		var spans []span
		require.NoError(t, json.Unmarshal([]byte(s.run("ls", topic, "--json", "-p", fmt.Sprint(partition)).Stdout), &spans))
		require.Equal(t, end, spans[0].End)
	})
}

// run runs a verb of varve archive on the site's bucket.
func (s *site) run(args ...string) fixture.Outcome {
	return fixture.Run(s.t, "", append([]string{fixture.Binary(s.t), "archive", "--store", s.node.Store}, args...)...)
}

func (s *site) output(args ...string) string {
	outcome := s.run(args...)
	require.Zero(s.t, outcome.Status, outcome.Stderr)
	return outcome.Stdout
}

func replayOptions(store string) harness.Options {
	return harness.Options{Verb: "replay", Store: store, Settings: harness.Settings{"varve.replay.poll.ms": "50", "offsets.topic.num.partitions": "1"}}
}

func (s *site) startReplay() *harness.Node { return fixture.Start(s.t, replayOptions(s.node.Store)) }

func consumer(t *testing.T, node *harness.Node, topic string, options ...kgo.Opt) *kgo.Client {
	return fixture.Client(t, node, append(options, kgo.ConsumeTopics(topic), kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond))...)
}
