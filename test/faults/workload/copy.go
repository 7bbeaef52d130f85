package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/faults/history"
)

const (
	copyingGroup = "copiers"
	copyInterval = 400 * time.Millisecond
	// maxCopies is what one transaction takes on.
	maxCopies = 1000
)

// copier is one life of a member of the group that copies the ledger exactly once.
type copier struct {
	transactor
	session *kgo.GroupTransactSession
}

// copyLedger consumes, transforms and produces until its time is up or it meets an error.
func (w *Workload) copyLedger(ctx context.Context, f flow, round int) {
	c := &copier{transactor: transactor{Workload: w, name: fmt.Sprintf("copier %d (%s)", round, f), id: "copier, " + string(f), flow: f}}
	options := w.clientOptions()
	if f == version2 { // so the group keeps changing its protocol
		options = append(options, kgo.ServerSideBalancer())
	}
	var err error
	c.session, err = kgo.NewGroupTransactSession(slices.Concat(options, c.options(longTimeout), consumerOptions(true, w.Ledger),
		w.groupOptions(copyingGroup, func(from history.Bookmark) { w.reach(copyingGroup, from.Partition, from.Offset) }))...)
	if err != nil {
		panic(err) // as in Workload.client
	}
	c.client = c.session.Client()
	defer c.session.Close()
	if _, _, err := c.client.ProducerID(ctx); err != nil { // which ends what the last life left open
		return
	}
	ctx, cancel := lifetime(ctx, round+2)
	defer cancel()
	for pause := copyInterval; sleep(ctx, pause) && c.mayGoOn(); {
		fetches := c.session.PollRecords(ctx, maxCopies)
		if w.checkErrors(c.name, fetches); fetches.NumRecords() > 0 && c.copy(fetches.Records()) != nil {
			return
		}
		if pause = copyInterval; fetches.NumRecords() > maxCopies/10 {
			pause = 0 // it is behind
		}
	}
}

// copy runs one transaction. After an abort, its own or one that a rebalance forces, the session reads the records again.
func (c *copier) copy(originals []*kgo.Record) error {
	if err := c.session.Begin(); err != nil {
		return err
	}
	transaction := &history.Transaction{Outcome: history.Failed}
	var sends []history.Send
	for _, original := range originals {
		if !original.Attrs.IsControl() {
			to := history.Partition{Topic: c.Copies.Name, Index: original.Partition % c.Copies.Partitions}
			sends = append(sends, history.Send{Producer: c.name, Partition: to, Transaction: transaction, CopyOf: valueOf(original)})
		}
	}
	if err := c.write(sends...); err != nil {
		return err
	}
	if rand.N(10) == 0 {
		_, err := c.session.End(c.open, kgo.TryAbort)
		return err
	}
	next := offsets{}
	ctx := kgo.PreTxnCommitFnContext(c.open, func(request *kmsg.TxnOffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for _, p := range topic.Partitions {
				next[history.Partition{Topic: topic.Topic, Index: p.Partition}] = p.Offset
			}
		}
		return nil
	})
	c.askCommit(transaction)
	committed, err := c.session.End(ctx, kgo.TryCommit)
	c.noteCommits(history.Commit{Bookmark: history.Bookmark{Span: c.recorder.Since(transaction.CommitAsked), Group: copyingGroup}, Transaction: transaction}, next)
	switch {
	case committed:
		c.decide(transaction, history.Succeeded)
		c.count(c.flow.does(copiedBatches))
		for partition, offset := range next {
			c.reach(copyingGroup, partition, offset)
		}
	case err == nil:
		c.decide(transaction, history.Failed)
	}
	return err
}
