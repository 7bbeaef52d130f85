package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"varve/test/faults/history"
	"varve/wire/kafka"
)

// StopWriting waits for the outcome of every write and transaction, and then for each consumer to reach the end. The
// cluster must be whole. If ctx ends first, the workload is closed.
func (w *Workload) StopWriting(ctx context.Context) error {
	defer context.AfterFunc(ctx, w.close)()
	if w.writers.stop(); ctx.Err() != nil {
		return fmt.Errorf("the producers are stuck: %w", ctx.Err())
	}
	written := append(names(w.Tables), w.Ledger.Name)
	if err := w.awaitRest(ctx, written...); err != nil {
		return err
	}
	ends, err := w.ends(ctx, false, written...)
	if err != nil {
		return err
	}
	err = await(ctx, func() (behind error) {
		for _, tail := range w.tails() {
			behind = errors.Join(behind, w.behind(tail.name, ends, tail.topics...))
		}
		for _, g := range readingGroups() {
			behind = errors.Join(behind, w.behind(g.name, ends, w.Ledger))
		}
		return errors.Join(behind, w.behind(copyingGroup, ends, w.Ledger))
	})
	if err != nil {
		return fmt.Errorf("consumers are stuck: %w", err)
	}
	w.readers.stop()
	return w.awaitRest(ctx, w.Copies.Name, kafka.OffsetsTopic)
}

// await returns nil once there is no objection, or the last one when ctx ends.
func await(ctx context.Context, objection func() error) error {
	for {
		if err := objection(); err == nil || !sleep(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

// awaitRest waits for every transaction in the topics to end, and notes how that left them.
func (w *Workload) awaitRest(ctx context.Context, topics ...string) error {
	var rests []history.Rest
	defer w.recorder.With(func(h *history.History) { h.Rests = append(h.Rests, rests...) })
	return await(ctx, func() error {
		stable, err := w.ends(ctx, true, topics...)
		if err != nil {
			return err
		}
		ends, err := w.ends(ctx, false, topics...)
		if err != nil {
			return err
		}
		rests = nil
		for partition, end := range ends {
			if rests = append(rests, history.Rest{Partition: partition, LastStable: stable[partition], End: end}); stable[partition] != end {
				err = fmt.Errorf("a transaction stays open in %s", partition)
			}
		}
		return err
	})
}

// ReadBack reads every topic at both isolation levels, and every group's offsets, after StopWriting. Since each replica
// compacts for itself, it then reads the tables from every rack.
func (w *Workload) ReadBack(ctx context.Context) error {
	all := append(slices.Clone(w.Tables), w.Ledger, w.Copies)
	ends, err := w.ends(ctx, false, names(all)...)
	readers := []reader{{name: "the final read", topics: all}, {name: "the final committed read", topics: all, committed: true}}
	for _, rack := range w.Racks {
		readers = append(readers, reader{name: fmt.Sprintf("the final read in rack %q", rack), rack: rack, topics: w.Tables, committed: true})
	}
	for _, r := range readers {
		if r.final = true; err == nil {
			err = w.readUpTo(ctx, ends, r)
		}
	}
	return errors.Join(err, w.fetchBookmarks(ctx))
}
