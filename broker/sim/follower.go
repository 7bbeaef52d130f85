package sim

import (
	"errors"
	"time"

	"varve/broker/replica"
	"varve/wire/kafka"
)

var errUnknownPartition = errors.New("the node does not know the partition")

// follower copies one partition from one leader, with one request in flight.
type follower struct {
	process   *process
	partition *replica.Partition
	leader    kafka.NodeID
	session   *session
	pending   *fetch
	failures  int
}

type fetch struct {
	follower    *follower
	at          replica.Position
	brokerEpoch int64
}

// session is the leader's side of a follower's connection. As in a real fetch session, the leader looks at the
// partition only if that or the follower's position has changed.
type session struct {
	server    *process
	partition *replica.Partition
	asked     replica.Position
	dirty     bool
	told      *replica.Edges
	parked    *fetch
}

// follow is the Follow of a [replica.Config]. An answer that is on its way to the last follower is still taken in.
func (p *process) follow(partition *replica.Partition, leader kafka.NodeID) {
	if delete(p.followers, partition); leader != kafka.NoNode {
		f := &follower{process: p, partition: partition, leader: leader}
		p.followers[partition] = f
		p.after(p.w.between(0, time.Millisecond), f.ask)
	}
}

func (f *follower) ask() {
	p := f.process
	at, ours := f.partition.Position(f.leader)
	if !ours || p.followers[f.partition] != f {
		return
	}
	server := p.w.node(f.leader).process
	if server == nil || server.set == nil {
		f.retry()
		return
	}
	if f.session == nil || f.session.server != server {
		f.session = &session{server: server, dirty: true}
	}
	request, s := &fetch{f, at, p.set.BrokerEpoch()}, f.session
	f.pending = request
	p.send(server.address(), server, func() { s.receive(request) })
	p.after(p.w.scenario.settings.ReplicaFetchWaitMax+requestTimeout, func() {
		if f.pending == request {
			f.pending, f.session = nil, nil
			f.retry()
		}
	})
}

func (f *follower) retry() {
	f.failures++
	f.process.after(min(firstPause<<min(f.failures-1, 5), time.Second), f.ask)
}

func (s *session) receive(request *fetch) {
	s.server.set.Heard(request.follower.process.node.id)
	s.dirty, s.asked, s.parked = s.dirty || s.asked != request.at, request.at, request
	if s.poll(); s.parked == nil {
		return
	}
	s.server.after(s.server.w.scenario.settings.ReplicaFetchWaitMax, func() {
		if s.parked == request {
			s.parked = nil
			s.answer(request, nil, nil)
		}
	})
}

// Changed implements [replica.Watcher].
func (s *session) Changed() chan<- struct{} {
	if !s.dirty && s.parked != nil {
		s.server.after(s.server.w.between(0, 200*time.Microsecond), s.poll)
	}
	s.dirty = true
	return nil
}

func (s *session) poll() {
	request, server, w := s.parked, s.server, s.server.w
	if request == nil || !s.dirty {
		return
	}
	s.dirty = false
	fetched, err := s.fetch(request)
	remarkable := err != nil || fetched.Given()
	if !remarkable && fetched.Len == 0 && s.told != nil && *s.told == fetched.Edges {
		return
	}
	s.parked, s.dirty, s.told = nil, s.dirty || remarkable || fetched.Len > 0, &fetched.Edges
	if remarkable {
		s.told = nil
	}
	answer := &replica.Answer{Edges: fetched.Edges, Redirect: fetched.Redirect}
	if err != nil || fetched.Len == 0 {
		s.answer(request, answer, err)
		return
	}
	// The bytes leave by sendfile, so they are read when the socket takes them and not when the answer was planned.
	wait, _ := w.transit(server.address(), request.follower.process.address())
	server.after(wait, func() {
		if _, leads := s.partition.Position(server.node.id); !leads {
			w.Reached[sentAfterDeposal]++
		}
		answer.Records, err = fetched.Bytes()
		fetched.Release()
		s.answer(request, answer, err)
	})
}

func (s *session) fetch(request *fetch) (replica.Fetched, error) {
	f, w := request.follower, s.server.w
	partition, err := s.server.replica(f.partition.ID())
	if err != nil {
		return replica.Fetched{}, err
	}
	if partition != s.partition {
		s.partition = partition
		partition.Watch(s, true)
	}
	return partition.Fetch(replica.Fetch{
		Position: w.Plant.position(request.at), Follower: f.process.node.id, BrokerEpoch: request.brokerEpoch,
		MaxBytes: int64(w.scenario.settings.ReplicaFetchMaxBytes), AtLeastOne: true,
	})
}

// answer sends the outcome of a request. Without news there is neither an answer nor an error.
func (s *session) answer(request *fetch, answer *replica.Answer, err error) {
	f := request.follower
	s.server.send(f.process.address(), f.process, func() {
		if f.pending != request {
			return
		}
		if f.pending = nil; err == nil && answer != nil {
			err = f.absorb(request.at, *answer)
		}
		if err != nil {
			f.retry()
			return
		}
		f.failures = 0
		f.ask()
	})
}

func (f *follower) absorb(asked replica.Position, answer replica.Answer) error {
	p := f.process
	l := p.w.auditor.ledgers[f.partition.ID()]
	switch at, ours := f.partition.Position(f.leader); {
	case !ours || at != asked:
	case answer.Restart != nil:
		l.restarting(p.node.id, asked.Offset, answer.Start)
	case answer.Diverging != nil:
		p.w.Reached[truncated]++
	}
	_, err := f.partition.Absorb(asked, answer)
	if err != nil && f.failures == 0 {
		p.say("%s: cannot take in the answer of n%d: %v", l, f.leader, err)
	}
	return err
}
