package admin

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestSelfTestNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	bucket := fixture.Bucket(t)
	node := fixture.Start(t, harness.Options{Store: bucket.URL()})
	// problems runs the test on the node and from outside it, and returns what failed, by check.
	problems := func() map[string]string {
		var both [2]map[string]string
		for i, where := range [][]string{{"--brokers", node.Broker()}, {"--store", bucket.URL(), "--data-dir", t.TempDir()}} {
			outcome := fixture.Run(t, "", append([]string{fixture.Binary(t), "cluster", "self-test", "--json"}, where...)...)
			var result struct {
				Passed bool
				Nodes  []struct {
					Checks []struct{ Name, Problem string }
				}
			}
			require.NoError(t, json.Unmarshal([]byte(outcome.Stdout), &result), outcome.Stderr)
			require.Len(t, result.Nodes, 1)
			both[i] = map[string]string{}
			for _, check := range result.Nodes[0].Checks {
				if check.Problem != "" {
					both[i][check.Name] = check.Problem
				}
			}
			require.Equal(t, len(both[i]) == 0, result.Passed)
			require.Equal(t, result.Passed, outcome.Status == 0)
		}
		require.Len(t, both[1], len(both[0]))
		return both[0]
	}

	require.Empty(t, problems())
	objects, err := bucket.Objects()
	require.NoError(t, err)
	for _, object := range objects {
		require.False(t, strings.HasPrefix(object.Name, "selftest/"), "%s was left behind", object.Name)
	}

	for _, c := range []struct {
		check, permission string
		denied            func(*http.Request) bool
	}{
		{"bucket: write", "s3:PutObject", func(r *http.Request) bool { return r.Method == http.MethodPut }},
		{"bucket: read a range", "s3:GetObject", func(r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, "/object") && r.Method == http.MethodGet
		}},
		{"bucket: list", "s3:ListBucket", func(r *http.Request) bool { return r.URL.Query().Has("list-type") }},
		{"bucket: delete", "s3:DeleteObject", func(r *http.Request) bool { return r.URL.Query().Has("delete") }},
	} {
		bucket.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
			if !c.denied(r) {
				return false
			}
			_, _ = io.Copy(io.Discard, r.Body)
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return true
		})
		failed := problems()
		require.Len(t, failed, 1)
		require.Contains(t, failed[c.check], "grant "+c.permission)
	}

	bucket.SetInterceptor(func(_ http.ResponseWriter, r *http.Request) bool {
		r.Header.Del("If-None-Match")
		return false
	})
	require.Contains(t, problems()["bucket: write only if absent"], "ignores conditions")

	noDisk := fixture.Run(t, "", fixture.Binary(t), "cluster", "self-test", "--store", "file://"+t.TempDir(), "--data-dir", node.DataDir+"/absent")
	require.NotZero(t, noDisk.Status)
	require.Regexp(t, `here +disk: .*FAILED: .*no such file`, noDisk.Stdout)
}
