package settings

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

// Group is the settings that are in force for one group of the consumer protocol.
type Group struct{ SessionTimeout, HeartbeatInterval, AssignmentInterval time.Duration }

// groupSetting is one that a group can have of its own. The broker's has "group." before the name.
type groupSetting struct {
	name string
	Bounded
}

// groupSettings are in order of name.
func (b *Broker) groupSettings() [3]groupSetting {
	c := b.ConsumerGroups
	return [...]groupSetting{
		{"consumer." + assignmentInterval, c.AssignmentInterval},
		{"consumer." + heartbeatInterval, c.HeartbeatInterval},
		{"consumer." + sessionTimeout, c.SessionTimeout},
	}
}

// under keeps a group's own value within bounds that have been narrowed since it was set.
func (s groupSetting) under(overrides map[string]string) time.Duration {
	text, isSet := overrides[s.name]
	if !isSet {
		return s.Default
	}
	own := s.Default
	_, _ = millis(&own, 0, maxInt).parse(text) // it was checked when it was set
	return min(max(own, s.Min), s.Max)
}

// Group returns the settings of a group that has those of its own.
func (b *Broker) Group(overrides map[string]string) Group {
	s := b.groupSettings()
	return Group{AssignmentInterval: s[0].under(overrides), HeartbeatInterval: s[1].under(overrides), SessionTimeout: s[2].under(overrides)}
}

// CheckGroup returns a group's own settings in their canonical form, or INVALID_CONFIG.
func (b *Broker) CheckGroup(overrides map[string]string) (map[string]string, error) {
	known, canonical := b.groupSettings(), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		at := slices.IndexFunc(known[:], func(s groupSetting) bool { return s.name == name })
		if at < 0 {
			return nil, kafka.Errorf(kerr.InvalidConfig, "a group has no setting %.80q; it has %s, %s and %s", name, known[0].name, known[1].name, known[2].name)
		}
		var err error
		if canonical[name], err = unstored(known[at].Min.Milliseconds(), known[at].Max.Milliseconds()).parse(overrides[name]); err != nil {
			return nil, kafka.Errorf(kerr.InvalidConfig, "invalid value %.80q for %s: %w", overrides[name], name, err)
		}
	}
	if g := b.Group(canonical); g.HeartbeatInterval >= g.SessionTimeout {
		return nil, kafka.Errorf(kerr.InvalidConfig, "consumer.%s must be below consumer.%s", heartbeatInterval, sessionTimeout)
	}
	return canonical, nil
}

// DescribeGroup returns every setting of a group, in order of name.
func (b *Broker) DescribeGroup(overrides map[string]string) (all []Description) {
	rows := new(ConsumerGroups).table()
	for _, s := range b.groupSettings() {
		row := rows[slices.IndexFunc(rows, func(row setting) bool { return row.name == "group."+s.name })]
		var origins []Origin
		if _, isSet := overrides[s.name]; isSet {
			origins = append(origins, Origin{s.name, strconv.FormatInt(s.under(overrides).Milliseconds(), 10), kmsg.ConfigSourceGroupConfig})
		}
		described := row.describe(append(append(origins, b.given[row.name]...), row.defaultOrigin(row.name, 0))...)
		described.Name = s.name
		all = append(all, described)
	}
	return all
}
