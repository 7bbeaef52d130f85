package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/model"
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
		{name: CordonedLogDirs, value: anyOf(func([]string) {}, "*"), runtime: true,
			doc: "Keeps new replicas off this broker. varve cluster drain sets it; a file or flag cannot."},
	}
}

// overlaid is a result of [Broker.With], and what it was made from.
type overlaid struct {
	cluster, node map[string]string
	*Broker
}

// At returns the settings that are in force under an image. b must be as it was loaded. It is quick, and returns the
// same pointer for as long as the run-time overrides stay the same.
func (b *Broker) At(image *model.Image) *Broker {
	cluster, node := image.BrokerConfig(kafka.NoNode), image.BrokerConfig(b.NodeID)
	if len(cluster)+len(node) == 0 {
		return b
	}
	last := b.latest.Load()
	if last == nil || !maps.Equal(last.cluster, cluster) || !maps.Equal(last.node, node) {
		last = &overlaid{cluster, node, b.With(cluster, node)}
		b.latest.Store(last)
	}
	return last.Broker
}

// With returns a copy of b under the run-time overrides of the whole cluster, and over them those of this node.
// It passes over an override that it does not understand, which a newer release may have stored.
func (b *Broker) With(cluster, node map[string]string) *Broker {
	next := *b
	next.given = maps.Clone(b.given)
	for _, row := range next.table() {
		next.override(row, cluster, kmsg.ConfigSourceDynamicDefaultBrokerConfig)
		next.override(row, node, kmsg.ConfigSourceDynamicBrokerConfig)
	}
	return &next
}

func (b *Broker) override(row setting, overrides map[string]string, source kmsg.ConfigSource) {
	if text, ok := overrides[row.name]; ok && row.runtime {
		if _, err := row.value.parse(text); err == nil {
			b.given[row.name] = slices.Concat([]Origin{{row.name, text, source}}, b.given[row.name])
		}
	}
}

// CheckRuntime validates all the run-time overrides of a node, or for [kafka.NoNode] of the whole cluster, and returns
// them in canonical spelling, ready to store. As in Kafka, most of its errors carry INVALID_REQUEST.
func CheckRuntime(node kafka.NodeID, overrides map[string]string) (map[string]string, error) {
	rows := new(Broker).table()
	canonical := make(map[string]string, len(overrides))
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		row, err := findRuntimeSetting(rows, name)
		switch {
		case err != nil:
			return nil, err
		case row.clusterWide && node != kafka.NoNode:
			return nil, kafka.Errorf(kerr.InvalidConfig, "%s must be the same on every broker; set it as the cluster's default, or on a topic", name)
		case name == CordonedLogDirs && node == kafka.NoNode:
			return nil, kafka.Errorf(kerr.InvalidRequest, "%s is set on one broker at a time", name)
		}
		if canonical[name], err = row.value.parse(overrides[name]); err != nil {
			return nil, kafka.Errorf(kerr.InvalidRequest, "invalid value %.80q for %s: %w", overrides[name], name, err)
		}
	}
	return canonical, nil
}

func findRuntimeSetting(rows []setting, name string) (setting, error) {
	var changeable []string
	for _, row := range rows {
		switch named := slices.ContainsFunc(row.spellings(), func(s synonym) bool { return s.name == name }); {
		case named && !row.runtime:
			return row, kafka.Errorf(kerr.InvalidRequest, "%s cannot be changed at run time; set it in the node's configuration and restart", name)
		case named && row.name != name:
			return row, kafka.Errorf(kerr.InvalidRequest, "%s cannot be changed at run time; use %s", name, row.name)
		case named:
			return row, nil
		case row.runtime:
			changeable = append(changeable, row.name)
		}
	}
	if slices.Contains(strings.Fields(kafkaOnlyNames), name) {
		return setting{}, kafka.Errorf(kerr.InvalidRequest, "%s is a Kafka setting that means nothing to Varve", name)
	}
	if row, err := findTopicSetting(new(Topic).table(), name); err == nil && row.broker != "" {
		return setting{}, kafka.Errorf(kerr.InvalidRequest, "%s is a topic setting; its default on a broker is %s", name, row.broker)
	}
	return setting{}, kafka.Errorf(kerr.InvalidRequest, "unknown broker setting %.80q%s", name, suggestion(name, changeable))
}

// StaticTopicDefaults returns, by their names on a broker, the defaults for topics that the configuration changes.
func (b *Broker) StaticTopicDefaults() map[string]string {
	changed := map[string]string{}
	for _, row := range new(Topic).table() {
		if given := b.given[row.broker]; given != nil && !row.idle && given[0].Value != row.fallback {
			changed[row.broker] = given[0].Value
		}
	}
	return changed
}

// Disagreement is a default for topics that two nodes were started with different values of. An empty value is unset.
type Disagreement struct {
	Name, Ours, Theirs string
	Node               kafka.NodeID
}

// Disagreements compares the node's static defaults for topics with those of the other live nodes, by node and name.
// It leaves out what the cluster's run-time defaults settle.
func Disagreements(image *model.Image, node kafka.NodeID) (all []Disagreement) {
	self := image.Broker(node)
	for _, other := range image.Brokers() {
		if self == nil || image.Live(other.ID) == nil {
			continue
		}
		names := slices.AppendSeq(slices.Collect(maps.Keys(self.TopicDefaults)), maps.Keys(other.TopicDefaults))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			ours, theirs := self.TopicDefaults[name], other.TopicDefaults[name]
			if _, settled := image.BrokerConfig(kafka.NoNode)[name]; !settled && ours != theirs {
				all = append(all, Disagreement{name, ours, theirs, other.ID})
			}
		}
	}
	return all
}
