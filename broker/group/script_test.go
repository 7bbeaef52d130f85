package group

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

const indent = "    "

// Each script is its own transcript: the indented lines are what the command above them gave rise to.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			w := newWorld(t)
			var got strings.Builder
			for line := range strings.Lines(string(want)) {
				if strings.HasPrefix(line, indent) {
					continue
				}
				got.WriteString(line)
				if strings.TrimSpace(line) == "" || line[0] == '#' {
					continue
				}
				for _, said := range w.run(line) {
					got.WriteString(indent + said + "\n")
				}
				w.checkStructure()
			}
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got.String()), 0o644))
				return
			}
			require.Equal(t, string(want), got.String())
		})
	}
}
