package quorum

import (
	"context"

	"varve/wire/kafka"
)

// Status describes the raft group.
type Status struct {
	// Leader is [kafka.NoNode] if it did not answer.
	Leader kafka.NodeID
	// Term and Committed, the index of the last committed entry, are the highest that any member told of.
	Term, Committed int64
	Members         []MemberStatus
}

// MemberStatus is a member and how far it has come.
type MemberStatus struct {
	Member
	// Committed is the last index that it knows to be committed, or -1 if it did not answer.
	Committed int64
}

// Status asks a quorum who the members are, and then each of them how far it has come.
func (g *Group) Status(ctx context.Context) (Status, error) {
	status := Status{Leader: kafka.NoNode}
	members, err := g.Members(ctx)
	if err != nil {
		return status, err
	}
	answers, committed := g.greetAll(ctx, addressesOf(members)), map[uint64]int64{}
	for range members {
		if answer := <-answers; answer.err == nil {
			committed[answer.Member] = answer.Committed
			if answer.Leads && answer.Term >= status.Term {
				status.Leader = answer.Node
			}
			status.Term, status.Committed = max(status.Term, answer.Term), max(status.Committed, answer.Committed)
		}
	}
	for _, member := range members {
		index, answered := committed[member.ID]
		if !answered {
			index = -1
		}
		status.Members = append(status.Members, MemberStatus{member, index})
	}
	return status, nil
}
