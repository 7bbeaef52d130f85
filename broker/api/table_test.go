package api

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the table in docs/apis.md")

func TestManualListsWhatIsServed(t *testing.T) {
	const page, header = "../../docs/apis.md", "| key | request | versions | largest request | needs | audited |\n|---|---|---|---|---|---|\n"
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
		fmt.Fprintf(&rows, "| %d | %s | %s | %s | %s | %s |\n", e.key, strings.ReplaceAll(e.key.Name(), "ID", "Id"), versions, limit,
			e.access.spell(), map[bool]string{true: "yes"}[e.access.change])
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

func (n need) spell() string {
	var words []string
	for _, name := range []fmt.Stringer{n.operation(), n.resourceType()} {
		var word strings.Builder
		for part := range strings.SplitSeq(name.String(), "_") {
			word.WriteString(part[:1] + strings.ToLower(part[1:]))
		}
		words = append(words, word.String())
	}
	return strings.Join(words, " on ")
}

func (a access) spell() string {
	var needs []string
	for _, n := range slices.Concat(a.gates, a.entries) {
		needs = append(needs, n.spell())
	}
	if a.instead != 0 {
		return strings.Join(needs, ", ") + "; or " + a.instead.spell()
	}
	return cmp.Or(strings.Join(needs, ", "), "no ACL")
}

func TestARowWithoutARuleStopsTheServer(t *testing.T) {
	require.PanicsWithValue(t, "Heartbeat has no rule of access", func() {
		indexByKey([]endpoint{row(0, 4, controlFrameBytes, (*Server).heartbeat, access{}.audited())})
	})
}
