package group

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group/consumer"
	"varve/broker/shard/shardtest"
	"varve/wire/kafka"
)

// consuming is the part of a client that reads partitions, which are written TOPIC/INDEX.
type consuming struct {
	assigned []string // as it was last told
	owned    []string // those, and the ones that it has yet to give up
	topics   []string
	pattern  *string
	busy     bool  // it awaits a reply
	unsure   bool  // it has missed one
	code     int16 // of the last reply
}

func (w *world) isMember(cl *client) bool {
	if g := w.machine.consumerGroup("g"); g != nil {
		_, ok := g.Timeouts(cl.id)
		return ok
	}
	return w.machine.groups["g"] != nil && w.machine.groups["g"].members[cl.id] != nil
}

// take starts a client reading partitions, none of which another member may still be reading.
func (w *world) take(cl *client, partitions []string) {
	for _, other := range w.clients {
		for _, p := range partitions {
			if other != cl && slices.Contains(other.owned, p) && w.isMember(other) && w.isMember(cl) {
				require.Failf(w.t, "two owners", "%s was given %s, which %s has", cl.name, p, other.name)
			}
		}
	}
	cl.assigned, cl.owned = partitions, slices.Compact(slices.Sorted(slices.Values(slices.Concat(cl.owned, partitions))))
}

func showPartitions(topic string, indexes []int32) (shown []string) {
	for _, index := range indexes {
		shown = append(shown, fmt.Sprintf("%s/%d", topic, index))
	}
	return shown
}

func subscriptionOf(topics, owned []string) []byte {
	s := kmsg.ConsumerMemberMetadata{Topics: topics}
	partitions, _ := parsePartitions(owned)
	for _, p := range partitions {
		s.Version, s.OwnedPartitions = 1, append(s.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: p.Topic, Partitions: []int32{p.Index}})
	}
	return s.AppendTo(nil)
}

// realShare is what a classic leader that deals out topic t gives to one of its peers.
func (w *world) realShare(place, peers int, userData string) string {
	share := kmsg.ConsumerMemberAssignmentTopic{Topic: "t"}
	for index := int32(place); index < w.topics.byName["t"].Partitions; index += int32(peers) {
		share.Partitions = append(share.Partitions, index)
	}
	return string((&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{share}, UserData: []byte(userData)}).AppendTo(nil))
}

// partitionsIn finds none in a share that is text.
func partitionsIn(share []byte) (partitions []string) {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(share) != nil {
		return nil
	}
	for _, topic := range a.Topics {
		partitions = append(partitions, showPartitions(topic.Topic, topic.Partitions)...)
	}
	return partitions
}

func showShare(share []byte) string {
	if len(share) > 0 && share[0] == 0 {
		return fmt.Sprint(partitionsIn(share))
	}
	return string(share)
}

// beat CLIENT... sends ConsumerGroupHeartbeats, saying only what has changed unless the client joins or is unsure.
// It first gives up what it was told to, unless keep=1. With lose=1 the reply does not arrive.
func (w *world) beat(c command) {
	for _, name := range c.args {
		cl := w.client(name)
		req := w.nextBeat(cl, c)
		cl.busy = true
		reply := shardtest.Once(w.waiting, func(resp heartbeatReply) {
			if cl.busy = false; c.text("lose", "") != "" {
				cl.unsure = true
				return
			}
			w.beaten(cl, resp)
		})
		h, err := consumer.ParseHeartbeat(req, name, "/"+name, w.rules)
		if err == nil && w.machine.stalePattern(h) != "" {
			err = h.Search(w.machine.stalePattern(h), w.topics)
		}
		if err != nil {
			reply(heartbeatRefusal(err))
			continue
		}
		w.step(func() { w.machine.consumerHeartbeat(h, reply) })
	}
}

func (w *world) nextBeat(cl *client, c command) *kmsg.ConsumerGroupHeartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	if req.Version = int16(c.number("v", 1)); cl.id == "" && req.Version > 0 {
		cl.id = cl.name
	}
	who := cl.identity(c)
	req.Group, req.MemberID, req.InstanceID, cl.instance = c.group(), who.MemberID, who.InstanceID, who.InstanceID
	req.MemberEpoch = int32(c.number("epoch", int(max(cl.generation, 0))))
	full, before := req.MemberEpoch == 0 || cl.unsure, len(cl.owned)
	if req.MemberEpoch <= 0 {
		cl.generation, cl.assigned = 0, nil
	}
	if c.text("keep", "") == "" || req.MemberEpoch <= 0 {
		cl.owned = cl.assigned
	}
	if topics, ok := c.options["topics"]; ok || cl.topics == nil {
		cl.topics, full = append([]string{}, strings.FieldsFunc(c.text("topics", "t"+topics), func(r rune) bool { return r == ',' })...), true
	}
	if pattern, ok := c.options["pattern"]; ok {
		cl.pattern, full = &pattern, true
	}
	if assignor, ok := c.options["assignor"]; ok {
		req.ServerAssignor = &assignor
	}
	if full {
		req.SubscribedTopicNames, req.SubscribedTopicRegex = cl.topics, cl.pattern
		req.RebalanceTimeoutMillis = int32(c.duration("rebalance", 30*time.Second).Milliseconds())
	}
	if full || len(cl.owned) != before {
		req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		partitions, _ := parsePartitions(cl.owned)
		for _, p := range partitions {
			if id := w.topics.byName[p.Topic].ID; id != (kafka.TopicID{}) {
				req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: []int32{p.Index}})
			}
		}
	}
	return req
}

func (w *world) beaten(cl *client, resp heartbeatReply) {
	if cl.code, cl.unsure = resp.ErrorCode, resp.ErrorCode != 0; cl.unsure {
		w.say("%s: %s %s", cl.name, showCode(resp.ErrorCode), *resp.ErrorMessage)
		if slices.Contains([]int16{kerr.FencedMemberEpoch.Code, kerr.UnknownMemberID.Code, kerr.GroupIDNotFound.Code}, resp.ErrorCode) {
			cl.generation, cl.assigned, cl.owned = 0, nil, nil
		}
		return
	}
	cl.id, cl.generation = *resp.MemberID, resp.MemberEpoch
	if resp.Assignment == nil {
		w.say("%s: epoch %d", cl.name, resp.MemberEpoch)
		return
	}
	var partitions []string
	for _, topic := range resp.Assignment.Topics {
		if name := w.topics.Name(topic.TopicID); name != "" {
			partitions = append(partitions, showPartitions(name, topic.Partitions)...)
		}
	}
	slices.Sort(partitions)
	w.say("%s: epoch %d, assigned %v", cl.name, resp.MemberEpoch, partitions)
	w.take(cl, partitions)
}

// members describes a consumer group.
func (w *world) members(c command) {
	g, err := w.machine.describeConsumerGroup(c.group())
	if err != nil {
		w.say("%s %v", showErrors(err), err)
		return
	}
	show := func(a kmsg.Assignment) (shown []string) {
		for _, topic := range a.TopicPartitions {
			shown = append(shown, showPartitions(topic.Topic, topic.Partitions)...)
		}
		return shown
	}
	w.say("%s in epoch %d, assigned for %d by %s", g.State, g.Epoch, g.AssignmentEpoch, g.AssignorName)
	for _, m := range g.Members {
		w.say("%s in epoch %d has %v, is to have %v %s", m.MemberID, m.MemberEpoch, show(m.Assignment), show(m.TargetAssignment), []string{"(classic)", ""}[m.MemberType])
	}
}

// check-fetcher CLIENT
func (w *world) checkFetcher(c command) {
	cl := w.client(c.args[0])
	w.say("%s", showErrors(w.machine.checkFetcher(c.group(), cl.identity(c).MemberID, cl.generationFor(c))))
}

// checkWatches requires that every member of a consumer group can time out, and that no others are watched.
func (w *world) checkWatches() {
	for id, g := range w.machine.consumers {
		require.False(w.t, g.IsGone())
		require.Equal(w.t, g.MemberIDs(), slices.Sorted(maps.Keys(g.watches)))
		for member, watch := range g.watches {
			if t, _ := g.Timeouts(member); w.machine.groups[id] == nil {
				require.True(w.t, watch.session.IsSet(), "%s can never time out", member)
				require.True(w.t, t.Classic || t.Revoking == watch.deadline.IsSet(), "the deadline of %s is wrong", member)
			}
		}
	}
}
