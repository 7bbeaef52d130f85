package fetcher

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"varve/broker/replica"
	"varve/wire"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// fetcher follows the partitions of one leader. Only touch is called from other goroutines.
type fetcher struct {
	Config
	leader kafka.NodeID

	mu      sync.Mutex
	touched map[*replica.Partition]bool
	// urgent is signalled when there is a partition that the fetch in progress does not ask for as it should.
	urgent chan struct{}

	followed map[kafka.PartitionID]*followed
	// stale holds the partitions whose position the leader's session may not have.
	stale                   map[kafka.PartitionID]*followed
	sessionID, sessionEpoch int32
	reviewedAt              time.Time
	responses               int64
}

type followed struct {
	*replica.Partition
	// asked is what the session has, if inSession.
	asked     replica.Position
	inSession bool
	// answeredIn counts to the last response that named the partition, so that one which names it twice does no harm.
	answeredIn int64
	// The partition is left out until resumeAt, after failures errors in a row or for a throttle.
	resumeAt time.Time
	failures int
}

func newFetcher(config Config, leader kafka.NodeID) *fetcher {
	return &fetcher{Config: config, leader: leader, touched: map[*replica.Partition]bool{}, urgent: make(chan struct{}, 1),
		followed: map[kafka.PartitionID]*followed{}, stale: map[kafka.PartitionID]*followed{}}
}

func (f *fetcher) touch(p *replica.Partition, urgent bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.touched[p] = true; urgent {
		select {
		case f.urgent <- struct{}{}:
		default:
		}
	}
}

func pauseAfter(failures int) time.Duration { return min(firstPause<<min(failures-1, 16), maxPause) }

func (f *fetcher) run(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		var pause <-chan time.Time
		if f.takeTouched(); len(f.followed) > 0 {
			answered, err := f.converse(ctx)
			if answered {
				failures = 0
			}
			if err == nil || errors.Is(err, errInterrupted) {
				continue
			}
			if failures++; failures == warnAfter && ctx.Err() == nil {
				f.Logger.Warn("cannot fetch from a leader; still trying", "leader", f.leader, "error", err)
			}
			pause = time.After(pauseAfter(failures))
		}
		select {
		case <-ctx.Done():
		case <-f.urgent:
		case <-pause:
		}
	}
}

func (f *fetcher) takeTouched() {
	f.mu.Lock()
	touched := f.touched
	if len(touched) > 0 {
		f.touched = map[*replica.Partition]bool{}
	} else {
		touched = nil
	}
	select {
	case <-f.urgent:
	default:
	}
	f.mu.Unlock()
	for p := range touched {
		entry := f.followed[p.ID()]
		if _, ours := p.Position(f.leader); ours && entry == nil {
			entry = &followed{Partition: p}
			f.followed[p.ID()] = entry
		} else if ours {
			entry.Partition, entry.resumeAt, entry.failures = p, time.Time{}, 0
		}
		if entry != nil {
			f.stale[p.ID()] = entry
		}
	}
}

// converse fetches over one connection until that fails or nothing is left to follow.
func (f *fetcher) converse(ctx context.Context) (answered bool, err error) {
	f.sessionID, f.sessionEpoch = 0, 0
	for id, entry := range f.followed {
		entry.inSession, f.stale[id] = false, entry
	}
	request := f.nextRequest()
	if len(f.followed) == 0 {
		return false, nil
	}
	leader := f.Image().Broker(f.leader)
	if leader == nil {
		return false, errors.New("the leader is not registered")
	}
	link, err := dial(ctx, leader.PeerAddress, f.TLS)
	if err != nil {
		return false, err
	}
	defer link.close()
	for len(f.followed) > 0 {
		response, err := link.fetch(ctx, request, f.urgent)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err != nil {
			return answered, err
		}
		answered, f.sessionID, f.sessionEpoch = true, response.SessionID, wire.NextSessionEpoch(f.sessionEpoch)
		f.absorb(response)
		f.takeTouched()
		request = f.nextRequest()
	}
	return answered, nil
}

// nextRequest names only what has changed since the last request of the session.
func (f *fetcher) nextRequest() *kmsg.FetchRequest {
	r := kmsg.NewPtrFetchRequest()
	r.Version, r.SessionID, r.SessionEpoch = fetchVersion, f.sessionID, f.sessionEpoch
	r.ReplicaState.ID, r.ReplicaState.Epoch = int32(f.Settings.NodeID), f.BrokerEpoch()
	r.MinBytes, r.MaxBytes = 1, int32(f.Settings.ReplicaFetchResponseMaxBytes)
	now, wait := time.Now(), f.Settings.ReplicaFetchWaitMax
	if now.Sub(f.reviewedAt) >= reviewInterval {
		f.reviewedAt = now
		maps.Copy(f.stale, f.followed)
	}
	for id, entry := range f.stale {
		at, ours := entry.Position(f.leader)
		paused := ours && entry.resumeAt.After(now) && (entry.failures > 0 || entry.HeldBack())
		switch {
		case ours && !paused:
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = id.Index, int64(at.Offset), int32(f.Settings.ReplicaFetchMaxBytes)
			p.CurrentLeaderEpoch, p.LastFetchedEpoch = int32(at.LeaderEpoch), int32(at.LastEpoch)
			if at.Discarding {
				p.LogStartOffset = int64(at.Start)
			}
			if !entry.inSession || entry.asked != at {
				wire.SetOffsets(&p.UnknownTags, wire.CleanedTag, at.Cleaned)
				if n := len(r.Topics); n == 0 || r.Topics[n-1].TopicID != id.Topic {
					r.Topics = append(r.Topics, kmsg.FetchRequestTopic{TopicID: id.Topic})
				}
				topic := &r.Topics[len(r.Topics)-1]
				topic.Partitions = append(topic.Partitions, p)
			}
			entry.asked, entry.inSession = at, true
		case entry.inSession:
			r.ForgottenTopics = append(r.ForgottenTopics, kmsg.FetchRequestForgottenTopic{TopicID: id.Topic, Partitions: []int32{id.Index}})
			entry.inSession = false
		}
		if paused {
			wait = min(wait, entry.resumeAt.Sub(now))
			continue
		}
		if delete(f.stale, id); !ours {
			delete(f.followed, id)
		}
	}
	r.MaxWaitMillis = int32((wait + time.Millisecond - 1).Milliseconds())
	return r
}

// absorb takes in a response. The logs that must be cut wait for several flushes each, so they do that side by side:
// an election can fork hundreds, and until the next fetch none of this leader's writes is acknowledged.
func (f *fetcher) absorb(response *kmsg.FetchResponse) {
	var cuts errgroup.Group
	cuts.SetLimit(maxCuts)
	f.responses++
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			reply := &topic.Partitions[i]
			id := kafka.PartitionID{Topic: topic.TopicID, Index: reply.Partition}
			entry := f.followed[id]
			if entry == nil || !entry.inSession || entry.answeredIn == f.responses {
				continue
			}
			f.stale[id], entry.answeredIn = entry, f.responses
			if answer := answerOf(reply); !answer.Given() {
				f.absorbOne(entry, reply.ErrorCode, answer)
				continue
			}
			cuts.Go(func() error {
				f.absorbOne(entry, reply.ErrorCode, answerOf(reply))
				return nil
			})
		}
	}
	_ = cuts.Wait() // each entry has its own failure
}

// absorbOne changes nothing of the fetcher but the entry.
func (f *fetcher) absorbOne(entry *followed, code int16, answer replica.Answer) {
	var pause time.Duration
	err := kerr.ErrorForCode(code)
	if err == nil {
		pause, err = entry.Absorb(entry.asked, answer)
	}
	if err == nil {
		entry.failures = 0
	} else {
		if entry.failures++; entry.failures == warnAfter {
			f.Logger.Warn("cannot copy a partition from its leader; still trying", "partition", entry.ID().String(), "leader", f.leader, "error", err)
		}
		pause = pauseAfter(entry.failures)
	}
	if pause > 0 {
		entry.resumeAt = time.Now().Add(pause)
	}
}

func answerOf(reply *kmsg.FetchResponseTopicPartition) replica.Answer {
	answer := replica.Answer{Records: reply.RecordBatches, Edges: replica.Edges{
		Start: kafka.Offset(reply.LogStartOffset), HighWatermark: kafka.Offset(reply.HighWatermark),
	}}
	if d := reply.DivergingEpoch; d.Epoch >= 0 {
		answer.Diverging = &segment.EpochStart{Epoch: kafka.LeaderEpoch(d.Epoch), Start: kafka.Offset(d.EndOffset)}
	}
	wire.ReadOffsets(&reply.UnknownTags, wire.CompactedTag, &answer.Compacted.Thinned, &answer.Compacted.Agreed)
	reply.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == wire.RestartTag {
			answer.Restart = value
		}
	})
	return answer
}
