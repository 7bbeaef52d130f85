//go:build outside

package kgo

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
)

// result is how a test or subtest ended, and what it printed.
type result struct {
	verdict string // pass, fail or skip; empty if it never ended
	output  string
}

// parse reads the output of a test binary.
func parse(t *testing.T, output string) map[string]result {
	results := map[string]result{}
	for line := range strings.Lines(fixture.Output(t, output, "go", "tool", "test2json")) {
		var event struct{ Action, Test, Output string }
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		if event.Test == "" {
			continue
		}
		r := results[event.Test]
		r.output += event.Output
		if slices.Contains([]string{"pass", "fail", "skip"}, event.Action) {
			r.verdict = event.Action
		}
		results[event.Test] = r
	}
	return results
}

// tally counts tests and their subtests alike.
type tally struct{ passed, share, oldProduce int }

func (c tally) String() string {
	return fmt.Sprintf("%d tests and subtests passed; skipped: %d for share groups, %d for Produce v2",
		c.passed, c.share, c.oldProduce)
}

// judge complains of every test that neither passed in full nor skipped for an accepted reason.
func judge(results map[string]result) (counts tally, complaints []string) {
	for _, name := range slices.Sorted(maps.Keys(results)) {
		r := results[name]
		says := func(text string) bool { return strings.Contains(r.output, text) }
		switch skipped := r.verdict == "skip"; {
		// The long tests pass without checking their records if the broker refused a commit that KIP-1251 allows.
		case r.verdict == "pass" && !says("skipping validation"):
			counts.passed++
		case skipped && says("does not support share groups"):
			counts.share++
		// This one wants a broker that does not list Produce v2. Varve lists it and refuses it, as Apache Kafka does.
		case skipped && name == "TestIssueProduceBrokerTooOldFailsRecords":
			counts.oldProduce++
		default:
			complaints = append(complaints, fmt.Sprintf("%s did not pass in full:\n%.4000s", name, r.output))
		}
	}
	if counts.passed == 0 {
		complaints = append(complaints, "no test passed")
	}
	return counts, complaints
}

func TestOnlyAcceptedSkipsGoUnremarked(t *testing.T) {
	var output strings.Builder
	for _, test := range [][3]string{
		{"TestFine", "PASS", "all is well"},
		{"TestShare", "SKIP", "broker does not support share groups"},
		{"TestSASL", "SKIP", "skipping SCRAM test"},
		{"TestBroken", "FAIL", "broker does not support share groups"},
		{"TestNewGroups", "SKIP", "broker does not support KIP-848"},
		{"TestUnchecked", "PASS", "stale commit encountered, skipping validation"},
	} {
		fmt.Fprintf(&output, "=== RUN   %[1]s\n    a_test.go:1: %[3]s\n--- %[2]s: %[1]s (0.00s)\n", test[0], test[1], test[2])
	}
	counts, complaints := judge(parse(t, output.String()+"=== RUN   TestHung\n"))
	require.Equal(t, tally{passed: 1, share: 1}, counts)
	for i, complaint := range complaints {
		complaints[i] = strings.Fields(complaint)[0]
	}
	require.Equal(t, []string{"TestBroken", "TestHung", "TestNewGroups", "TestSASL", "TestUnchecked"}, complaints)
}
