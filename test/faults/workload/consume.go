package workload

import (
	"context"
	"errors"
	"fmt"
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

// reader says how a consumer reads the topic from its start.
type reader struct {
	name, rack string
	// limit is the most records in one pollInterval. With 0 it reads as fast as it can.
	limit int
	final bool
}

// consumerOptions make a consumer report, and never paper over, an offset that has gone.
func consumerOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumeStartOffset(kgo.NewOffset().At(0)), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxWait(500 * time.Millisecond), kgo.RecheckPreferredReplicaInterval(5 * time.Second),
	}
}

func tailName(rack string) string { return fmt.Sprintf("the tail in rack %q", rack) }

func (w *Workload) tail(ctx context.Context, rack string) {
	_ = w.readUpTo(ctx, nil, reader{name: tailName(rack), rack: rack, limit: maxBuffered}) // it ends only with ctx
}

func (w *Workload) replay(ctx context.Context, round int) {
	racks := w.racksAndNone()
	rack := racks[round%len(racks)]
	if ends, err := w.ends(ctx); err == nil {
		// It fails only once ctx has ended.
		_ = w.readUpTo(ctx, ends, reader{name: fmt.Sprintf("replay %d in rack %q", round, rack), rack: rack, limit: replayRecords})
	}
}

// readUpTo reads every partition from its start, up to ends or, if that is nil, until ctx ends.
func (w *Workload) readUpTo(ctx context.Context, ends []int64, r reader) error {
	client := w.client(append(consumerOptions(), kgo.ConsumeTopics(w.Topic), kgo.Rack(r.rack))...)
	defer client.Close()
	passes := map[int32]*history.Pass{}
	for partition := range w.Partitions {
		passes[partition] = w.begin(history.Pass{Consumer: r.name, Partition: partition, Final: r.final})
	}
	for {
		w.note(r.name, client.PollRecords(ctx, r.limit), passes)
		var behind []error
		for partition, end := range ends {
			if at := position(passes[int32(partition)]); at < end {
				behind = append(behind, stuck(r.name, partition, at, end))
			}
		}
		if ends != nil && len(behind) == 0 || ctx.Err() != nil {
			return errors.Join(behind...)
		}
		if r.limit > 0 {
			sleep(ctx, pollInterval)
		}
	}
}

func (w *Workload) begin(pass history.Pass) *history.Pass {
	w.recorder.With(func(h *history.History) { h.Passes = append(h.Passes, &pass) })
	return &pass
}

// note adds a poll to the passes. A consumer may meet any error but one that says that its records have gone.
func (w *Workload) note(consumer string, fetches kgo.Fetches, passes map[int32]*history.Pass) {
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		_, lost := errors.AsType[*kgo.ErrDataLoss](fetched.Err)
		if lost || errors.Is(fetched.Err, kerr.OffsetOutOfRange) || errors.Is(fetched.Err, kerr.UnknownServerError) {
			w.complain(consumer, fetched.Partition, fetched.Err)
		}
		if len(fetched.Records) == 0 {
			return
		}
		poll := history.Poll{Ended: w.recorder.Now()}
		for _, record := range fetched.Records {
			poll.Records = append(poll.Records, history.Record{Offset: record.Offset, Value: valueOf(record.Value)})
		}
		pass := passes[fetched.Partition]
		w.recorder.With(func(*history.History) { pass.Polls = append(pass.Polls, poll) })
	})
}

// position is the offset that a pass is due next.
func position(pass *history.Pass) int64 {
	if len(pass.Polls) == 0 {
		return pass.From
	}
	records := pass.Polls[len(pass.Polls)-1].Records
	return records[len(records)-1].Offset + 1
}

func stuck(consumer string, partition int, at, end int64) error {
	return fmt.Errorf("%s is at offset %d of %d in partition %d", consumer, at, end, partition)
}

// behind lists where the tails and the group have yet to reach the ends.
func (w *Workload) behind(ends []int64) (behind []error) {
	reached := map[string][]int64{readingGroup: make([]int64, len(ends))}
	for _, rack := range w.racksAndNone() {
		reached[tailName(rack)] = make([]int64, len(ends))
	}
	w.recorder.With(func(h *history.History) {
		for _, pass := range h.Passes {
			if positions := reached[pass.Consumer]; positions != nil {
				positions[pass.Partition] = max(positions[pass.Partition], position(pass))
			}
		}
	})
	for consumer, positions := range reached {
		for partition, at := range positions {
			if at < ends[partition] {
				behind = append(behind, stuck(consumer, partition, at, ends[partition]))
			}
		}
	}
	return behind
}
