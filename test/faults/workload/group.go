package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/faults/history"
)

const (
	// SessionTimeout and HeartbeatInterval are what the cluster must allow its groups, and set for those of KIP-848.
	SessionTimeout    = 4 * time.Second
	HeartbeatInterval = 500 * time.Millisecond

	receiptInterval = 200 * time.Millisecond
	// groupsPerFetch keeps a request for offsets small.
	groupsPerFetch = 200
)

// readingGroup is a group that reads the ledger.
type readingGroup struct {
	name      string
	committed bool
	protocol  []kgo.Opt
}

func readingGroups() []readingGroup {
	return []readingGroup{{name: "classic group"}, {name: "KIP-848 group", committed: true, protocol: []kgo.Opt{kgo.ServerSideBalancer()}}}
}

func (g readingGroup) does(what string) work { return work(g.name + ": " + what) }

// The work that is counted in each reading group.
const (
	leavers   = "members that read and left"
	vanishers = "members that read and vanished"
)

// groupOptions note each offset from which a member resumes, and tell resume of it.
func (w *Workload) groupOptions(group string, resume func(history.Bookmark)) []kgo.Opt {
	var assignedAt atomic.Int64
	return []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.Balancers(kgo.RangeBalancer()),
		kgo.SessionTimeout(SessionTimeout), kgo.RebalanceTimeout(SessionTimeout), kgo.HeartbeatInterval(HeartbeatInterval),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { assignedAt.Store(int64(w.recorder.Now())) }),
		kgo.OnOffsetsFetched(func(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					bookmark := history.Bookmark{Span: w.recorder.Since(time.Duration(assignedAt.Load())), Group: group,
						Partition: history.Partition{Topic: topic.Topic, Index: p.Partition}, Offset: p.Offset}
					w.noteFetched(bookmark)
					resume(bookmark)
				}
			}
			return nil
		}),
	}
}

// beMember is the life of one member of a group, which commits after each poll. In the end it leaves, or it vanishes
// without a word.
func (w *Workload) beMember(ctx context.Context, g readingGroup, vanish bool) {
	var mu sync.Mutex
	c := w.newConsumer(g.name)
	// A member fetches the offset of each partition that it is given, so that is where passes begin.
	resume := func(from history.Bookmark) {
		mu.Lock()
		defer mu.Unlock()
		c.begin(history.Pass{Partition: from.Partition, From: max(from.Offset, 0), Committed: g.committed})
	}
	connected, disconnect := context.WithCancel(w.open)
	defer disconnect()
	client := w.client(slices.Concat(consumerOptions(g.committed, w.Ledger), w.groupOptions(g.name, resume), g.protocol,
		[]kgo.Opt{kgo.WithContext(connected), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll()})...)
	defer client.CloseAllowingRebalance()
	read, end := false, leavers
	for sleep(ctx, pollInterval) {
		fetches := client.PollFetches(ctx)
		mu.Lock()
		c.note(fetches)
		mu.Unlock()
		next := offsets{}
		fetches.EachRecord(func(record *kgo.Record) { next[partitionOf(record)] = record.Offset + 1 })
		if len(next) > 0 {
			read = true
			w.commit(g.name, next, func(ctx context.Context) error { return client.CommitRecords(ctx, fetches.Records()...) })
		}
		client.AllowRebalance()
	}
	if vanish && w.writers.ctx.Err() == nil { // later it would only hold up the end
		end = vanishers
		disconnect()
	}
	if read {
		w.count(g.does(end))
	}
}

// leaveReceipts commits once each for ever new groups. A reading group's next commit would soon hide a lost one;
// these stay lost, and they reach every coordinator.
func (w *Workload) leaveReceipts(ctx context.Context) {
	client := w.client()
	defer client.Close()
	for n := int64(0); sleep(ctx, receiptInterval); n++ {
		group, receipt := fmt.Sprintf("receipt-%d", n), kadm.Offsets{}
		receipt.AddOffset(w.Ledger.Name, 0, n, -1)
		w.commit(group, offsets{{Topic: w.Ledger.Name}: n}, func(ctx context.Context) error {
			return kadm.NewClient(client).CommitAllOffsets(ctx, group, receipt)
		})
	}
}

func (w *Workload) commit(group string, next offsets, send func(context.Context) error) {
	ctx, cancel := context.WithTimeout(w.open, attemptTimeout)
	defer cancel()
	began, outcome := w.recorder.Now(), history.Unknown
	if send(ctx) == nil {
		outcome = history.Succeeded
		w.count(offsetCommits)
	}
	w.noteCommits(history.Commit{Bookmark: history.Bookmark{Span: w.recorder.Since(began), Group: group}, Outcome: outcome}, next)
}

// noteCommits notes one attempt for each of its partitions.
func (w *Workload) noteCommits(commit history.Commit, next offsets) {
	w.recorder.With(func(h *history.History) {
		for commit.Partition, commit.Offset = range next {
			h.Commits = append(h.Commits, commit)
		}
	})
}

func (w *Workload) noteFetched(bookmark history.Bookmark) {
	w.recorder.With(func(h *history.History) { h.Fetched = append(h.Fetched, bookmark) })
}

// fetchBookmarks asks for the offsets of every group that has tried to commit.
func (w *Workload) fetchBookmarks(ctx context.Context) error {
	committed := map[string]bool{}
	w.recorder.With(func(h *history.History) {
		for _, commit := range h.Commits {
			committed[commit.Group] = true
		}
	})
	client := w.client()
	defer client.Close()
	for groups := range slices.Chunk(slices.Collect(maps.Keys(committed)), groupsPerFetch) {
		began := w.recorder.Now()
		fetched := kadm.NewClient(client).FetchManyOffsets(kadm.RequireStable(ctx), groups...)
		for _, group := range groups {
			if err := errors.Join(fetched[group].Err, fetched[group].Fetched.Error()); err != nil {
				return fmt.Errorf("fetching the offsets of group %s: %w", group, err)
			}
			for _, partition := range partitionsOf(w.Ledger) {
				bookmark := history.Bookmark{Span: w.recorder.Since(began), Group: group, Partition: partition, Offset: history.NoCommit}
				if offset, found := fetched[group].Fetched.Lookup(partition.Topic, partition.Index); found {
					bookmark.Offset = offset.At
				}
				w.noteFetched(bookmark)
			}
		}
	}
	return nil
}
