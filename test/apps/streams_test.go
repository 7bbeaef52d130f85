//go:build outside

package apps

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the Streams application's input")
	rounds = flag.Int("rounds", 1, "how often each broker and the Streams application are killed")
)

const (
	ordersChangelog   = "shop-sales-this-join-store-changelog"
	paymentsChangelog = "shop-sales-other-join-store-changelog"
	countsChangelog   = "shop-counts-changelog"
	totalsChangelog   = "shop-totals-changelog"

	// backlog is the most sales that may be on their way, so that a shop that is down is not buried.
	backlog = 1000
)

func changelogs() []string {
	return []string{ordersChangelog, paymentsChangelog, countsChangelog, totalsChangelog}
}

func TestStreamsIsExactThroughKills(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.trade("the first sales are counted")
	for range *rounds {
		for _, node := range s.cluster.Nodes {
			s.freezeInTransaction()
			node.Kill()
			require.NoError(t, s.app.Thaw())
			s.trade(fmt.Sprintf("sales are counted without node %d", node.ID))
			require.NoError(t, node.Start())
			s.awaitReplicas()
		}
		s.freezeInTransaction()
		s.app.await("the transaction times out", func(t require.TestingT) { require.False(t, s.isCounting(t)) })
		require.NoError(t, s.app.Thaw())
		s.trade("sales are counted after a long pause")

		s.freezeInTransaction()
		s.app.Kill()
		s.app.start() // with the transactional ids that it had, which fences the open transaction
		s.trade("sales are counted after a restart")
	}

	s.freezeInTransaction()
	s.app.Kill()
	require.DirExists(t, filepath.Join(s.stateDir, "shop"))
	require.NoError(t, os.RemoveAll(s.stateDir))
	s.awaitOldChangelogs()
	updates, downloads := s.counted.Load(), fixture.Total(t, s.cluster, "varve_cache_misses_total")
	s.app.start() // with new transactional ids, so that the open transaction has to time out
	s.trade("sales are counted after the loss of all state")
	restored := s.restored()
	t.Logf("records restored after %d sales: %v", updates, restored)
	for _, changelog := range changelogs() {
		require.Positive(t, restored[changelog], changelog)
	}
	require.Less(t, restored[totalsChangelog], updates, "compaction left fewer records than there were updates")
	require.Greater(t, fixture.Total(t, s.cluster, "varve_cache_misses_total"), downloads, "reads from the bucket")

	s.send(t, s.ledger.settle()...)
	s.app.await("all sales are counted", func(t require.TestingT) { require.GreaterOrEqual(t, s.counted.Load(), int64(s.ledger.sold)) })
	s.requireExactResults()
}

// shop is the application of testdata/shop, its cluster and its input.
type shop struct {
	site
	t        *testing.T
	cluster  *harness.Cluster
	app      *program
	stateDir string
	ledger   *ledger
	counted  atomic.Int64 // committed records of the topic counts, of which each sale makes one
}

func openShop(t *testing.T) *shop {
	s := &shop{t: t, cluster: startVarve(t), stateDir: filepath.Join(t.TempDir(), "state"), ledger: newLedger(*seed)}
	s.site = connect(t, s.cluster.Brokers())
	for _, topic := range []string{"orders", "payments", "sales", "counts", "totals"} {
		s.createTopic(t, topic, 3, nil)
	}
	watcher := connect(t, s.brokers, kgo.ConsumeTopics("counts"))
	go func() {
		for watcher.ctx.Err() == nil {
			s.counted.Add(int64(watcher.client.PollFetches(watcher.ctx).NumRecords()))
		}
	}()

	classes := t.TempDir()
	classPath := classes + ":" + fixture.Tool(t, "kafka/lib") + "/*"
	fixture.Output(t, "", "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classPath, "-d", classes,
		"-sourcepath", "testdata/shop", "testdata/shop/Main.java")
	const text = "org.apache.kafka.common.serialization.Serdes$StringSerde"
	s.app = startProgram(t, "Main", properties(harness.Settings{
		"application.id": "shop", "bootstrap.servers": strings.Join(s.brokers, ","), "state.dir": s.stateDir,
		"default.key.serde": text, "default.value.serde": text,
		"processing.guarantee": "exactly_once_v2", "num.stream.threads": "2",
		"statestore.cache.max.bytes": "0",     // every update is sent on, so a repeated one shows
		"commit.interval.ms":         "500",   // long enough to be caught inside a transaction
		"session.timeout.ms":         "10000", // a killed run is given up sooner
	}), "-cp", classPath)
	return s
}

func (s *shop) feed(t require.TestingT) {
	if int64(s.ledger.sold)-s.counted.Load() < backlog {
		s.send(t, s.ledger.trade(30)...)
	}
}

// trade feeds the shop until it has counted more sales than there were before.
func (s *shop) trade(what string) {
	goal := int64(s.ledger.sold + 200)
	s.app.await(what, func(t require.TestingT) {
		s.feed(t)
		require.GreaterOrEqual(t, s.counted.Load(), goal)
	})
}

// freezeInTransaction suspends the application at a moment when it has written counts and not committed them.
func (s *shop) freezeInTransaction() {
	s.app.await("a transaction is open", func(t require.TestingT) {
		require.NoError(t, s.app.Thaw())
		s.feed(t)
		require.True(t, s.isCounting(t))
		require.NoError(t, s.app.Freeze())
		require.True(t, s.isCounting(t))
	})
}

func (s *shop) isCounting(t require.TestingT) bool {
	described, err := s.admin.DescribeTransactions(s.ctx)
	require.NoError(t, err)
	return slices.ContainsFunc(described.Sorted(), func(d kadm.DescribedTransaction) bool {
		return d.State == "Ongoing" && len(d.Topics["counts"]) > 0
	})
}

func (s *shop) awaitReplicas() {
	s.app.await("all replicas are in sync", func(t require.TestingT) {
		s.feed(t)
		described, err := s.admin.Metadata(s.ctx)
		require.NoError(t, err)
		described.Topics.EachPartition(func(p kadm.PartitionDetail) { require.Len(t, p.ISR, 3, "%s/%d", p.Topic, p.Partition) })
	})
}

// awaitOldChangelogs waits until the start of every changelog has left local disk, and the two compacted ones have
// lost records in the bucket.
func (s *shop) awaitOldChangelogs() {
	fixture.Eventually(s.t, func(t require.TestingT) {
		for _, changelog := range changelogs() {
			for partition, offset := range s.offsets(t, s.admin.ListLocalLogStartOffsets, changelog) {
				require.Positive(t, offset, "the first local offset of %s/%d", changelog, partition)
			}
		}
		for _, changelog := range []string{countsChangelog, totalsChangelog} {
			consumer := s.newClient(t, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{changelog: {0: kgo.NewOffset().AtStart()}}))
			fetches := consumer.PollRecords(s.ctx, 1)
			consumer.Close()
			require.NoError(t, fetches.Err())
			require.Positive(t, fetches.Records()[0].Offset, "the first record of %s", changelog)
		}
	})
}

// restored is how many records the latest run has read back from each changelog.
func (s *shop) restored() map[string]int64 {
	counts := map[string]int64{}
	for line := range strings.Lines(s.app.log()) {
		var changelog string
		var count int64
		if _, err := fmt.Sscanf(line, "restored %s %d", &changelog, &count); err == nil {
			counts[changelog] += count
		}
	}
	return counts
}

func (s *shop) requireExactResults() {
	output := map[string][]*kgo.Record{}
	var written int
	s.app.await("the results are read", func(t require.TestingT) {
		for _, topic := range []string{"sales", "counts", "totals"} {
			output[topic] = s.read(t, topic)
		}
		written = len(s.read(t, "counts", kgo.FetchIsolationLevel(kgo.ReadUncommitted())))
	})
	sales, counts, totals := map[string]int{}, map[string][]string{}, map[string]total{}
	for _, r := range output["sales"] {
		sales[fmt.Sprintf("%s %s", r.Key, r.Value)]++
	}
	for _, r := range output["counts"] {
		counts[string(r.Key)] = append(counts[string(r.Key)], string(r.Value))
	}
	for _, r := range output["totals"] {
		cents, err := strconv.Atoi(string(r.Value))
		require.NoError(s.t, err)
		totals[string(r.Key)] = total{totals[string(r.Key)].updates + 1, cents}
	}
	require.Equal(s.t, s.ledger.totals, totals)
	require.Equal(s.t, s.ledger.counts, counts)
	require.Equal(s.t, s.ledger.sales, sales)
	require.EqualValues(s.t, s.ledger.sold, s.counted.Load(), "what a consumer got that was reading all along")
	require.Greater(s.t, written, s.ledger.sold, "the kills left aborted counts in the log")
	s.t.Logf("%d orders gave %d sales in %d windows; %d counts were aborted", s.ledger.orders, s.ledger.sold, len(counts), written-s.ledger.sold)
}
