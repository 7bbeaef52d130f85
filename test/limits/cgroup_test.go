//go:build outside

package limits

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// memoryCap is a cgroup of the test's own, whose processes the kernel kills at a limit. Making one takes root.
type memoryCap struct{ dir string }

// newMemoryCap makes it below the test's own cgroup with version 1. Version 2 allows no limit below a cgroup that has
// processes, so there it is made beside it.
func newMemoryCap(t *testing.T, bytes int) memoryCap {
	own, err := os.ReadFile("/proc/self/cgroup")
	require.NoError(t, err)
	var parent, limit string
	if v1 := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindSubmatch(own); v1 != nil {
		parent, limit = "/sys/fs/cgroup/memory"+string(v1[1]), "memory.limit_in_bytes"
	} else {
		parent, limit = "/sys/fs/cgroup"+filepath.Dir(string(regexp.MustCompile(`(?m)^0::(.*)$`).FindSubmatch(own)[1])), "memory.max"
	}
	dir, err := os.MkdirTemp(parent, "varve-test-")
	require.NoError(t, err, "this test needs root and the cgroup memory controller")
	t.Cleanup(func() { require.NoError(t, os.Remove(dir)) })
	require.NoError(t, os.WriteFile(filepath.Join(dir, limit), []byte(strconv.Itoa(bytes)), 0))
	return memoryCap{dir}
}

// wrapper runs a command inside the cap.
func (m memoryCap) wrapper() []string {
	return []string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(m.dir, "cgroup.procs")}
}

// statusMiB reads a size, such as VmRSS or its peak VmHWM, of a process.
func statusMiB(t *testing.T, pid int, field string) int {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	require.NoError(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	return kib >> 10
}
