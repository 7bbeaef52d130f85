package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxInt  = math.MaxInt32
	maxLong = math.MaxInt64
	forever = "9223372036854775807"
)

// setting is a row of a table.
type setting struct {
	name     string
	fallback string // the default; if empty, the value is unset or derived from others
	value    value
	doc      string
	// synonyms are other names in a broker's configuration, in falling order of precedence.
	synonyms []synonym
	// broker names the broker setting that gives a topic setting its default.
	broker string
	// idle marks a setting that is checked, stored and described, but that nothing acts on.
	idle bool
	// runtime marks a broker setting that can be changed through the Kafka API.
	runtime bool
	// clusterWide marks one that is changed only for all brokers together, because replicas or controllers must agree on it.
	clusterWide bool
}

// synonym is another name for a setting. If unit is not zero, it counts in that unit instead of in milliseconds.
type synonym struct {
	name string
	unit time.Duration
}

// value parses one kind of text into the field that it is bound to.
type value struct {
	kind    kmsg.ConfigType
	valid   string   // what it accepts, for the docs
	choices []string // the words that it accepts, if it is an enumeration
	secret  bool     // a value that is refused may hold a secret, and is not repeated
	// set takes trimmed text and returns its canonical spelling.
	set func(text string) (string, error)
}

// parse checks text, stores it in the bound field and returns its canonical spelling.
func (v value) parse(text string) (string, error) {
	if len(text) > MaxValueBytes {
		return "", fmt.Errorf("the value is longer than %d bytes", MaxValueBytes)
	}
	if text = strings.TrimSpace(text); strings.IndexAny(text, `"'“‘`) == 0 {
		return "", errors.New("quotes would be part of the value; leave them out")
	}
	return v.set(text)
}

// foldCase respells the words of an enumeration that differ from a choice only in letter case.
func (v value) foldCase(text string) string {
	if v.choices == nil {
		return text
	}
	words := splitList(text)
	for i, word := range words {
		if at := slices.IndexFunc(v.choices, func(c string) bool { return strings.EqualFold(c, word) }); at >= 0 {
			words[i] = v.choices[at]
		}
	}
	return strings.Join(words, ",")
}

func splitList(text string) []string {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	items := strings.Split(text, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// whole is an integer in [low, high], of Kafka's type long if high needs it and int otherwise.
func whole(low, high int64, store func(int64)) value {
	v := value{kind: kmsg.ConfigTypeInt, valid: fmt.Sprintf("%d to %d", low, high)}
	if high > maxInt {
		v.kind = kmsg.ConfigTypeLong
	}
	if high == maxInt || high == maxLong {
		v.valid = fmt.Sprintf("%d or more", low)
	}
	if low == math.MinInt64 {
		v.valid = ""
	}
	v.set = func(text string) (string, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		switch {
		case errors.Is(err, strconv.ErrSyntax):
			return "", errors.New("write a whole number in digits, with no unit or separator")
		case n < low:
			return "", fmt.Errorf("the value must be at least %d", low)
		case n > high || err != nil:
			return "", fmt.Errorf("the value must be between %d and %d", low, high)
		}
		store(n)
		return strconv.FormatInt(n, 10), nil
	}
	return v
}

func number[N ~int | ~int16 | ~int32 | ~int64](field *N, low, high int64) value {
	return whole(low, high, func(n int64) { *field = N(n) })
}

func unstored(low, high int64) value { return whole(low, high, func(int64) {}) }

// duration counts in unit. It stops at a century, so that adding it to a time or to another duration cannot overflow.
func duration(field *time.Duration, unit time.Duration, low, high int64) value {
	const century = 100 * 365 * 24 * time.Hour
	return whole(low, high, func(n int64) {
		if n < 0 {
			n = maxLong
		}
		*field = time.Duration(min(n, int64(century/unit))) * unit
	})
}

func millis(field *time.Duration, low, high int64) value {
	return duration(field, time.Millisecond, low, high)
}

func port(field *int) value { return number(field, 0, math.MaxUint16) }

func ratio(field *float64) value {
	return value{kind: kmsg.ConfigTypeDouble, valid: "0 to 1", set: func(text string) (string, error) {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) || f < 0 || f > 1 {
			return "", errors.New("write a number from 0 to 1, with a point as the decimal mark")
		}
		*field = f
		if f == 0 || f == 1 {
			return strconv.FormatFloat(f, 'f', 1, 64), nil
		}
		return strconv.FormatFloat(f, 'f', -1, 64), nil
	}}
}

func boolean(field *bool) value {
	return value{kind: kmsg.ConfigTypeBoolean, set: func(text string) (string, error) {
		text = strings.ToLower(text)
		if text != "true" && text != "false" {
			return "", errors.New("write true or false")
		}
		*field = text == "true"
		return text, nil
	}}
}

// custom is free text that store checks.
func custom(kind kmsg.ConfigType, store func(string) error) value {
	return value{kind: kind, set: func(text string) (string, error) {
		if strings.ContainsFunc(text, unicode.IsControl) {
			return "", errors.New("the value holds a control character; in a file, write a backslash twice")
		}
		return text, store(text)
	}}
}

func text(field *string) value {
	return custom(kmsg.ConfigTypeString, func(text string) error { *field = text; return nil })
}

func oneOf(store func(string), choices ...string) value {
	valid := strings.Join(choices, ", ")
	return value{kind: kmsg.ConfigTypeString, valid: valid, choices: choices, set: func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("write one of: %s", valid)
		}
		store(text)
		return text, nil
	}}
}

func anyOf(store func([]string), choices ...string) value {
	valid := strings.Join(choices, ", ")
	return value{kind: kmsg.ConfigTypeList, valid: valid, choices: choices, set: func(text string) (string, error) {
		var chosen []string
		for _, item := range splitList(text) {
			if !slices.Contains(choices, item) {
				return "", fmt.Errorf("write a list of: %s", valid)
			}
			if !slices.Contains(chosen, item) {
				chosen = append(chosen, item)
			}
		}
		store(chosen)
		return strings.Join(chosen, ","), nil
	}}
}
