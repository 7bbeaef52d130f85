package settings

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

const (
	variablePrefix = "VARVE_"
	// clientVariables are for the client verbs, which often run where a node does.
	clientVariables = "BROKERS TLS TLS_CA TLS_CERT TLS_KEY USER PASSWORD PASSWORD_FILE MECHANISM TOKEN_FILE"
)

// Sources are where a node's settings come from, in rising order of precedence.
type Sources struct {
	// File is the path of a .properties file. If empty, VARVE_CONFIG may name one.
	File string
	// Environ is as os.Environ returns it.
	Environ []string
	// Flags are KEY=VALUE. Of two with the same key the later counts.
	Flags []string
	// Replay says that the settings are for [Broker.ForReplay], which opens no peer port to other machines.
	Replay bool
}

// assignment is one value given to one name.
type assignment struct {
	name, text string
	where      string // for messages
	// variable is set for one from the environment, where other software puts names too.
	variable bool
}

func normalName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// layers returns the assignments of each source, lowest precedence first.
func (s Sources) layers(known func(name string) bool) ([][]assignment, error) {
	var variables, flags, file []assignment
	path := s.File
	for _, entry := range slices.Sorted(slices.Values(s.Environ)) {
		variable, text, _ := strings.Cut(entry, "=")
		rest, ours := strings.CutPrefix(variable, variablePrefix)
		switch {
		case !ours, slices.Contains(strings.Fields(clientVariables), rest):
		case variable == AdminPasswordVariable:
		case rest == "CONFIG":
			if path == "" {
				path = text
			}
		default:
			name := normalName(strings.ReplaceAll(rest, "_", "."))
			if known("varve." + name) {
				name = "varve." + name
			}
			variables = append(variables, assignment{name, text, variable, true})
		}
	}
	for _, entry := range s.Flags {
		key, text, found := strings.Cut(entry, "=")
		if !found {
			return nil, fmt.Errorf("--set takes KEY=VALUE, not %.80q", entry)
		}
		name := normalName(key)
		flags = slices.DeleteFunc(flags, func(earlier assignment) bool { return earlier.name == name })
		flags = append(flags, assignment{name: name, text: text, where: "command line"})
	}
	var err error
	if path != "" {
		file, err = readFile(path)
	}
	return [][]assignment{file, variables, flags}, err
}

// readFile hands the parser one entry at a time, because it reports neither line numbers nor repeated keys.
func readFile(path string) ([]assignment, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading settings: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading settings: %w", err)
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d bytes, so it is no settings file", path, maxFileBytes)
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(content)), "\n")
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	var all []assignment
	for i := 0; i < len(lines); i++ {
		where, entry := fmt.Sprintf("%s line %d", path, i+1), strings.TrimSpace(lines[i])
		if entry == "" || entry[0] == '#' || entry[0] == '!' {
			continue
		}
		for continues(entry) && i+1 < len(lines) {
			i++
			entry = entry[:len(entry)-1] + strings.TrimSpace(lines[i])
		}
		if !utf8.ValidString(entry) || strings.ContainsRune(entry, 0) {
			return nil, fmt.Errorf("%s is not UTF-8 text; save the file as UTF-8", where)
		}
		parsed, err := loader.LoadBytes([]byte(entry))
		if err != nil {
			return nil, fmt.Errorf("%s is not KEY=VALUE, or has a single backslash that should be two", where)
		}
		for key, text := range parsed.Map() {
			if strings.Contains(text, " #") || strings.Contains(text, "\t#") {
				return nil, fmt.Errorf("%s: a comment would be part of the value; give it a line of its own", where)
			}
			all = append(all, assignment{name: normalName(key), text: text, where: where})
		}
	}
	return all, nil
}

// continues reports whether line ends in a backslash that is not itself escaped.
func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }
