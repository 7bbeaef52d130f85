//go:build outside

package limits

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestKafkaConfigs(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	configs := func(args ...string) fixture.Outcome {
		common := []string{"org.apache.kafka.tools.ConfigCommand", "--bootstrap-server", node.Broker(), "--entity-type", "users", "--entity-name", "alice"}
		return fixture.Run(t, "", fixture.Java(t, append(common, args...)...)...)
	}
	require.Zero(t, quotaVerb(t, node, "set", "--for-user", "alice", "cold_read_byte_rate=7").Status)
	altered := configs("--alter", "--add-config", "producer_byte_rate=1024,request_percentage=50")
	require.Zero(t, altered.Status, altered.Stderr)
	described := configs("--describe").Stdout
	for _, quota := range []string{"producer_byte_rate=1024.0", "request_percentage=50.0", "cold_read_byte_rate=7.0"} {
		require.Contains(t, described, quota)
	}
	// The tool has its own list of keys.
	refused := configs("--alter", "--add-config", "cold_read_byte_rate=8")
	require.NotZero(t, refused.Status)
	require.Contains(t, refused.Stderr, "cold_read_byte_rate")
}
