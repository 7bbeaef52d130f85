package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func simulate(args ...string) (string, error) {
	var out bytes.Buffer
	root := rootCommand()
	root.SetOut(&out)
	root.SetArgs(append([]string{"sim"}, args...))
	err := root.Execute()
	return out.String(), err
}

func TestSimPrintsATimelineOrASummary(t *testing.T) {
	out, err := simulate("--seed", "7")
	require.NoError(t, err)
	require.Contains(t, out, "seed 7: a cluster of")
	require.Contains(t, out, "the cluster has converged")

	byRange, err := simulate("--seeds", "7-9")
	require.NoError(t, err)
	require.Contains(t, byRange, "seeds 7 to 9: 0 violations")
	byCount, err := simulate("--seed", "7", "--runs", "3")
	require.NoError(t, err)
	require.Equal(t, byRange, byCount)
}

func TestSimFailsWithTheSeedAndTheCause(t *testing.T) {
	_, err := simulate("--runs", "30", "--plant", "unfenced-upload")
	require.Error(t, err)
	require.Regexp(t, `^seed \d+ at [\d.]+ s: archive: .* after it was deposed`, err.Error())
}

func TestSimNamesBadFlags(t *testing.T) {
	for want, args := range map[string][]string{
		`--seeds is "9-7"`:     {"--seeds", "9-7"},
		`--seeds is "9"`:       {"--seeds", "9"},
		"--runs is 0":          {"--runs", "0"},
		"--runs is 2":          {"--runs", "2", "--seed", "18446744073709551615"},
		`--plant is "nothing"`: {"--plant", "nothing"},
	} {
		_, err := simulate(args...)
		require.ErrorContains(t, err, want)
	}
}
