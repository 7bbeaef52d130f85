package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
)

// Times and memory are left to the benchmark. With 390 and 3,906 objects both probes lie one page below the root.
func TestAHistoryTenTimesAsLongCostsNoMoreStateOrRequests(t *testing.T) {
	l := &lab{binary: fixture.Binary(t), dir: t.TempDir(), rounds: 1, load: newLoad(4 * mib)}
	defer l.clear()
	rows, err := measureHistory(t.Context(), l)
	require.NoError(t, err)
	judged := 0
	for _, r := range rows {
		if r.target.holds != nil && (r.unit == "requests" || strings.Contains(r.name, "raft state")) {
			require.True(t, r.target.holds(r.samples), "%s: %v", r.name, r.samples)
			judged++
		}
	}
	require.Equal(t, 3, judged)
}
