package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/faults/history"
)

const (
	pollInterval = 150 * time.Millisecond
	// replayRecords in each pollInterval lets a replay catch up, and keeps it in the archive for most of the run.
	replayRecords = 300
)

// offsets has one for each of some partitions.
type offsets = map[history.Partition]int64

// reader says how a consumer reads topics from their start.
type reader struct {
	name, rack string
	topics     []Topic
	// limit is the most records in one pollInterval. With 0 it reads as fast as it can.
	limit            int
	committed, final bool
}

// consumer notes what one client reads.
type consumer struct {
	*Workload
	name   string
	born   time.Duration
	passes map[history.Partition]*history.Pass
}

func (w *Workload) newConsumer(name string) consumer {
	return consumer{w, name, w.recorder.Now(), map[history.Partition]*history.Pass{}}
}

// consumerOptions make a consumer report, and never paper over, an offset that has gone. It is shown markers, since a
// partition may end with one.
func consumerOptions(committed bool, topics ...Topic) []kgo.Opt {
	isolation := kgo.ReadUncommitted()
	if committed {
		isolation = kgo.ReadCommitted()
	}
	return []kgo.Opt{
		kgo.ConsumeTopics(names(topics)...), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords(),
		kgo.ConsumeStartOffset(kgo.NewOffset().At(0)), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxWait(500 * time.Millisecond), kgo.RecheckPreferredReplicaInterval(5 * time.Second),
	}
}

// tails are the consumers that stay for the whole run, at each isolation level in turn.
func (w *Workload) tails() (tails []reader) {
	for i, rack := range w.racksAndNone() {
		tails = append(tails, reader{name: fmt.Sprintf("the tail in rack %q", rack), rack: rack,
			topics: append(slices.Clone(w.Tables), w.Ledger), limit: maxBuffered, committed: i%2 == 0})
	}
	return tails
}

func (w *Workload) replay(ctx context.Context, round int, topics ...Topic) {
	racks := w.racksAndNone()
	r := reader{rack: racks[round%len(racks)], topics: topics, limit: replayRecords, committed: round%2 == 0}
	r.name = fmt.Sprintf("replay %d in rack %q", round, r.rack)
	if ends, err := w.ends(ctx, false, names(topics)...); err == nil {
		_ = w.readUpTo(ctx, ends, r) // it fails only once ctx has ended
	}
}

// readUpTo reads every partition from its start, up to ends or, if that is nil, until ctx ends.
func (w *Workload) readUpTo(ctx context.Context, ends offsets, r reader) error {
	c := w.newConsumer(r.name)
	for _, partition := range partitionsOf(r.topics...) {
		c.begin(history.Pass{Partition: partition, Committed: r.committed, Final: r.final})
	}
	client := w.client(append(consumerOptions(r.committed, r.topics...), kgo.Rack(r.rack))...)
	defer client.Close()
	for {
		c.note(client.PollRecords(ctx, r.limit))
		if behind := w.behind(r.name, ends, r.topics...); ends != nil && behind == nil || ctx.Err() != nil {
			return behind
		}
		if r.limit > 0 {
			sleep(ctx, pollInterval)
		}
	}
}

func (c consumer) begin(pass history.Pass) {
	pass.Consumer, c.passes[pass.Partition] = c.name, &pass
	c.recorder.With(func(h *history.History) { h.Passes = append(h.Passes, &pass) })
}

// note adds a poll to the passes.
func (c consumer) note(fetches kgo.Fetches) {
	c.checkErrors(c.name, fetches)
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if len(fetched.Records) == 0 {
			return
		}
		partition, poll := history.Partition{Topic: fetched.Topic, Index: fetched.Partition}, history.Poll{Span: c.recorder.Since(c.born)}
		for _, record := range fetched.Records {
			if !record.Attrs.IsControl() {
				poll.Records = append(poll.Records, history.Record{Offset: record.Offset, Value: valueOf(record)})
			}
		}
		pass := c.passes[partition]
		c.recorder.With(func(*history.History) { pass.Polls = append(pass.Polls, poll) })
		c.reach(c.name, partition, fetched.Records[len(fetched.Records)-1].Offset+1)
	})
}

// checkErrors lets a consumer meet any error but one that says that its records have gone.
func (w *Workload) checkErrors(consumer string, fetches kgo.Fetches) {
	fetches.EachError(func(topic string, index int32, err error) {
		_, lost := errors.AsType[*kgo.ErrDataLoss](err)
		if lost || errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.UnknownServerError) {
			w.complain(consumer, history.Partition{Topic: topic, Index: index}, err)
		}
	})
}

// reach notes that a consumer, or some member of a group, is done with all below an offset.
func (w *Workload) reach(consumer string, partition history.Partition, offset int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reached[consumer] == nil {
		w.reached[consumer] = offsets{}
	}
	w.reached[consumer][partition] = max(w.reached[consumer][partition], offset)
}

// behind says where a consumer has yet to reach the ends.
func (w *Workload) behind(consumer string, ends offsets, topics ...Topic) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, partition := range partitionsOf(topics...) {
		if at := w.reached[consumer][partition]; at < ends[partition] {
			err = errors.Join(err, fmt.Errorf("%s is at offset %d of %d in %s", consumer, at, ends[partition], partition))
		}
	}
	return err
}
