//go:build outside

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestEtcdctlFollowsAnElectionThroughTheView(t *testing.T) {
	s := newSite(t, 3, harness.Options{})
	s.create(nil)
	before := s.awaitISR(3)
	node := s.followers(before)[0]
	etcdctl := func(args ...string) []string {
		return append([]string{fixture.Tool(t, "etcd/bin/etcdctl"), "--endpoints", node.Address.At(node.Address.View)}, args...)
	}
	require.Contains(t, fixture.Output(t, "", etcdctl("get", partitionKey)...), fmt.Sprintf(`"leader":%d,`, before.Leader))
	require.Len(t, strings.Split(strings.TrimSpace(fixture.Output(t, "", etcdctl("member", "list")...)), "\n"), 3)
	for key := range strings.FieldsSeq(fixture.Output(t, "", etcdctl("get", "", "--prefix", "--keys-only")...)) {
		require.True(t, strings.HasPrefix(key, "/varve/"), "%s shows", key)
	}
	for _, write := range [][]string{{"put", partitionKey, "{}"}, {"del", partitionKey}, {"lease", "grant", "60"}, {"compaction", "2"}} {
		require.NotZero(t, fixture.Run(t, "", etcdctl(write...)...).Status, write)
	}

	seen, err := os.Create(filepath.Join(t.TempDir(), "watch"))
	require.NoError(t, err)
	defer seen.Close()
	argv := etcdctl("watch", partitionKey, "--rev", "1")
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout = harness.Environ(), seen
	watch, err := harness.Spawn(cmd)
	require.NoError(t, err)
	defer watch.Kill()
	awaitLeader := func(p partition) {
		fixture.Eventually(t, func(t require.TestingT) {
			text, err := os.ReadFile(seen.Name())
			require.NoError(t, err)
			require.Contains(t, string(text), fmt.Sprintf(`"leader":%d,"leader_epoch":%d,`, p.Leader, p.LeaderEpoch))
		})
	}
	awaitLeader(before)
	s.Node(before.Leader).Kill()
	awaitLeader(s.await(func(p partition) bool { return p.Leader >= 0 && p.Leader != before.Leader }))
}
