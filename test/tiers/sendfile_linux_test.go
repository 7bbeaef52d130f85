//go:build outside

package tiers

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestHotAndColdBytesLeaveBySendfile(t *testing.T) {
	const blocks = 10
	traces := t.TempDir()
	node := fixture.Start(t, harness.Options{Wrapper: []string{
		"strace", "--daemonize", "--follow-forks", "--output-separately", "--decode-fds=path,socket", "--trace=sendfile",
		"--output", filepath.Join(traces, "thread"),
	}})
	h := newHistory(t, node, "sendfile", nil)
	h.writeBlocks(t, blocks, 0)
	size := int64(blocks * len(h.batches[0]))

	h.requireContent(t)
	fixture.Eventually(t, func(t require.TestingT) {
		fromSegments, fromOthers := sentToClients(t, traces, node.Broker())
		require.GreaterOrEqual(t, fromSegments, size)
		require.Zero(t, fromOthers)
	})

	fixture.AlterTopic(t, node, h.Topic, fixture.Evicting())
	h.AwaitEviction(t)
	h.requireContent(t)
	fixture.Eventually(t, func(t require.TestingT) {
		_, fromOthers := sentToClients(t, traces, node.Broker())
		require.GreaterOrEqual(t, fromOthers, size)
	})
}

// sentToClients adds up what sendfile moved to the broker's Kafka connections, by the kind of file that it came from.
func sentToClients(t require.TestingT, traces, broker string) (fromSegments, fromOthers int64) {
	call := regexp.MustCompile(`(?m)^sendfile\(\d+<TCP:\[` + regexp.QuoteMeta(broker) + `->.*?\]>, \d+<(.*?)>.* = (\d+)$`)
	for file := range harness.Files(traces) {
		trace, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range call.FindAllStringSubmatch(string(trace), -1) {
			moved, err := strconv.ParseInt(match[2], 10, 64)
			require.NoError(t, err)
			if strings.HasSuffix(match[1], ".log") {
				fromSegments += moved
			} else {
				fromOthers += moved
			}
		}
	}
	return fromSegments, fromOthers
}
