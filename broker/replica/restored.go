package replica

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/batch"
	"varve/wire/segment"
)

// checkSequence lets a producer that has outlived its cluster go on after the batches that were not archived. Told
// that they are missing, some clients would stop for good.
func (p *Partition) checkSequence(b batch.Batch) (original segment.Written, repeat bool, err error) {
	original, repeat, err = p.log.CheckProducer(b)
	if cut := p.state.Cut; cut != nil && cut.Restored && errors.Is(err, kerr.OutOfOrderSequenceNumber) && p.log.SkipsLost(b, cut.End) {
		err = nil
	}
	return original, repeat, err
}

// introduce gives a partition a name in the bucket before it has records there, or a restore could not bring them back.
func (p *Partition) introduce(ctx context.Context) error {
	p.mu.Lock()
	due := p.set.Introduce != nil && p.term != nil && p.archive.End == 0 && p.set.archiving.Load()
	p.mu.Unlock()
	if !due {
		return nil
	}
	return p.set.Introduce(ctx, p.id)
}
