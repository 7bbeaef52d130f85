package quorum

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"

	"varve/wire/kafka"
)

// Members returns the group's members as a quorum confirms them, by node id.
func (g *Group) Members(ctx context.Context) ([]Member, error) {
	var members []Member
	err := g.Do(ctx, askTimeout, func(ctx context.Context, link *Link) error {
		list, err := link.MemberList(ctx)
		if err != nil {
			return err
		}
		for _, m := range list.Members {
			members = append(members, newMember(m.ID, m.Name, m.PeerURLs, m.IsLearner))
		}
		slices.SortFunc(members, func(a, b Member) int { return int(a.Node - b.Node) })
		g.remember(members)
		return nil
	})
	return members, err
}

// Conform takes this node's next steps towards a group made of just the voters: it enrols, asks for promotion and
// corrects its address, and as the leader it removes those who are not meant to be there. An error means that it
// should be called again soon. The voters must have been read after the members. Calls must not overlap.
func (g *Group) Conform(ctx context.Context, members []Member, voters []kafka.NodeID) error {
	s, wanted := g.server.Load(), slices.Contains(voters, g.config.Node)
	if s == nil && !wanted {
		return nil
	}
	if s == nil {
		if err := g.enrol(ctx); err != nil {
			return err
		}
		return errors.New("this node is a learner")
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	for _, member := range members {
		var err error
		switch self := member.ID == uint64(s.MemberID()); {
		case self && wanted && (member.Learner || g.misplaced(member)):
			err = g.amend(ctx, member)
		case !s.leads() || slices.Contains(voters, member.Node):
		case self:
			g.Resign(ctx, voters)
			err = errors.New("this node must pass on the leadership to be removed")
		default:
			g.config.Logger.Info("removing a voter", "node", member.Node)
			_, err = s.RemoveMember(ctx, member.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// misplaced reports whether the group has another address for this node, or the raft log still has the scheme from
// before TLS was turned on.
func (g *Group) misplaced(self Member) bool { return self.url != g.network.scheme+g.address }

func (g *Group) amend(ctx context.Context, self Member) error {
	link, err := g.Link(ctx)
	if err != nil {
		return err
	}
	if g.misplaced(self) {
		if _, err := link.MemberUpdate(ctx, self.ID, []string{g.network.scheme + g.address}); err != nil {
			return err
		}
	}
	if self.Learner {
		if _, err := link.MemberPromote(ctx, self.ID); err != nil {
			return err
		}
		g.config.Logger.Info("this node is now a voter")
	}
	return nil
}

// enrol starts this node's member as a learner, under a new identity.
func (g *Group) enrol(ctx context.Context) error {
	if g.hasRaftState() {
		return errors.New("this node's earlier member is still being retired")
	}
	if err := g.discardRaftState(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	name, err := g.newName()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*changeTimeout)
	defer cancel()
	link, err := g.Link(ctx)
	if err != nil {
		return err
	}
	var members []Member
	if err := g.ask(ctx, link.peer, enrolRoute, Member{Node: g.config.Node, Name: name, Address: g.address}, &members); err != nil {
		return err
	}
	return g.startServer(name, members, false)
}

// serveEnrol adds a learner in place of any member that its node had before, and answers with the members.
func (g *Group) serveEnrol(w http.ResponseWriter, r *http.Request) {
	var learner Member
	err := json.NewDecoder(io.LimitReader(r.Body, maxMessageBytes)).Decode(&learner)
	var members []Member
	if err == nil {
		members, err = g.admit(r.Context(), learner)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_ = json.NewEncoder(w).Encode(members)
}

func (g *Group) admit(ctx context.Context, learner Member) ([]Member, error) {
	s := g.server.Load()
	if s == nil || learner.Node == g.config.Node {
		return nil, fmt.Errorf("node %d cannot enrol node %d", g.config.Node, learner.Node)
	}
	if s.ClusterVersion() == nil {
		return nil, errors.New("the group has not yet agreed on its version of etcd")
	}
	urls, err := types.NewURLs([]string{g.network.scheme + learner.Address})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := s.LinearizableReadNotify(ctx); err != nil {
		return nil, err
	}
	for _, member := range s.members() {
		if member.Node == learner.Node {
			g.config.Logger.Warn("removing the raft member of a node that has lost its metadata", "node", member.Node)
			if _, err := s.RemoveMember(ctx, member.ID); err != nil {
				return nil, err
			}
		}
	}
	members, err := s.AddMember(ctx, *membership.NewMemberAsLearner(learner.Name, urls, learner.Name, new(time.Now())))
	return membersOf(members), err
}
