package api

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the table in docs/apis.md")

func TestManualListsWhatIsServed(t *testing.T) {
	const page, header = "../../docs/apis.md", "| key | request | versions | largest request |\n|---|---|---|---|\n"
	var rows strings.Builder
	for _, e := range indexByKey(table()) {
		if e == nil {
			continue
		}
		require.LessOrEqual(t, e.max, e.key.Request().MaxVersion(), e.key.Name())
		versions, limit := fmt.Sprintf("%d-%d", e.min, e.max), fmt.Sprintf("%d MiB", e.frameBytes>>20)
		if e.min == e.max {
			versions = fmt.Sprint(e.min)
		}
		if e.frameBytes == 0 {
			limit = "`socket.request.max.bytes`"
		}
		fmt.Fprintf(&rows, "| %d | %s | %s | %s |\n", e.key, strings.ReplaceAll(e.key.Name(), "ID", "Id"), versions, limit)
	}
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	before, rest, found := strings.Cut(string(text), header)
	require.True(t, found)
	listed, after, _ := strings.Cut(rest, "\n\n")
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(before+header+rows.String()+"\n"+after), 0o600))
		return
	}
	require.Equal(t, rows.String(), listed+"\n", "run go test ./broker/api -update")
}
