package settings

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md from the tables")

func TestDocsMatchTheTables(t *testing.T) {
	const path = "../../docs/settings.md"
	intro, err := os.ReadFile("testdata/settings_intro.md")
	require.NoError(t, err)
	want := string(intro) + renderTables()
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, string(got), "run: go test ./metadata/settings -update")
}

func renderTables() string {
	var out strings.Builder
	out.WriteString("\n## Broker settings\n")
	for _, part := range new(Broker).sections() {
		fmt.Fprintf(&out, "\n### %s\n\n| setting | default | values | meaning |\n|---|---|---|---|\n", part.title)
		for _, row := range part.rows {
			doc := row.doc
			if row.idle {
				doc = "**No effect yet.** " + doc
			}
			if row.runtime {
				doc += " Can be changed at run time."
			}
			fmt.Fprintf(&out, "| %s | %s | %s | %s |\n", renderNames(row.name, row.synonyms), renderDefault(row), renderValid(row), doc)
		}
	}
	for _, idle := range []bool{false, true} {
		if idle {
			out.WriteString("\n### Accepted, but with no effect yet\n\nThese are checked, stored and described back, so that applications which set them run unchanged.\n")
		} else {
			out.WriteString("\n## Topic settings\n\nA topic's own value beats the broker setting beside it, which beats the default. Each of those broker settings can be\nchanged at run time, under the first of its names.\n")
		}
		out.WriteString("\n| setting | on a broker | default | values | meaning |\n|---|---|---|---|---|\n")
		for _, row := range new(Topic).table() {
			if row.idle == idle {
				fmt.Fprintf(&out, "| `%s` | %s | %s | %s | %s |\n", row.name, renderNames(row.broker, row.synonyms), renderDefault(row), renderValid(row), row.doc)
			}
		}
	}
	return out.String()
}

func renderNames(name string, synonyms []synonym) string {
	if name == "" {
		return ""
	}
	names := []string{name}
	for _, s := range synonyms {
		names = append(names, s.name)
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

func renderDefault(row setting) string {
	switch row.fallback {
	case "":
		return ""
	case forever:
		return "no limit"
	}
	return "`" + row.fallback + "`"
}

func renderValid(row setting) string {
	if row.value.kind == kmsg.ConfigTypeBoolean {
		return "true, false"
	}
	return row.value.valid
}

func TestEveryNameHasOneMeaning(t *testing.T) {
	seen := map[string]bool{}
	for name := range strings.FieldsSeq(kafkaOnlyNames) {
		seen[name] = true
	}
	for _, row := range new(Broker).table() {
		require.NotEmpty(t, row.doc, row.name)
		for _, spelling := range row.spellings() {
			require.False(t, seen[spelling.name], "%s is in two rows, or also in kafka_only.txt", spelling.name)
			seen[spelling.name] = true
		}
	}
}
