package quorum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
)

// start decides what this node is. One without raft state founds the group only together with every other listed
// voter, and under a name that is new with its folder. So a voter that lost its folder can neither found a second
// group nor be taken for the member it was: it finds the group, and is a non-member until it enrols again.
func (g *Group) start(ctx context.Context) error {
	if err := g.discardStillborn(); err != nil {
		return err
	}
	if g.hasRaftState() {
		name, err := g.storedName()
		if err != nil {
			return err
		}
		return g.startServer(name, nil, false)
	}
	if left, err := g.recallGroup(); left || err != nil {
		return err
	}
	listed := len(g.config.Voters) == 0 || slices.ContainsFunc(g.config.Voters, func(v Voter) bool { return v.ID == g.config.Node })
	if !listed {
		return nil
	}
	name, err := g.standAsCandidate()
	if err != nil {
		return err
	}
	for complain := time.Now().Add(complainInterval); ; {
		founders, running, err := g.canvass(ctx, name)
		switch {
		case running != nil && g.isLateFounder(name, running):
			return g.startServer(name, running.Members, true)
		case running != nil:
			return g.dropCandidacy()
		case err == nil:
			return g.startServer(name, founders, true)
		case time.Now().After(complain):
			complain = time.Now().Add(complainInterval)
			g.config.Logger.Warn("waiting for the other voters: all must be up for the first start", "cause", err)
		}
		if !pause(ctx, askInterval) {
			return fmt.Errorf("all voters must be up for the first start: %w", errors.Join(err, ctx.Err()))
		}
	}
}

// isLateFounder reports whether the running group was founded with this name, and still has just its founders.
func (g *Group) isLateFounder(name string, running *hello) bool {
	initial, err := g.initialCluster(running.Members)
	if err != nil || initial[name] == nil {
		return false
	}
	cluster, err := membership.NewClusterFromURLsMap(g.etcdLogger, initial.String(), initial)
	return err == nil && uint64(cluster.ID()) == running.Cluster
}

// canvass asks the other listed voters. It returns the answer of one that is running in a group, or else
// the candidates, with an error unless all are.
func (g *Group) canvass(ctx context.Context, name string) (candidates []Member, running *hello, err error) {
	candidates = []Member{{Node: g.config.Node, Name: name, Address: g.address}}
	others := g.otherListed()
	answers := g.greetAll(ctx, addressesOf(others))
	for range others {
		switch answer := <-answers; {
		case answer.err != nil:
			err = errors.Join(err, answer.err)
		case len(answer.Members) > 0:
			return nil, &answer.hello, nil
		case !slices.Contains(others, Member{Node: answer.Node, Address: answer.asked}):
			err = errors.Join(err, fmt.Errorf("%s is node %d, which is not what --voters says", answer.asked, answer.Node))
		case answer.Candidate == "":
			err = errors.Join(err, fmt.Errorf("node %d is neither a member of a group nor founding one", answer.Node))
		default:
			candidates = append(candidates, Member{Node: answer.Node, Name: answer.Candidate, Address: answer.Address})
		}
	}
	return candidates, nil, err
}
