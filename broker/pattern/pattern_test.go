package pattern

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPatternsThatCompileToTooMuchAreRefused(t *testing.T) {
	many := strings.Repeat("(?:.?){1000}", 100)
	for _, pattern := range []string{
		strings.Repeat("a", maxBytes+1), "(?:" + strings.Repeat("a", 3000) + "){1000}", many, "(?:" + many + "){0,}", "(?:" + many + ")*",
		strings.Repeat("(", 300) + "a?" + strings.Repeat(")", 300) + "{1000}",
	} {
		_, err := Compile(pattern)
		require.Error(t, err, "%.40s", pattern)
	}
	matches, err := Compile(`(orders|payments)-[a-z]{2,8}\.v\d+(-.*)?`)
	require.NoError(t, err)
	require.True(t, matches("orders-eu.v2-old"))
	require.False(t, matches("my-orders-eu.v2"))
}
