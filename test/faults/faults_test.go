//go:build outside

package faults

import (
	"context"
	"flag"
	"log"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"varve/test/faults/history"
	"varve/test/faults/network"
	"varve/test/faults/workload"
)

var (
	length = flag.Duration("faults.for", 0, "keep injecting faults for this long, and not only until each kind has had its turn")
	seed   = flag.Uint64("faults.seed", 1, "decides the order, victims and lengths of the faults")
)

const (
	// patience bounds each wait for the cluster or its clients to recover, which takes seconds on an idle machine.
	patience = 2 * time.Minute
	// shownAnomalies is how many of each kind are printed. The rest are counted.
	shownAnomalies = 5
)

func TestMain(m *testing.M) {
	if err := network.Isolate(); err != nil {
		log.Fatalf("the fault suite needs root on Linux, and unshare: %v", err)
	}
	os.Exit(m.Run())
}

func TestWithoutFaults(t *testing.T) {
	observe(t, (*cluster).awaitReadsFromBucket)
}

func TestUnderFaults(t *testing.T) {
	observe(t, func(c *cluster) {
		n := newNemesis(c, *seed)
		defer n.report()
		n.run(*length)
	})
}

// observe runs the workload during disturb, which must leave no fault in force. The cluster must then recover unaided,
// move everything to the bucket and serve it from there. The history is checked even if it does not.
func observe(t *testing.T, disturb func(*cluster)) {
	c := startCluster(t)
	w := workload.Start(c.topics)
	readBack := false
	defer func() {
		assert.NoError(t, w.Close(), "clients met errors that no fault excuses")
		judge(t, w.Judge(), readBack)
	}()
	c.note("the clients start")
	disturb(c)
	c.awaitWhole()
	c.note("the cluster is whole")
	c.await("every kind of work to have happened", func() error { return w.Judge().Idle })
	c.note("every kind of work has happened")
	require.NoError(t, patiently(t, w.StopWriting))
	c.note("the clients have finished")
	c.awaitArchived()
	c.note("all is archived")
	require.NoError(t, patiently(t, w.ReadBack))
	c.note("all is read back")
	c.awaitWhole()
	readBack = true
	c.awaitCleanArchive()
}

func patiently(t *testing.T, do func(context.Context) error) error {
	// On a busy machine a longer run leaves the copiers further behind.
	ctx, cancel := context.WithTimeout(t.Context(), patience+*length/2)
	defer cancel()
	return do(ctx)
}

func judge(t *testing.T, verdict workload.Verdict, readBack bool) {
	anomalies := verdict.Anomalies
	if !readBack { // the test has failed already, and every record would be listed
		anomalies = slices.DeleteFunc(anomalies, func(a history.Anomaly) bool { return a.Kind == history.Unseen || a.Kind == history.WrongCopies })
	}
	counts := map[history.Kind]int{}
	for _, anomaly := range anomalies {
		if counts[anomaly.Kind]++; counts[anomaly.Kind] <= shownAnomalies {
			t.Error(anomaly)
		}
	}
	for _, line := range verdict.Counts {
		t.Log(line)
	}
	t.Logf("%8d anomalies", len(anomalies))
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%8d %s", counts[kind], kind)
	}
}
