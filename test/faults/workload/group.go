package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/faults/history"
)

const (
	readingGroup    = "readers"
	sessionTimeout  = 6 * time.Second
	receiptInterval = 200 * time.Millisecond
	// groupsPerFetch keeps a request for offsets small.
	groupsPerFetch = 200
)

// beMember is the life of one member of the group, which commits after each poll.
func (w *Workload) beMember(ctx context.Context) {
	var mu sync.Mutex
	passes, born := map[int32]*history.Pass{}, w.recorder.Now()
	// An eager balancer fetches the offset of every partition after each rebalance, so that is where passes begin.
	resume := func(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
		mu.Lock()
		defer mu.Unlock()
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				w.noteFetched(history.Bookmark{Span: w.recorder.Since(born), Group: readingGroup, Partition: p.Partition, Offset: p.Offset})
				passes[p.Partition] = w.begin(history.Pass{Consumer: readingGroup, Partition: p.Partition, From: max(p.Offset, 0)})
			}
		}
		return nil
	}
	client := w.client(append(consumerOptions(), kgo.ConsumeTopics(w.Topic), kgo.ConsumerGroup(readingGroup),
		kgo.Balancers(kgo.RangeBalancer()), kgo.OnOffsetsFetched(resume), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(sessionTimeout), kgo.HeartbeatInterval(500*time.Millisecond))...)
	defer client.CloseAllowingRebalance()
	ctx, cancel := lifetime(ctx)
	defer cancel()
	for sleep(ctx, pollInterval) {
		fetches := client.PollFetches(ctx)
		mu.Lock()
		w.note(readingGroup, fetches, passes)
		mu.Unlock()
		next := map[int32]int64{}
		fetches.EachRecord(func(record *kgo.Record) { next[record.Partition] = record.Offset + 1 })
		if len(next) > 0 {
			w.commit(readingGroup, next, func(ctx context.Context) error { return client.CommitRecords(ctx, fetches.Records()...) })
		}
		client.AllowRebalance()
	}
}

// leaveReceipts commits once each for ever new groups. The reading group's next commit would soon hide a lost one;
// these stay lost, and they reach every coordinator.
func (w *Workload) leaveReceipts(ctx context.Context) {
	client := w.client()
	defer client.Close()
	for n := int64(0); sleep(ctx, receiptInterval); n++ {
		group, offsets := fmt.Sprintf("receipt-%d", n), kadm.Offsets{}
		offsets.AddOffset(w.Topic, 0, n, -1)
		w.commit(group, map[int32]int64{0: n}, func(ctx context.Context) error {
			return kadm.NewClient(client).CommitAllOffsets(ctx, group, offsets)
		})
	}
}

func (w *Workload) commit(group string, offsets map[int32]int64, send func(context.Context) error) {
	ctx, cancel := context.WithTimeout(w.open, attemptTimeout)
	defer cancel()
	began, outcome := w.recorder.Now(), history.Unknown
	if send(ctx) == nil {
		outcome = history.Succeeded
	}
	w.recorder.With(func(h *history.History) {
		for partition, offset := range offsets {
			bookmark := history.Bookmark{Span: w.recorder.Since(began), Group: group, Partition: partition, Offset: offset}
			h.Commits = append(h.Commits, history.Commit{Bookmark: bookmark, Outcome: outcome})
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
		fetched := kadm.NewClient(client).FetchManyOffsets(ctx, groups...)
		for _, group := range groups {
			if err := errors.Join(fetched[group].Err, fetched[group].Fetched.Error()); err != nil {
				return fmt.Errorf("fetching the offsets of group %s: %w", group, err)
			}
			for partition := range w.Partitions {
				bookmark := history.Bookmark{Span: w.recorder.Since(began), Group: group, Partition: partition, Offset: history.NoCommit}
				if offset, found := fetched[group].Fetched.Lookup(w.Topic, partition); found {
					bookmark.Offset = offset.At
				}
				w.noteFetched(bookmark)
			}
		}
	}
	return nil
}
