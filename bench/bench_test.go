package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/wire/batch"
)

// TestMain lets the test binary be the floor, as the real one can.
func TestMain(m *testing.M) {
	if os.Getenv(floorVariable) != "" {
		main()
	}
	m.Run()
}

func TestVerdictsFollowTheMedianOrTheWorst(t *testing.T) {
	var out strings.Builder
	require.NoError(t, printRows(&out, []row{
		{"a", "x", samples{9, 1.5, 1}, atMost(1.5)},
		{"b", "x", samples{5, 6.5}, atLeast(6)},
		{"c", "MiB", samples{96}, under(96)},
		{name: "d", unit: "s", samples: samples{1234.5, 0.0123, 120}},
		{name: "e"},
		{"f", "s", samples{1, 1, 2.5}, neverOver(2)},
		{"g", "s", samples{1, 2}, neverOver(2)},
	}))
	var lines []string
	for line := range strings.Lines(out.String()) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	require.Equal(t, []string{
		"a 1.50 x 1.00 to 9.00 3 at most 1.5 met",
		"b 5.75 x 5.00 to 6.50 2 at least 6 MISSED",
		"c 96.0 MiB 96.0 to 96.0 1 under 96 MISSED",
		"d 120 s 0.012 to 1234 3",
		"e 0 not measured",
		"f 1.00 s 1.00 to 2.50 3 never over 2 MISSED",
		"g 1.50 s 1.00 to 2.00 2 never over 2 met",
	}, lines[1:])
}

func TestAnyOtherBatchIsNoticed(t *testing.T) {
	load := newLoad(2 * mib)
	got := batch.Batch(bytes.Clone(load.batches[1]))
	require.Error(t, load.checkBatch(0, 1, got), "wrong offset")
	got.Place(batchRecords, 7)
	require.NoError(t, load.checkBatch(0, 1, got))
	got[len(got)/2] ^= 1
	require.Error(t, load.checkBatch(0, 1, got), "flipped bit")
}

func TestALogMustBeWhatWasAcknowledged(t *testing.T) {
	acknowledged := ledger{0, unacknowledged, 1, 2}
	require.NoError(t, acknowledged.check([]int{0, 2, 3}))
	require.NoError(t, ledger{0, unacknowledged, 2}.check([]int{0, 1, 2}), "a failed write may be in the log")
	for fault, log := range map[string][]int{
		"lost": {0, 3}, "lost at the end": {0, 2}, "repeated": {0, 2, 3, 3}, "reordered": {0, 3, 2},
		"moved": {0, 1, 2, 3}, "never written": {0, 2, 3, 4}, "failed and late": {0, 2, 3, 1},
	} {
		require.Error(t, acknowledged.check(log), fault)
	}
}

func TestTheFloorIsMeasured(t *testing.T) {
	l := &lab{dir: t.TempDir(), load: newLoad(20 * mib)}
	defer l.clear()
	floor, err := l.startFloor()
	require.NoError(t, err)
	passes, err := alternate(t.Context(), 1, 2, floor.playing(l.load))
	require.NoError(t, err)
	require.Len(t, passes[0], 2)
	require.Positive(t, each(passes[0], pass.cpu).median())
}

func TestTracesAreSummed(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "trace")
	require.NoError(t, os.WriteFile(trace, []byte(`7 sendfile(9, 8, [0] => [100], 100) = 100
7 sendfile(9, 8, [100], 500) = -1 EAGAIN (Resource temporarily unavailable)
7 sendfile(9, 8, [100] <unfinished ...>
7 <... sendfile resumed> => [120], 500) = 20
`), 0o600))
	total, err := sentBySendfile(trace)
	require.NoError(t, err)
	require.EqualValues(t, 120, total)
}

func TestAnUnknownWorkloadIsRefused(t *testing.T) {
	_, err := choose("CPU, repaly", &pair{})
	require.ErrorContains(t, err, `no workload " repaly": choose from start, cpu,`)
}

func TestPlayersTakeTurnsAndWarmUpsAreDropped(t *testing.T) {
	var order []string
	player := func(name string) func(context.Context) (int, error) {
		return func(context.Context) (int, error) {
			order = append(order, name)
			return len(order), nil
		}
	}
	results, err := alternate(t.Context(), 1, 2, player("a"), player("b"))
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b", "b", "a", "a", "b"}, order)
	require.Equal(t, [][]int{{4, 5}, {3, 6}}, results)
}

func TestAStalledBrokerIsChargedForEveryRequestThatWasDue(t *testing.T) {
	s := schedule{first: time.Now().Add(-time.Minute), interval: time.Second, phase: []time.Duration{0}}
	waits := newHistogram()
	for i := range 30 {
		require.NoError(t, waits.recordSince(s.due(0, i)))
	}
	require.GreaterOrEqual(t, waits.at(50), 44_000.0)
}

func TestResultsAreWrittenAndDrawn(t *testing.T) {
	dir, waits := t.TempDir(), newHistogram()
	require.NoError(t, waits.recordSince(time.Now().Add(-time.Second)))
	rows := versus("bulk", mibPerSecond, [][]float64{{300, 330}, {100, 220}}, func(rate float64) float64 { return rate }, atLeast(2.5))
	require.NoError(t, writeResults(dir, machine{}, rows, []latency{{"waiting", varveName, []*histogram{waits}}}))
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(text)
	}
	var written struct{ Results []json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(read("results.json")), &written))
	require.JSONEq(t, `{"name": "bulk, Varve over Kafka", "unit": "x", "median": 2.25, "min": 1.5, "max": 3, "rounds": [3, 1.5],
		"target": "at least 2.5", "verdict": "MISSED"}`, string(written.Results[2]))
	require.Contains(t, read("throughput.svg"), ">315<")
	require.Contains(t, read("latency.svg"), ">waiting<")
	require.Regexp(t, `<text x="1?\d\d"[^>]*>p50<`, read("latency.svg"), "the first percentile stands under the first point")
}
