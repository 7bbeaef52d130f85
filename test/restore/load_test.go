package restore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

const partitions = 2

// load is clients that run until the test stops them, whatever befalls their cluster.
type load struct {
	t       *testing.T
	node    *harness.Node
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// transactions counts those that have ended.
	transactions atomic.Int64

	mu sync.Mutex
	// written holds, by topic and partition, the values that a producer was told are committed at each offset.
	written map[string]map[int32]map[int64]string
	orders  int
}

func startLoad(t *testing.T, node *harness.Node) *load {
	l := &load{t: t, node: node, written: map[string]map[int32]map[int64]string{"orders": {0: {}, 1: {}}, "ledger": {0: {}, 1: {}}}}
	l.ctx, l.stop = context.WithCancel(t.Context())
	t.Cleanup(l.finish)
	// This producer takes any sign of lost batches for a failure, as librdkafka does.
	orders := producer(t, node, kgo.StopProducerOnDataLossDetected(), kgo.UnknownTopicRetries(-1))
	l.running.Go(func() { l.order(orders) })
	for _, id := range []string{"first", "second"} {
		l.running.Go(func() { l.transact(id) })
	}
	return l
}

func (l *load) finish() {
	l.stop()
	l.running.Wait()
}

func (l *load) note(records ...*kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range records {
		if l.written[r.Topic][r.Partition][r.Offset] = string(r.Value); r.Topic == "orders" {
			l.orders++
		}
	}
}

func (l *load) order(client *kgo.Client) {
	pace := time.Tick(5 * time.Millisecond)
	for n := 0; l.ctx.Err() == nil; n++ {
		record := &kgo.Record{Topic: "orders", Partition: int32(n % partitions), Value: []byte(strconv.Itoa(n))}
		if err := client.ProduceSync(l.ctx, record).FirstErr(); err != nil {
			assert.Error(l.t, l.ctx.Err(), "the producer failed: %v", err)
			return
		}
		l.note(record)
		<-pace
	}
}

// transact starts a new producer after any failure, as an application does when it is restarted. It stops only
// between two transactions.
func (l *load) transact(id string) {
	for n := 0; l.t.Context().Err() == nil; {
		client := producer(l.t, l.node, kgo.TransactionalID(id))
		context.AfterFunc(l.t.Context(), client.Close)
		for err := error(nil); err == nil; n++ {
			if err = l.transaction(client, fmt.Sprint(id, n), n%2 == 0); err == nil && l.ctx.Err() != nil {
				return
			}
		}
	}
}

func (l *load) transaction(client *kgo.Client, name string, commit bool) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if !commit {
		name = "aborted " + name
	}
	var records []*kgo.Record
	for i := range int32(2 * partitions) {
		records = append(records, &kgo.Record{Topic: "ledger", Partition: i % partitions, Value: fmt.Appendf(nil, "%s.%d", name, i)})
		if err := client.ProduceSync(l.t.Context(), records[i]).FirstErr(); err != nil {
			return err
		}
	}
	if err := client.EndTransaction(l.t.Context(), kgo.TransactionEndTry(commit)); err != nil {
		return err
	}
	if l.transactions.Add(1); commit {
		l.note(records...)
	}
	return nil
}

// awaitProgress waits until every kind of client has done more.
func (l *load) awaitProgress() {
	counts := func() (int, int64) {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.orders, l.transactions.Load()
	}
	orders, transactions := counts()
	fixture.Eventually(l.t, func(t require.TestingT) {
		ordersNow, transactionsNow := counts()
		require.Greater(t, ordersNow, orders+40)
		require.Greater(t, transactionsNow, transactions+8)
	})
}

// awaitArchive waits until all that has been acknowledged so far has left the disks for the bucket, and returns it.
func (l *load) awaitArchive() (safe map[string]map[int32]map[int64]string) {
	l.mu.Lock()
	safe = map[string]map[int32]map[int64]string{}
	for topic, written := range l.written {
		safe[topic] = map[int32]map[int64]string{0: maps.Clone(written[0]), 1: maps.Clone(written[1])}
	}
	l.mu.Unlock()
	admin := fixture.Admin(l.t, l.node)
	fixture.Eventually(l.t, func(t require.TestingT) {
		local, err := admin.ListLocalLogStartOffsets(l.ctx, "orders", "ledger")
		require.NoError(t, err)
		for topic, written := range safe {
			for index, values := range written {
				require.Greater(t, local[topic][index].Offset, slices.Max(slices.Collect(maps.Keys(values))))
			}
		}
	})
	return safe
}

func member(t *testing.T, node *harness.Node) *kgo.Client {
	return fixture.Client(t, node, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
}

func TestThreeNodesAreDestroyedUnderLoadAndRestoredAsFour(t *testing.T) {
	t.Parallel()
	b := newBucket(t)
	cluster := fixture.StartCluster(t, 3, b.options())
	node := cluster.Nodes[0]
	settings := harness.Settings{"varve.archive.lag.ms": "700", "local.retention.ms": "1", "retention.ms": "-1"}
	id := fixture.CreateTopic(t, node, "orders", partitions, settings)
	fixture.CreateTopic(t, node, "ledger", partitions, settings)
	l := startLoad(t, node)
	l.awaitProgress()

	consumer, resumeAt := member(t, node), map[int32]int64{}
	for len(resumeAt) < partitions {
		record := fixture.Poll(t, consumer, 1)[0]
		resumeAt[record.Partition] = record.Offset + 1
	}
	require.NoError(t, consumer.CommitUncommittedOffsets(fixture.Context(t)))
	consumer.Close()
	b.awaitCatalog(t, "offsets", `"billing"`)
	l.awaitProgress()
	safe := l.awaitArchive()
	l.awaitProgress()

	for _, n := range cluster.Nodes {
		require.NoError(t, n.Freeze())
	}
	for _, n := range cluster.Nodes {
		destroy(t, n)
	}
	_, err := cluster.Add()
	require.NoError(t, err)
	for _, n := range cluster.Nodes {
		n.Options = fixture.Restoring(n.Options, 1)
		n.Settings["varve.restore.brokers"] = "4"
	}
	require.NoError(t, cluster.Start())
	l.awaitProgress()
	l.finish()

	for topic, written := range safe {
		for index, want := range written {
			got, last := map[int64]string{}, -1
			for _, record := range readCommitted(t, node, topic, index) {
				got[record.Offset] = string(record.Value)
				require.NotContains(t, string(record.Value), "aborted", "%s/%d at %d", topic, index, record.Offset)
				if n, err := strconv.Atoi(string(record.Value)); err == nil {
					require.Greater(t, n, last, "orders must stand once and in order")
					last = n
				}
			}
			require.Subset(t, got, want, "%s/%d", topic, index)
			require.Greater(t, len(got), len(want))
		}
	}

	consumer = member(t, node)
	for seen := map[int32]bool{}; len(seen) < partitions; {
		if record := fixture.Poll(t, consumer, 1)[0]; !seen[record.Partition] {
			require.Equal(t, resumeAt[record.Partition], record.Offset)
			seen[record.Partition] = true
		}
	}
	topics, err := fixture.Admin(t, node).ListTopics(fixture.Context(t))
	require.NoError(t, err)
	require.Equal(t, id, topics["orders"].ID)
	holders := map[int32]bool{}
	topics.EachPartition(func(p kadm.PartitionDetail) {
		require.Len(t, p.Replicas, 3)
		for _, replica := range p.Replicas {
			holders[replica] = true
		}
	})
	require.Len(t, holders, 4)

	// The flag stays in the template of a node that is replaced.
	destroy(t, node)
	require.NoError(t, node.Start())
	require.Contains(t, node.Log(), "--restore has no effect")
	require.Len(t, b.names("owners"), 2)
}
