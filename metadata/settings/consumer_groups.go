package settings

import (
	"errors"
	"fmt"
	"time"
)

// ConsumerGroups is the settings for groups of the consumer protocol.
type ConsumerGroups struct {
	MaxSize int
	// Assignors are those that members may ask for. There is at least one, and the first is the default.
	Assignors []string
	// Upgrade and Downgrade say whether a group that has members may migrate from the classic protocol, and back.
	Upgrade, Downgrade bool

	SessionTimeout, HeartbeatInterval, AssignmentInterval Bounded
}

// Bounded is a default, and the range in which a group may choose another.
type Bounded struct{ Default, Min, Max time.Duration }

// The ends of the names of the bounded settings.
const (
	sessionTimeout     = "session.timeout.ms"
	heartbeatInterval  = "heartbeat.interval.ms"
	assignmentInterval = "assignment.interval.ms"
)

func (c *ConsumerGroups) table() []setting {
	rows := []setting{
		{name: "group.consumer.max.size", fallback: "2147483647", value: number(&c.MaxSize, 1, maxInt), doc: "The most members of a group of the consumer protocol."},
		{name: "group.consumer.assignors", fallback: "uniform,range", value: anyOf(func(names []string) { c.Assignors = names }, "uniform", "range"),
			doc: "The assignors that members may ask for. The first is the default."},
		{name: "group.consumer.migration.policy", fallback: "bidirectional", value: oneOf(c.setPolicy, "bidirectional", "upgrade", "downgrade", "disabled"),
			doc: "Which way a group with members may migrate between the classic and the consumer protocol."},
	}
	rows = append(rows, c.SessionTimeout.table(sessionTimeout, 1, [3]string{"45000", "45000", "60000"},
		"How long a member of the consumer protocol may be silent.")...)
	rows = append(rows, c.HeartbeatInterval.table(heartbeatInterval, 1, [3]string{"5000", "5000", "15000"},
		"How often members of the consumer protocol send heartbeats.")...)
	return append(rows, c.AssignmentInterval.table(assignmentInterval, 0, [3]string{"1000", "0", "15000"},
		"The least time between two assignments of a group of the consumer protocol.")...)
}

func (c *ConsumerGroups) setPolicy(policy string) {
	c.Upgrade, c.Downgrade = policy == "bidirectional" || policy == "upgrade", policy == "bidirectional" || policy == "downgrade"
}

// table takes the fallbacks in the order of the fields.
func (b *Bounded) table(name string, lowest int64, fallbacks [3]string, doc string) []setting {
	return []setting{
		{name: "group.consumer." + name, fallback: fallbacks[0], value: millis(&b.Default, lowest, maxInt), doc: doc},
		{name: "group.consumer.min." + name, fallback: fallbacks[1], value: millis(&b.Min, lowest, maxInt), doc: "The least that it may be."},
		{name: "group.consumer.max." + name, fallback: fallbacks[2], value: millis(&b.Max, lowest, maxInt), doc: "The most that it may be."},
	}
}

func (b Bounded) check(name string) error {
	if b.Default < b.Min || b.Default > b.Max {
		return fmt.Errorf("group.consumer.%[1]s (%d) must lie between group.consumer.min.%[1]s (%[3]d) and group.consumer.max.%[1]s (%[4]d)",
			name, b.Default.Milliseconds(), b.Min.Milliseconds(), b.Max.Milliseconds())
	}
	return nil
}

func (c *ConsumerGroups) check() error {
	switch {
	case len(c.Assignors) == 0:
		return errors.New("group.consumer.assignors is empty; write uniform, range or both")
	case c.HeartbeatInterval.Default >= c.SessionTimeout.Default:
		return errors.New("group.consumer.heartbeat.interval.ms must be below group.consumer.session.timeout.ms")
	}
	return errors.Join(c.SessionTimeout.check(sessionTimeout), c.HeartbeatInterval.check(heartbeatInterval), c.AssignmentInterval.check(assignmentInterval))
}
