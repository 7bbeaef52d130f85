package compact

import (
	"varve/wire/batch"
	"varve/wire/segment"
)

// Run turns consecutive batches into fewer and smaller ones. It keeps its last batch, and the last of each leader
// epoch, even when they are empty: so it ends where it did, and a copy of it has the same history of epochs.
type Run struct {
	pass  *Pass
	write func(batch.Batch)
	// dropped stands in for the last batch that was added, if nothing was left of that.
	dropped batch.Batch
	aborts  segment.Aborts
}

// Run begins the log's next run. write is given each batch of the result, which is valid only during the call.
func (p *Pass) Run(write func(batch.Batch)) *Run {
	p.runExpiry = Expiry{}
	return &Run{pass: p, write: write}
}

// Expiry is [Pass.Expiry] for this run alone, until the next begins.
func (r *Run) Expiry() Expiry { return r.pass.runExpiry }

// Add takes in the next whole batch. An error means that its records cannot be read.
func (r *Run) Add(b batch.Batch) error {
	if r.dropped != nil && r.dropped.LeaderEpoch() != b.LeaderEpoch() {
		r.writeDropped()
	}
	left, err := r.pass.clean(b)
	if err != nil {
		return err
	}
	if r.dropped = nil; left == nil {
		r.dropped = b.Emptied()
		return nil
	}
	if b.IsControl() {
		if abort, ok := r.pass.abortAt(b); ok {
			r.aborts = append(r.aborts, abort)
		}
	}
	r.write(left)
	return nil
}

// Finish ends the run and returns the aborted transactions whose marker is still in it. The others must no longer be
// shown to readers, who would wait for the marker and skip that producer's later records.
func (r *Run) Finish() segment.Aborts {
	if r.dropped != nil {
		r.writeDropped()
	}
	return r.aborts
}

func (r *Run) writeDropped() {
	r.dropped.SetProducer(batch.NoProducer, -1, -1)
	r.write(r.dropped)
}
