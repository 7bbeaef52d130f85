package consumer

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

// newestAssignmentVersion is the last layout of a classic consumer's assignment.
const newestAssignmentVersion = 3

// ClassicMember is a consumer that speaks the classic protocol. Its generation is its member epoch, and it follows
// a leader that does not exist: the coordinator assigns.
type ClassicMember struct {
	ID                               string
	Instance                         *string
	ClientID, ClientHost             string
	SessionTimeout, RebalanceTimeout time.Duration
	Protocols                        []Protocol // at least one, and no name twice
	Assignment                       []byte     // used only in a migration
	// Sight makes the topics that it hides count as missing.
	Sight *Sight
}

// parse reads the subscription that goes with the first protocol.
func (c ClassicMember) parse(topics Topics) (profile, claim, error) {
	var subscription kmsg.ConsumerMemberMetadata
	if err := subscription.ReadFrom(c.Protocols[0].Metadata); err != nil || subscription.Version < 0 {
		return profile{}, nil, errors.New("a member's subscription is malformed")
	}
	owned := claim{}
	for _, topic := range subscription.OwnedPartitions {
		owned = append(owned, c.partitionsOf(topics, topic.Topic, topic.Partitions)...)
	}
	return profile{
		instance: c.Instance, rack: subscription.Rack, clientID: c.ClientID, clientHost: c.ClientHost,
		topics:           sortedSet(slices.DeleteFunc(subscription.Topics, c.Sight.hides)),
		rebalanceTimeout: c.RebalanceTimeout, classic: &classicProfile{c.SessionTimeout, c.Protocols},
	}, owned, nil
}

// partitionsOf leaves out those that do not exist or are hidden.
func (c ClassicMember) partitionsOf(topics Topics, name string, indexes []int32) (partitions []Partition) {
	if c.Sight.hides(name) {
		return nil
	}
	id, count := topics.Find(name)
	for _, index := range indexes {
		if index >= 0 && index < count {
			partitions = append(partitions, Partition{Topic: id, Index: index})
		}
	}
	return partitions
}

// CheckClassicJoin reports whether there is room for the member, and a protocol that all classic members would offer.
func (g *Group) CheckClassicJoin(rules Rules, c ClassicMember) error {
	if err := g.checkRoom(rules, c.ID, c.Instance); err != nil {
		return err
	}
	if !slices.ContainsFunc(c.Protocols, func(p Protocol) bool { return g.offers[p.Name] == g.classics }) {
		return kerr.InconsistentGroupProtocol
	}
	return nil
}

// ClassicJoin is a heartbeat by way of JoinGroup, and returns the member's generation. isNew says that the member
// came without an id.
func (g *Group) ClassicJoin(env Env, c ClassicMember, isNew bool) (generation int32, _ []Record, _ error) {
	next, owned, err := c.parse(env.Topics)
	if err != nil {
		return 0, nil, kafka.Errorf(kerr.InconsistentGroupProtocol, "%w", err)
	}
	d := &draft{Group: g, Env: env}
	defer d.close()
	if c.Instance != nil {
		if holder, held := d.instances[*c.Instance]; !isNew {
			_, err = d.Find(c.ID, c.Instance)
		} else if held {
			err = d.replace(holder, c.ID)
		}
	}
	if err != nil {
		return 0, nil, err
	}
	resubscribed, err := d.subscribe(c.ID, next, nil)
	if err != nil {
		return 0, nil, err
	}
	d.advance()
	d.assign()
	d.reconcile(c.ID, owned, resubscribed)
	return d.holding(c.ID).epoch, d.records, nil
}

// CheckClassicMember reports whether a request is from a classic member in its present generation.
func (g *Group) CheckClassicMember(memberID string, instance *string, generation int32) error {
	if _, err := g.Find(memberID, instance); err != nil {
		return err
	}
	if p := g.profiles[memberID]; p == nil || p.classic == nil {
		return kerr.UnknownMemberID
	}
	return g.CheckEpoch(memberID, generation)
}

// ClassicSync returns a member's assignment, and the protocol that it was told of when it joined.
func (g *Group) ClassicSync(topics Topics, memberID string) (protocol string, assignment []byte, _ error) {
	protocol = g.profiles[memberID].classic.protocols[0].Name
	if h := g.holding(memberID); h.epoch < g.assigned().epoch && h.progress != revoking {
		return protocol, nil, kerr.RebalanceInProgress
	}
	return protocol, g.classicAssignment(topics, memberID, g.holding(memberID).assigned), nil
}

func (g *Group) classicAssignment(topics Topics, memberID string, partitions grants) []byte {
	var subscription kmsg.ConsumerMemberMetadata
	_ = subscription.ReadFrom(g.profiles[memberID].classic.protocols[0].Metadata) // it was read when the member joined
	a := kmsg.ConsumerMemberAssignment{Version: min(subscription.Version, newestAssignmentVersion)}
	for _, topic := range named(topics, partitions.inOrder()).TopicPartitions {
		a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	return a.AppendTo(nil)
}

// ClassicHeartbeat brings the targets up to date, and reports whether the member must join again to follow its own.
func (g *Group) ClassicHeartbeat(env Env, memberID string) (rejoin bool, _ []Record) {
	d := &draft{Group: g, Env: env}
	defer d.close()
	d.advance()
	d.assign()
	h := d.holding(memberID)
	return h.epoch < d.assigned().epoch || h.progress == revoking || h.progress == awaiting && d.canGain(memberID), d.records
}

// FromClassic returns the records of a group whose members own what a classic group's generation gave them.
func FromClassic(topics Topics, id string, generation int32, members []ClassicMember) ([]Record, error) {
	taken := grants{}
	take := func(partitions []Partition) grants {
		owned := grants{}
		for _, p := range partitions {
			if !taken.has(p) {
				owned[p], taken[p] = generation, generation
			}
		}
		return owned
	}
	holdings := make([]holding, len(members))
	for i, c := range members {
		assigned, err := c.assigned(topics)
		if err != nil {
			return nil, err
		}
		holdings[i] = holding{epoch: generation, previousEpoch: generation, assigned: take(assigned)}
	}
	records := []Record{{id, groupEpochKind, "", &groupEpoch{epoch: generation}}}
	for i, c := range members {
		p, claimed, err := c.parse(topics)
		if err != nil {
			return nil, err
		}
		// A cooperative member may still be reading what its last assignment left out.
		h := &holdings[i]
		if h.revoking = take(claimed); len(h.revoking) > 0 {
			h.progress = revoking
		}
		records = append(records, Record{id, profileKind, c.ID, &p}, Record{id, targetKind, c.ID, &target{h.assigned.inOrder()}}, Record{id, holdingKind, c.ID, h})
	}
	return append(records, Record{id, targetEpochKind, "", &targetEpoch{epoch: generation}}), nil
}

func (c ClassicMember) assigned(topics Topics) (partitions []Partition, _ error) {
	var a kmsg.ConsumerMemberAssignment
	if len(c.Assignment) > 0 && a.ReadFrom(c.Assignment) != nil {
		return nil, errors.New("a member's assignment is malformed")
	}
	if len(a.UserData) > 0 {
		return nil, errors.New("its assignor sends data of its own with each assignment, which the consumer protocol cannot carry")
	}
	for _, topic := range a.Topics {
		partitions = append(partitions, c.partitionsOf(topics, topic.Topic, topic.Partitions)...)
	}
	return partitions, nil
}

// IsAllClassic reports whether the group has members, and all of them speak the classic protocol.
func (g *Group) IsAllClassic() bool { return g.classics > 0 && g.classics == g.Size() }

// ToClassic returns the members of a group that [Group.IsAllClassic], each with all that it may own, and the newest
// generation that any of them is in.
func (g *Group) ToClassic(topics Topics) (generation int32, members []ClassicMember) {
	for _, id := range g.MemberIDs() {
		p, h := g.profiles[id], g.holding(id)
		members = append(members, ClassicMember{
			ID: id, Instance: p.instance, ClientID: p.clientID, ClientHost: p.clientHost, Protocols: p.classic.protocols,
			SessionTimeout: p.classic.sessionTimeout, RebalanceTimeout: p.rebalanceTimeout, Assignment: g.classicAssignment(topics, id, h.owned()),
		})
		generation = max(generation, h.epoch)
	}
	return generation, members
}

// Founding returns the records of a group that has had no members since the given time.
func Founding(id string, emptySince time.Time) []Record {
	return []Record{{id, groupEpochKind, "", &groupEpoch{epoch: firstEpoch}}, {id, targetEpochKind, "", &targetEpoch{firstEpoch, emptySince.UnixMilli()}}}
}
