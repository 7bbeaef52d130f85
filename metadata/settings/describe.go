package settings

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Origin is a value that a setting was given, under which name and where.
type Origin struct {
	Name, Value string
	Source      kmsg.ConfigSource
}

// Description is a setting as DescribeConfigs reports it.
type Description struct {
	Name     string
	Type     kmsg.ConfigType
	Doc      string
	ReadOnly bool
	// Origins are in falling order of precedence, so the first is in effect. The last is the default.
	Origins []Origin
}

func (row setting) describe(origins ...Origin) Description {
	doc := row.doc
	if row.idle {
		doc = "Accepted, but has no effect. " + doc
	}
	return Description{Name: row.name, Type: row.value.kind, Doc: doc, Origins: origins}
}

// defaultOrigin returns the row's default under name, as it is in a cluster of that many brokers.
func (row setting) defaultOrigin(name string, brokers int) Origin {
	origin := Origin{name, row.fallback, kmsg.ConfigSourceDefaultConfig}
	switch row.name {
	case minInsyncReplicas:
		origin.Value = strconv.Itoa(new(Broker).Topic("", nil, brokers).MinInsyncReplicas)
	case defaultReplicationFactor:
		origin.Value = strconv.Itoa(int(new(Broker).ReplicationFactor(brokers)))
	}
	return origin
}

// DescribeTopic returns every setting of a topic, in order of name.
func (b *Broker) DescribeTopic(name string, overrides map[string]string, brokers int) []Description {
	var all []Description
	for _, row := range new(Topic).table() {
		var origins []Origin
		if text, ok := overrides[row.name]; ok {
			origins = append(origins, Origin{row.name, text, kmsg.ConfigSourceDynamicTopicConfig})
		}
		if row.name == remoteStorageEnable && !b.mayTier(name) {
			origins, row.fallback = slices.DeleteFunc(origins, func(o Origin) bool { return o.Value == "true" }), "false"
		}
		origins = append(origins, b.given[row.broker]...)
		all = append(all, row.describe(append(origins, row.defaultOrigin(cmp.Or(row.broker, row.name), brokers))...))
	}
	return sortedByName(all)
}

// Describe returns every setting of this broker, in order of name.
func (b *Broker) Describe(brokers int) []Description {
	var all []Description
	for _, row := range new(Broker).table() {
		description := row.describe(append(slices.Clone(b.given[row.name]), row.defaultOrigin(row.name, brokers))...)
		description.ReadOnly = !row.runtime
		all = append(all, description)
	}
	return sortedByName(all)
}

func sortedByName(all []Description) []Description {
	slices.SortFunc(all, func(a, b Description) int { return strings.Compare(a.Name, b.Name) })
	return all
}
