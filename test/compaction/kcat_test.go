//go:build outside

package compaction

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
)

func TestKcatReadsCompactedLogsToTheirEnd(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, eagerCleaner())
	for tb, rows := range compactedInEveryCodec(t, node) {
		var want strings.Builder
		for _, r := range rows {
			if r.Tombstone {
				r.Value = "NULL"
			}
			fmt.Fprintf(&want, "%d %d %s %s n=%s\n", r.Offset, r.Time, r.Key, r.Value, r.Header)
		}
		got := fixture.Output(t, "", "kcat", "-b", node.Broker(), "-X", "check.crcs=true", "-X", "fetch.message.max.bytes=100",
			"-X", "fetch.wait.max.ms=10", "-C", "-t", tb.topic, "-e", "-q", "-Z", "-f", `%o %T %k %s %h\n`)
		require.Equal(t, want.String(), got, tb.topic)
	}
}
