package consumer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// State is where a group stands, under the name that clients know.
type State string

// The states of a group.
const (
	Empty       State = "Empty"
	Assigning   State = "Assigning"   // the targets are out of date
	Reconciling State = "Reconciling" // members are on the way to their targets
	Stable      State = "Stable"
)

// firstEpoch is that of a group before anybody has joined it, as in Kafka.
const firstEpoch = 1

// Group is one consumer group. Its members are those that have a profile.
type Group struct {
	id          string
	groupEpoch  *groupEpoch
	targetEpoch *targetEpoch
	profiles    map[string]*profile
	targets     map[string]*target
	holdings    map[string]*holding
	matches     map[string]*match // by regular expression

	// The rest follows from the above.
	instances map[string]string    // member ids by instance id
	owners    map[Partition]string // member ids
	named     tally                // members by the topics that they name
	patterns  tally                // members by regular expression
	votes     tally                // members by assignor
	offers    tally                // classic members by protocol
	classics  int                  // members that speak the classic protocol
	namings   int                  // the sum of named
	targeted  int                  // partitions in all targets

	view    *view            // nil when subscriptions have changed since it was made
	checked map[string]int64 // the version of the topics against which each match last proved right
}

// tally has no entry for a count of zero.
type tally map[string]int

func (t tally) add(key string, n int) {
	if t[key] += n; t[key] == 0 {
		delete(t, key)
	}
}

// New returns a group that has no records.
func New(id string) *Group {
	return &Group{
		id: id, profiles: map[string]*profile{}, targets: map[string]*target{}, holdings: map[string]*holding{}, matches: map[string]*match{},
		instances: map[string]string{}, owners: map[Partition]string{}, named: tally{}, patterns: tally{}, votes: tally{}, offers: tally{},
		checked: map[string]int64{},
	}
}

// Apply takes in the group's next record. Compaction may have removed any that a later one supersedes.
func (g *Group) Apply(r Record) { g.swap(r) }

// swap applies a record and returns the one that would undo it.
func (g *Group) swap(r Record) Record {
	switch r.kind {
	case groupEpochKind:
		r.value = swapIn(&g.groupEpoch, r.value)
	case targetEpochKind:
		r.value = swapIn(&g.targetEpoch, r.value)
	case profileKind:
		r.value, g.view = swapNamed(g.profiles, r, g.countProfile), nil
	case targetKind:
		r.value = swapNamed(g.targets, r, func(_ string, t *target, n int) { g.targeted += n * len(t.partitions) })
	case holdingKind:
		r.value = swapNamed(g.holdings, r, g.countHolding)
	case matchKind:
		r.value, g.view = swapNamed(g.matches, r, func(pattern string, _ *match, _ int) { delete(g.checked, pattern) }), nil
	}
	return r
}

// storable is a pointer to one kind of value.
type storable interface {
	comparable
	value
}

func swapIn[V storable](place *V, next value) (old value) {
	var none V
	if *place != none {
		old = *place
	}
	*place, _ = next.(V)
	return old
}

// swapNamed calls count with -1 for the value that goes, and with 1 for the one that comes.
func swapNamed[V storable](values map[string]V, r Record, count func(name string, v V, n int)) (old value) {
	if v, ok := values[r.name]; ok {
		count(r.name, v, -1)
		delete(values, r.name)
		old = v
	}
	if v, ok := r.value.(V); ok {
		values[r.name] = v
		count(r.name, v, 1)
	}
	return old
}

// index keeps a key that somebody else has taken since, because compaction may have dropped the record that freed it.
func index[K comparable](ids map[K]string, key K, id string, n int) {
	if n > 0 {
		ids[key] = id
	} else if ids[key] == id {
		delete(ids, key)
	}
}

func (g *Group) countProfile(id string, p *profile, n int) {
	g.namings += n * len(p.topics)
	for _, topic := range p.topics {
		g.named.add(topic, n)
	}
	if p.instance != nil {
		index(g.instances, *p.instance, id, n)
	}
	if p.pattern != "" {
		g.patterns.add(p.pattern, n)
	}
	if p.assignor != nil {
		g.votes.add(*p.assignor, n)
	}
	if p.classic != nil {
		g.classics += n
		for _, offered := range p.classic.protocols {
			g.offers.add(offered.Name, n)
		}
	}
}

func (g *Group) countHolding(id string, h *holding, n int) {
	for _, owned := range []grants{h.assigned, h.revoking} {
		for p := range owned {
			index(g.owners, p, id, n)
		}
	}
}

func (g *Group) epoch() groupEpoch { return *cmp.Or(g.groupEpoch, &groupEpoch{epoch: firstEpoch}) }

func (g *Group) assigned() targetEpoch {
	return *cmp.Or(g.targetEpoch, &targetEpoch{epoch: firstEpoch})
}

func (g *Group) holding(id string) holding { return *cmp.Or(g.holdings[id], &holding{}) }

func (g *Group) target(id string) []Partition { return cmp.Or(g.targets[id], &target{}).partitions }

// Size returns the number of members.
func (g *Group) Size() int { return len(g.profiles) }

// MemberIDs returns the members' ids in order.
func (g *Group) MemberIDs() []string { return slices.Sorted(maps.Keys(g.profiles)) }

// IsGone reports whether the group has no records.
func (g *Group) IsGone() bool {
	return g.groupEpoch == nil && g.targetEpoch == nil && len(g.profiles)+len(g.targets)+len(g.holdings)+len(g.matches) == 0
}

// EmptySince returns when the last member left a group that has none.
func (g *Group) EmptySince() time.Time { return time.UnixMilli(g.assigned().at) }

// State takes time in proportion to the members.
func (g *Group) State() State {
	switch {
	case g.Size() == 0:
		return Empty
	case g.epoch().epoch > g.assigned().epoch:
		return Assigning
	}
	for id := range g.profiles {
		if h := g.holding(id); h.progress != reconciled || h.epoch != g.assigned().epoch {
			return Reconciling
		}
	}
	return Stable
}

// Timeouts is what a member's timers depend on.
type Timeouts struct {
	Classic   bool
	Session   time.Duration // of a classic member; the others have the group's
	Rebalance time.Duration
	Revoking  bool // the member has been told to give up partitions
}

// Timeouts returns false for one that is not a member.
func (g *Group) Timeouts(memberID string) (Timeouts, bool) {
	p := g.profiles[memberID]
	if p == nil {
		return Timeouts{}, false
	}
	t := Timeouts{Rebalance: p.rebalanceTimeout, Revoking: len(g.holding(memberID).revoking) > 0}
	if p.classic != nil {
		t.Classic, t.Session = true, p.classic.sessionTimeout
	}
	return t, true
}

// Find returns the id of the member that a request speaks for. An instance id with no member id names its holder.
func (g *Group) Find(memberID string, instance *string) (string, error) {
	if instance == nil {
		return memberID, g.checkMember(memberID)
	}
	switch holder, ok := g.instances[*instance]; {
	case !ok:
		return "", kafka.Errorf(kerr.UnknownMemberID, "Instance id %s is unknown.", *instance)
	case memberID != "" && holder != memberID:
		return "", kafka.Errorf(kerr.FencedInstanceID, "Instance id %s belongs to member %s, not %s.", *instance, holder, memberID)
	default:
		return holder, nil
	}
}

func (g *Group) checkMember(id string) error {
	if g.profiles[id] == nil {
		return kafka.Errorf(kerr.UnknownMemberID, "Member %s is not a member of group %s.", id, g.id)
	}
	return nil
}

// Tombstones returns the records that remove all of the group.
func (g *Group) Tombstones() []Record {
	var records []Record
	remove := func(k kind, names ...string) {
		for _, name := range names {
			records = append(records, Record{Group: g.id, kind: k, name: name})
		}
	}
	remove(holdingKind, slices.Sorted(maps.Keys(g.holdings))...)
	remove(targetKind, slices.Sorted(maps.Keys(g.targets))...)
	remove(targetEpochKind, "")
	remove(profileKind, g.MemberIDs()...)
	remove(matchKind, slices.Sorted(maps.Keys(g.matches))...)
	remove(groupEpochKind, "")
	return records
}
