package groups

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// The fleet's group and topic have one name.
const (
	fleetName       = "fleet"
	fleetPartitions = 6
)

// fleet is consumers of one kind of client. They report to a [tally], and commit each record before they do.
type fleet interface {
	start(name, protocol string)
	stop(name string)
}

// tally is what consumers say that they own and have read.
type tally struct {
	mu     sync.Mutex
	owners map[int32]string
	next   map[int32]int64
	faults []string
}

func (t *tally) note(event, name string, partition int32, offset int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch owner := t.owners[partition]; {
	case event == "assigned" && (owner == "" || owner == name):
		t.owners[partition] = name
	case event == "revoked" && owner == name:
		delete(t.owners, partition)
	case event == "read" && owner == name && offset == t.next[partition]:
		t.next[partition]++
	default:
		t.faults = append(t.faults, fmt.Sprintf("%s %s partition %d at %d, which %q has at %d", name, event, partition, offset, owner, t.next[partition]))
	}
}

func (t *tally) look() (shares map[string]int, next []int64, faults []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	shares = map[string]int{}
	for _, name := range t.owners {
		shares[name]++
	}
	return shares, slices.Collect(maps.Values(t.next)), slices.Clone(t.faults)
}

// voyage is a cluster, a fleet and how many records each partition has.
type voyage struct {
	t       *testing.T
	client  *kgo.Client
	tally   *tally
	written int64
}

// settle waits until the named consumers share the topic in a stable group of the type, and have read one more
// record from each partition.
func (v *voyage) settle(groupType string, names ...string) {
	v.t.Helper()
	want := map[string]int{}
	for _, name := range names {
		want[name] = fleetPartitions / len(names)
	}
	fixture.Eventually(v.t, func(t require.TestingT) {
		listed, _ := kadm.NewClient(v.client).ListGroups(fixture.Context(v.t)) // a killed node gives an error
		shares, _, _ := v.tally.look()
		require.Equal(t, []any{groupType, "Stable", want}, []any{listed[fleetName].GroupType, listed[fleetName].State, shares})
	})
	var records []*kgo.Record
	for partition := range int32(fleetPartitions) {
		records = append(records, &kgo.Record{Topic: fleetName, Partition: partition})
	}
	require.NoError(v.t, v.client.ProduceSync(fixture.Context(v.t), records...).FirstErr())
	v.written++
	fixture.Eventually(v.t, func(t require.TestingT) {
		_, next, faults := v.tally.look()
		require.Empty(t, faults)
		require.Equal(t, slices.Repeat([]int64{v.written}, fleetPartitions), next)
	})
}

func (v *voyage) epoch() int32 {
	described, err := kadm.NewClient(v.client).DescribeConsumerGroups(fixture.Context(v.t), fleetName)
	require.NoError(v.t, err)
	require.NoError(v.t, described[fleetName].Err)
	return described[fleetName].Epoch
}

// requireMigration takes a live group to the consumer protocol, through the death of its coordinator, and back.
// No partition may have two owners, and each record must be read once.
func requireMigration(t *testing.T, launch func(brokers []string, tally *tally) fleet) {
	cluster := fixture.StartCluster(t, 3, harness.Options{Settings: quickGroups(1)})
	coordinator, others := coordinatorAmong(t, cluster.Nodes, fleetName)
	fixture.CreateTopic(t, coordinator, fleetName, fleetPartitions, nil)
	v := &voyage{
		t: t, tally: &tally{owners: map[int32]string{}, next: map[int32]int64{}},
		client: fixture.Client(t, others[0], kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(quick)),
	}
	consumers := launch(cluster.Brokers(), v.tally)
	consumers.start("old1", "classic")
	consumers.start("old2", "classic")
	v.settle("classic", "old1", "old2")
	consumers.start("new1", "consumer")
	v.settle("consumer", "old1", "old2", "new1")
	consumers.stop("old1")
	consumers.start("new2", "consumer")
	v.settle("consumer", "old2", "new1", "new2")

	before := v.epoch()
	coordinator.Kill()
	v.settle("consumer", "old2", "new1", "new2")
	require.Equal(t, before, v.epoch(), "the failover cost a rebalance")

	consumers.stop("old2")
	v.settle("consumer", "new1", "new2")
	consumers.start("old3", "classic")
	v.settle("consumer", "new1", "new2", "old3")
	consumers.stop("new1")
	consumers.stop("new2")
	v.settle("classic", "old3")
	consumers.stop("old3")
}

type franzFleet struct {
	t       *testing.T
	brokers []string
	tally   *tally
	stops   map[string]func()
}

func (f *franzFleet) start(name, protocol string) {
	report := func(event string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) {
			for _, partition := range moved[fleetName] {
				f.tally.note(event, name, partition, 0)
			}
		}
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(f.brokers...), kgo.ConsumerGroup(fleetName), kgo.ConsumeTopics(fleetName), kgo.DisableAutoCommit(),
		kgo.HeartbeatInterval(quick), kgo.FetchMaxWait(quick), kgo.MetadataMinAge(quick),
		kgo.OnPartitionsAssigned(report("assigned")), kgo.OnPartitionsRevoked(report("revoked")), kgo.OnPartitionsLost(report("revoked")),
	}
	if protocol == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	client, err := kgo.NewClient(options...)
	require.NoError(f.t, err)
	ctx, cancel := context.WithCancel(f.t.Context())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ctx.Err() == nil {
			for _, record := range client.PollFetches(ctx).Records() {
				event := "read"
				if err := client.CommitRecords(ctx, record); err != nil {
					event = "could not commit (" + err.Error() + ")"
				}
				f.tally.note(event, name, record.Partition, record.Offset)
			}
		}
	})
	f.stops[name] = sync.OnceFunc(func() {
		cancel()
		polling.Wait()
		client.Close()
	})
	f.t.Cleanup(f.stops[name])
}

func (f *franzFleet) stop(name string) { f.stops[name]() }

func TestFranzMigratesBothWaysAndOutlivesItsCoordinator(t *testing.T) {
	t.Parallel()
	requireMigration(t, func(brokers []string, tally *tally) fleet { return &franzFleet{t, brokers, tally, map[string]func(){}} })
}
