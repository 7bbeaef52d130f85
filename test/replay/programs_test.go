//go:build outside

package replay

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

// The restarts give the records leader epochs that the replay broker has never had itself, which Java's consumer
// compares with the broker's.
func TestKcatAndJavaReadResumeAndAreRefused(t *testing.T) {
	s := newSite(t, harness.FolderStore(t.TempDir()), nil)
	fixture.CreateTopic(t, s.node, "t", 1, nil)
	s.archive(s.numbered("t", 0, 0, 10)...)
	require.NoError(t, s.node.Restart())
	s.transactions("t")
	replay, want := s.startReplay(), append(numbers(0, 10), "first", "second")

	t.Run("kcat", func(t *testing.T) {
		t.Parallel()
		kcat := func(stdin, args string) fixture.Outcome {
			return fixture.Run(t, stdin, strings.Fields("kcat -b "+replay.Broker()+" "+args)...)
		}
		require.Equal(t, want, strings.Fields(kcat("", "-C -t t -e").Stdout))
		require.Equal(t, want, strings.Fields(kcat("", "-X auto.offset.reset=earliest -e -G g t").Stdout))
		require.Empty(t, kcat("", "-X auto.offset.reset=earliest -e -G g t").Stdout)
		for args, complaint := range map[string]string{
			"": "Policy violation", "-X enable.idempotence=true": "Policy violation", "-X transactional.id=x": "Transactional Id authorization failed",
		} {
			outcome := kcat("line\n", "-P -t t "+args)
			require.NotZero(t, outcome.Status, args)
			require.Contains(t, outcome.Stderr, complaint)
		}
	})

	t.Run("java", func(t *testing.T) {
		t.Parallel()
		lines := strings.Split(strings.TrimSpace(fixture.Output(t, "", fixture.Java(t, "testdata/Replay.java", replay.Broker(), "t")...)), "\n")
		require.Len(t, lines, 4)
		require.Equal(t, want, strings.Fields(lines[0]+" "+lines[1]))
		require.Contains(t, lines[2], "PolicyViolationException: this is a replay broker")
		require.Contains(t, lines[3], "TransactionalIdAuthorizationException")
	})
}
