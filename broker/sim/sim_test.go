package sim

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSeedsKeepThePromisesAndReachEveryBranch(t *testing.T) {
	t.Parallel()
	const seeds = 300
	summary := Sweep(1, seeds, "", runtime.GOMAXPROCS(0), func(uint64, int) {})
	require.Empty(t, summary.Violations)
	require.EqualValues(t, seeds, summary.Runs)
	for name, runs := range summary.Reached.All() {
		require.Positive(t, runs, "no seed reached: %s", name)
	}
	require.Less(t, summary.Reached[permittedLoss], seeds/5, "too many runs may lose records for the checks to mean much")
}

// Every replica of a locally compacted topic loses power after a pass.
func TestTheHighWatermarkIsNotLeftBehindCompaction(t *testing.T) {
	t.Parallel()
	require.Nil(t, Run(Options{Seed: 1775}).Violation)
}

func TestOneSeedGivesOneTrace(t *testing.T) {
	t.Parallel()
	traces := map[string]bool{}
	for seed := range uint64(10) {
		var first, second bytes.Buffer
		result := Run(Options{Seed: seed, Timeline: &first})
		Run(Options{Seed: seed, Timeline: &second})
		require.Equal(t, first.String(), second.String())
		require.Equal(t, result, Run(Options{Seed: seed}), "the timeline changed the run")
		require.Contains(t, first.String(), "the cluster has converged")
		_, events, _ := bytes.Cut(first.Bytes(), []byte("\n"))
		traces[string(events)] = true
	}
	require.Len(t, traces, 10)
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	t.Parallel()
	for plant, want := range map[Plant]Check{
		NoMaximalISR: Lost, NoEpochTruncation: Forked, UnfencedUpload: Archive, StaleLocalCopy: Revived, UnreadMarkers: Archive,
	} {
		t.Run(string(plant), func(t *testing.T) {
			for seed := range uint64(300) {
				if v := Run(Options{Seed: seed, Plant: plant}).Violation; v != nil && v.Check == want {
					require.Nil(t, Run(Options{Seed: seed}).Violation, "the seed fails without the plant too")
					return
				}
			}
			t.Fatalf("no seed found anything %s", want)
		})
	}
}

func BenchmarkRun(b *testing.B) {
	for seed := uint64(0); b.Loop(); seed++ {
		Run(Options{Seed: seed})
	}
}
