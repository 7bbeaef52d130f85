package group

// A guest is a member that speaks the classic protocol in a consumer group.

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/group/consumer"
)

func (p profile) asGuest(who Identity) consumer.ClassicMember {
	return consumer.ClassicMember{
		ID: who.MemberID, Instance: who.InstanceID, ClientID: p.client.ID, ClientHost: p.client.Host,
		SessionTimeout: p.sessionTimeout, RebalanceTimeout: p.rebalanceTimeout, Protocols: p.protocols, Sight: p.client.Sight,
	}
}

func (m *machine) joinAsGuest(g *consumerGroup, j joinRequest, reply func(*kmsg.JoinGroupResponse)) {
	env, guest, isNew := m.env(g.id), j.asGuest(j.Identity), j.MemberID == ""
	err := g.CheckClassicJoin(env.Rules, guest)
	switch {
	case !m.config.Upgrade && !m.config.Downgrade, j.protocolType != consumerProtocol:
		err = kerr.InconsistentGroupProtocol
	case len(j.MemberID) > maxNameBytes:
		err = kerr.UnknownMemberID
	case err == nil && isNew:
		if guest.ID = m.newMemberID(j); j.InstanceID == nil && j.version >= joinWithInvitation {
			reply(joinRefusal(guest.ID, kerr.MemberIDRequired))
			return
		}
	}
	resp := kmsg.NewPtrJoinGroupResponse()
	var records []consumer.Record
	if err == nil {
		resp.Generation, records, err = g.ClassicJoin(env, guest, isNew)
	}
	if err != nil {
		reply(joinRefusal(j.MemberID, err))
		return
	}
	resp.MemberID, resp.ProtocolType, resp.Protocol = guest.ID, new(consumerProtocol), new(j.protocols[0].Name)
	m.renewConsumerSession(g, guest.ID)
	m.setDeadline(g, guest.ID, "it did not sync within its rebalance timeout")
	m.writeWhole(g.id, ofConsumers(records), func(err error) {
		if err != nil {
			reply(joinRefusal(j.MemberID, err))
			return
		}
		m.renewConsumerSession(g, guest.ID)
		m.setDeadline(g, guest.ID, "it did not sync within its rebalance timeout")
		reply(resp)
	})
}

func (m *machine) syncAsGuest(g *consumerGroup, req *kmsg.SyncGroupRequest, reply func(*kmsg.SyncGroupResponse)) {
	if err := g.CheckClassicMember(req.MemberID, req.InstanceID, req.Generation); err != nil {
		reply(syncRefusal(err))
		return
	}
	protocol, assignment, err := g.ClassicSync(m.config.Topics(), req.MemberID)
	if req.ProtocolType != nil && *req.ProtocolType != consumerProtocol || req.Protocol != nil && *req.Protocol != protocol {
		err = kerr.InconsistentGroupProtocol
	}
	if err != nil {
		reply(syncRefusal(err))
		return
	}
	m.Stop(&g.watches[req.MemberID].deadline)
	m.renewConsumerSession(g, req.MemberID)
	m.Write(g.id, nil, func(err error) {
		resp := syncRefusal(err)
		if err == nil {
			resp.ProtocolType, resp.Protocol, resp.MemberAssignment = new(consumerProtocol), &protocol, assignment
		}
		reply(resp)
	})
}

func (m *machine) heartbeatAsGuest(g *consumerGroup, generation int32, who Identity) error {
	if err := g.CheckClassicMember(who.MemberID, who.InstanceID, generation); err != nil {
		return err
	}
	m.renewConsumerSession(g, who.MemberID)
	m.scheduleDowngrade(g)
	rejoin, records := g.ClassicHeartbeat(m.env(g.id), who.MemberID)
	if len(records) > 0 {
		m.writeWhole(g.id, ofConsumers(records), func(error) {}) // the join waits for it
	}
	if !rejoin {
		return nil
	}
	if !g.watches[who.MemberID].deadline.IsSet() {
		m.setDeadline(g, who.MemberID, "it did not join within its rebalance timeout")
	}
	return kerr.RebalanceInProgress
}

// leaveConsumerGroup removes members of either protocol, since LeaveGroup is also how an operator does that.
func (m *machine) leaveConsumerGroup(g *consumerGroup, leaving []Identity, reply func([]error)) {
	var ids []string
	outcomes := make([]error, len(leaving))
	for i, who := range leaving {
		var id string
		if id, outcomes[i] = g.Find(who.MemberID, who.InstanceID); outcomes[i] == nil {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		reply(outcomes)
		return
	}
	slices.Sort(ids)
	m.Write(g.id, ofConsumers(g.Remove(m.env(g.id), slices.Compact(ids)...)), func(err error) { reply(fill(outcomes, err)) })
}
