package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Load reads and checks a node's configuration. The warnings are about what it ignored. An error is one line that
// names the setting, where it was given and what to do.
func Load(sources Sources) (b *Broker, warnings []string, err error) {
	b = &Broker{LogLevel: new(slog.LevelVar), given: map[string][]Origin{}, latest: new(atomic.Pointer[overlaid])}
	rows := b.table()
	for _, row := range slices.Concat(rows, b.topicDefaults.table()) {
		if row.fallback != "" {
			if _, err := row.value.parse(row.fallback); err != nil {
				return nil, nil, fmt.Errorf("the default of %s: %w", row.name, err)
			}
		}
	}
	known := map[string]bool{}
	for _, row := range rows {
		for _, spelling := range row.spellings() {
			known[spelling.name] = true
		}
	}
	layers, err := sources.layers(func(name string) bool { return known[name] })
	if err != nil {
		return nil, nil, err
	}
	warned := map[string]bool{}
	for _, layer := range layers {
		for _, a := range layer {
			if _, _, forListener := cutListenerPrefix(a.name); known[a.name] || forListener {
				continue
			}
			warning, err := judgeUnknown(a, slices.Sorted(maps.Keys(known)))
			if err != nil {
				return nil, nil, err
			}
			if !warned[a.name] {
				warned[a.name], warnings = true, append(warnings, warning)
			}
		}
		for _, row := range rows {
			if err := b.apply(row, layer); err != nil {
				return nil, nil, err
			}
		}
	}
	for _, row := range rows {
		if given := b.given[row.name]; row.idle && given != nil && given[0].Value != row.fallback {
			warnings = append(warnings, fmt.Sprintf("%s has no effect. %s", row.name, row.doc))
		}
	}
	b.network.noPeers = sources.Replay
	more, err := b.finish(layers)
	if err != nil {
		return nil, nil, err
	}
	last, err := b.finishLogin(sources.Environ)
	if err != nil {
		return nil, nil, err
	}
	return b, slices.Concat(warnings, more, last), nil
}

// spellings returns all names of a broker setting, in falling order of precedence.
func (row setting) spellings() []synonym {
	return append([]synonym{{name: row.name}}, row.synonyms...)
}

// apply gives row the value that one source has for it, if any. As in Kafka, a finer unit beats a coarser one;
// any other two values must agree.
func (b *Broker) apply(row setting, layer []assignment) error {
	var origins []Origin
	var previous assignment
	var previousSpelling synonym
	var canonical string
	// The value that is parsed last stays in the field.
	for _, spelling := range slices.Backward(row.spellings()) {
		for _, a := range layer {
			if a.name != spelling.name {
				continue
			}
			parsed, err := parseAs(row.value, spelling, a.text)
			if err != nil && row.value.secret {
				return fmt.Errorf("%s: invalid value for %s: %w", a.where, a.name, err)
			} else if err != nil {
				return fmt.Errorf("%s: invalid value %.80q for %s: %w", a.where, a.text, a.name, err)
			}
			if previous.name != "" && previousSpelling.unit == spelling.unit && parsed != canonical {
				return fmt.Errorf("%s=%.80q (%s) disagrees with %s=%.80q (%s); keep one of them", previous.name, previous.text, previous.where, a.name, a.text, a.where)
			}
			if spelling.unit != 0 && previous.name != a.name {
				origins = slices.Insert(origins, 0, Origin{a.name, strings.TrimSpace(a.text), kmsg.ConfigSourceStaticBrokerConfig})
			}
			previous, previousSpelling, canonical = a, spelling, parsed
		}
	}
	if previous.name != "" {
		b.given[row.name] = slices.Insert(origins, 0, Origin{row.name, canonical, kmsg.ConfigSourceStaticBrokerConfig})
	}
	return nil
}

func parseAs(v value, spelling synonym, text string) (string, error) {
	if strings.HasPrefix(spelling.name, "log.dir") && strings.Contains(text, ",") { // Kafka's names take a list
		return "", errors.New("name exactly one folder; to use several disks, join them into one volume")
	}
	if spelling.unit == 0 {
		return v.parse(v.foldCase(text))
	}
	var count int64
	if _, err := number(&count, Unlimited, maxInt).parse(text); err != nil {
		return "", err
	}
	return v.parse(strconv.FormatInt(max(count*spelling.unit.Milliseconds(), Unlimited), 10))
}
