//go:build outside

package differential

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// difference is one field in which two replies differ.
type difference struct {
	request, when, path string
	kafka, varve        string
}

func (d difference) String() string {
	return fmt.Sprintf("%s when %s: %s is %.200s in Kafka and %.200s in Varve", d.request, d.when, d.path, d.kafka, d.varve)
}

func differences(kafka, varve step) (found []difference) {
	var compare func(path string, k, v *field)
	compare = func(path string, k, v *field) {
		if k.spelt() != v.spelt() {
			found = append(found, difference{requestName(kafka.key), kafka.when, path, k.spelt(), v.spelt()})
			return
		}
		names := slices.Concat(slices.Collect(maps.Keys(k.children)), slices.Collect(maps.Keys(v.children)))
		if k.children["ErrorCode"].spelt() != v.children["ErrorCode"].spelt() {
			names = []string{"ErrorCode"} // the rest follows from it
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			explainsMore := name == "ErrorMessage" && k.children[name] == nil
			entriesDiffer := k.hasEntries(name) != v.hasEntries(name) // each entry is reported, so the list need not be
			if !explainsMore && !entriesDiffer {
				compare(path+"."+name, k.children[name], v.children[name])
			}
		}
	}
	compare("reply", kafka.reply, varve.reply)
	return found
}

func (f *field) spelt() string {
	if f == nil {
		return absent
	}
	return f.value
}

func (f *field) hasEntries(list string) bool {
	if f.children[list] != nil {
		return false
	}
	for name := range f.children {
		if strings.HasPrefix(name, list+"[") {
			return true
		}
	}
	return false
}

// listing is the differences that the manual lists.
type listing struct {
	rows []*row
	mu   sync.Mutex
}

type row struct {
	requests     []string
	when         string
	fields       map[string]*regexp.Regexp
	kafka, varve *regexp.Regexp
	// unmet holds the requests and fields of the row that no difference has matched.
	unmet map[string]bool
}

const listingHeader = "| request | when | field | Kafka | Varve | reason |"

// parseListing reads the rows of every table that has the [listingHeader].
func parseListing(page string) (*listing, error) {
	l := &listing{}
	for _, table := range strings.Split(page, listingHeader+"\n")[1:] {
		table, _, _ = strings.Cut(table, "\n\n")
		for _, line := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
			cells := strings.Split(strings.Trim(line, "| "), " | ")
			if len(cells) != strings.Count(listingHeader, "|")-1 {
				return nil, fmt.Errorf("the row %q does not have the columns %s", line, listingHeader)
			}
			r := &row{requests: strings.Split(cells[0], ", "), when: cells[1], fields: fieldPatterns(cells[2]),
				kafka: valuePattern(cells[3]), varve: valuePattern(cells[4]), unmet: map[string]bool{}}
			for _, part := range slices.AppendSeq(slices.Clone(r.requests), maps.Keys(r.fields)) {
				r.unmet[part] = true
			}
			l.rows = append(l.rows, r)
		}
	}
	return l, nil
}

func wildcards(text string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, `[^\[\]]*`)
}

func valuePattern(cell string) *regexp.Regexp {
	return regexp.MustCompile("^" + wildcards(strings.Trim(cell, "`")) + "$")
}

// fieldPatterns reads "`A[x, y].B`, `C[*]`" as patterns for the paths that end in A[x].B, A[y].B or any entry of C.
func fieldPatterns(cell string) map[string]*regexp.Regexp {
	patterns := map[string]*regexp.Regexp{}
	for quoted := range strings.SplitSeq(strings.Trim(cell, "`"), "`, `") {
		paths := []string{quoted}
		if parts := regexp.MustCompile(`^(.*\[)([^\]]*, [^\]]*)(\].*)$`).FindStringSubmatch(quoted); parts != nil {
			paths = nil
			for entry := range strings.SplitSeq(parts[2], ", ") {
				paths = append(paths, parts[1]+entry+parts[3])
			}
		}
		for _, path := range paths {
			patterns[path] = regexp.MustCompile(wildcards("."+path) + "$")
		}
	}
	return patterns
}

// excuses reports whether a row lists the difference.
func (l *listing) excuses(d difference) bool {
	when, _, _ := strings.Cut(d.when, ":")
	for _, r := range l.rows {
		if !slices.Contains(r.requests, d.request) || r.when != "always" && r.when != when || !r.kafka.MatchString(d.kafka) || !r.varve.MatchString(d.varve) {
			continue
		}
		for path, pattern := range r.fields {
			if pattern.MatchString(d.path) {
				l.mu.Lock()
				delete(r.unmet, d.request)
				delete(r.unmet, path)
				l.mu.Unlock()
				return true
			}
		}
	}
	return false
}

// stale names what is listed and has not occurred.
func (l *listing) stale() (parts []string) {
	for _, r := range l.rows {
		for _, part := range slices.Sorted(maps.Keys(r.unmet)) {
			parts = append(parts, fmt.Sprintf("%s in the row of %s when %s", part, r.requests[0], r.when))
		}
	}
	return parts
}
