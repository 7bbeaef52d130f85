package transactions

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

// The holder's logs are put back as they were before two aborts, as an unclean election would leave them.
func TestTransactionThatLostItsMarkerDoesNotShareTheNextOutcome(t *testing.T) {
	s := newSite(t, 1, nil)
	writer, joiner := s.producer("writes again", flow(true), longEnough), s.producer("only joins", flow(true), longEnough)
	holder := s.addBroker()
	s.place("t", harness.Settings{"remote.storage.enable": "false"}, holder.ID)
	writer.write("t", "aborted")
	joiner.write("t", "aborted too")

	logs, before := filepath.Join(holder.DataDir, "log"), filepath.Join(t.TempDir(), "log")
	holder.Kill()
	require.NoError(t, os.CopyFS(before, os.DirFS(logs)))
	require.NoError(t, holder.Start())
	for _, p := range []*producer{writer, joiner} {
		p.abort()
		p.awaitState("CompleteAbort")
	}
	holder.Kill()
	require.NoError(t, os.RemoveAll(logs))
	require.NoError(t, os.CopyFS(logs, os.DirFS(before)))
	require.NoError(t, holder.Start())
	fixture.Eventually(t, func(t require.TestingT) { require.Equal(t, [2]int64{0, 2}, s.edges(t, "t")) })

	writer.write("t", "committed")
	writer.commit()
	joiner.versions.addPartitions = 3
	require.NoError(t, joiner.add("t"))
	joiner.commit()
	require.Equal(t, []string{"committed"}, s.committed("t", 0))
}
