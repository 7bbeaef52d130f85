package quorum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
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
		case slices.ContainsFunc(running, func(m Member) bool { return m.Name == name && !m.Learner }):
			return g.startServer(name, running, false)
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

// canvass asks the other listed voters. It returns the members of a group that one of them is running in, or else
// the candidates, with an error unless all are.
func (g *Group) canvass(ctx context.Context, name string) (candidates, running []Member, err error) {
	candidates = []Member{{Node: g.config.Node, Name: name, Address: g.address}}
	others := g.otherListed()
	answers := g.greetAll(ctx, addressesOf(others))
	for range others {
		switch answer := <-answers; {
		case answer.err != nil:
			err = errors.Join(err, answer.err)
		case len(answer.Members) > 0:
			return nil, answer.Members, nil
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
