package replica

import (
	"context"
	"errors"
	"fmt"

	"varve/metadata/model"
)

// Chore is a kind of work that waits for I/O. Each looks at the partition afresh and does whatever of its kind is due.
type Chore int

// The chores. They are apart so that one kind of slow I/O holds up no other.
const (
	// Flush makes the log durable for writes that wait.
	Flush Chore = iota
	// Tidy checkpoints the log, applies retention to it, and removes it when it is no longer wanted.
	Tidy
	// Report writes to the metadata store: changes of the ISR, a failed log, the log's end.
	Report
	// Archive uploads sealed segments and applies retention in the bucket.
	Archive
	// Restore starts a new leader's log from the archive.
	Restore
	// Announce tells a coordinator that its partition was won or lost.
	Announce
	// Compact makes a pass of the cleaner over the log.
	Compact
	// Rewrite takes a step in compacting or merging the objects in the bucket.
	Rewrite

	// ChoreCount is the number of kinds.
	ChoreCount
)

func (c Chore) String() string {
	return [...]string{"flush", "tidy", "report", "archive", "restore", "announce", "compact", "rewrite"}[c]
}

// Do runs a chore. After an error it should be run again, following a pause.
func (p *Partition) Do(ctx context.Context, chore Chore) error {
	defer p.stir()
	switch chore {
	case Flush:
		return p.flush()
	case Tidy:
		return p.tidy()
	case Report:
		return p.report(ctx)
	case Archive:
		return p.tendArchive(ctx)
	case Restore:
		return p.restore(ctx)
	case Announce:
		p.announce()
		return nil
	case Compact:
		return p.compact(ctx)
	case Rewrite:
		return p.rewrite(ctx)
	default:
		return fmt.Errorf("unknown chore %d", chore)
	}
}

// commit builds a transaction from the newest image until it is applied or refused, and takes in the result.
func (p *Partition) commit(ctx context.Context, build func(*model.Image) (model.Txn, error)) error {
	store := p.set.Metadata
	for {
		txn, err := build(store.Image())
		if err == nil && !txn.Empty() {
			if err = store.Commit(ctx, txn); errors.Is(err, model.ErrConflict) {
				continue
			}
		}
		p.Refresh(store.Image())
		return err
	}
}
