package consumer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestPatternsThatCompileToTooMuchAreRefused(t *testing.T) {
	many := strings.Repeat("(?:.?){1000}", 100)
	for _, pattern := range []string{
		strings.Repeat("a", maxPatternBytes+1), many, "(?:" + many + "){0,}", "(?:" + many + ")*",
		strings.Repeat("(", 300) + "a?" + strings.Repeat(")", 300) + "{1000}",
	} {
		_, err := compilePattern(pattern)
		require.ErrorIs(t, err, kerr.InvalidRegularExpression, "%.40s", pattern)
	}
	_, err := compilePattern(`(orders|payments)-[a-z]{2,8}\.v\d+(-.*)?`)
	require.NoError(t, err)
}
