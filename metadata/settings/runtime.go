package settings

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// Throttle holds the bytes a second allowed for throttled replicas.
// math.MaxInt64 is no limit.
type Throttle struct {
	LeaderRate, FollowerRate int64
}

func (t *Throttle) table() []setting {
	return []setting{
		{name: LeaderThrottledRate, fallback: forever, value: number(&t.LeaderRate, 0, maxLong), runtime: true,
			doc: "The bytes a second that this broker sends to throttled replicas that are not in sync."},
		{name: FollowerThrottledRate, fallback: forever, value: number(&t.FollowerRate, 0, maxLong), runtime: true,
			doc: "The bytes a second that this broker copies for its throttled replicas that are not in sync."},
	}
}

// runtimeTable lists every broker setting that can change at run time.
func (t *Throttle) runtimeTable() []setting {
	return append(t.table(), setting{name: CordonedLogDirs, value: anyOf(func([]string) {}, "*"), runtime: true,
		doc: "Keeps new replicas off this broker. varve cluster drain sets it; a file or flag cannot."})
}

// Throttle lays the run-time overrides of the whole cluster, then those of this node, over the configured rates.
func (b *Broker) Throttle(cluster, node map[string]string) Throttle {
	t := b.throttle
	for _, row := range t.table() {
		for _, overrides := range []map[string]string{cluster, node} {
			if text, ok := overrides[row.name]; ok {
				_, _ = row.value.parse(text)
			}
		}
	}
	return t
}

// CheckRuntime validates broker settings given at run time and returns them in canonical spelling, ready to store.
// As in Kafka, its errors carry INVALID_REQUEST.
func CheckRuntime(overrides map[string]string) (map[string]string, error) {
	rows := new(Throttle).runtimeTable()
	canonical := make(map[string]string, len(overrides))
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		at := slices.IndexFunc(rows, func(row setting) bool { return row.name == name })
		if at < 0 {
			return nil, kafka.Errorf(kerr.InvalidRequest, "%.80q cannot be changed at run time; only %s, %s and %s can",
				name, LeaderThrottledRate, FollowerThrottledRate, CordonedLogDirs)
		}
		var err error
		if canonical[name], err = rows[at].value.parse(overrides[name]); err != nil {
			return nil, kafka.Errorf(kerr.InvalidRequest, "invalid value %.80q for %s: %w", overrides[name], name, err)
		}
	}
	return canonical, nil
}
