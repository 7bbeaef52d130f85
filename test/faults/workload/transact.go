package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"varve/test/faults/history"
)

const (
	// shortTimeout is for how long an abandoned transaction holds up readers and uploads. Producers that abandon none
	// have longTimeout, so that they get somewhere on a busy machine.
	shortTimeout, longTimeout = 3 * time.Second, 20 * time.Second
	// minTransactions in each life let a request of one arrive in the next.
	minTransactions = 2
	// transactionPause comes before each transaction and in its middle, where consumers could see too much.
	transactionPause = 70 * time.Millisecond
)

// flow is one of Kafka's two ways to run a transaction.
type flow string

const (
	oldFlow  flow = "old flow"
	version2 flow = "version 2"
)

func flows() []flow { return []flow{oldFlow, version2} }

func (f flow) does(what string) work { return work(string(f) + ": " + what) }

// The work that is counted in each flow. Only version 2 is safe from a late EndTxn.
const (
	commits       = "transactions committed"
	aborts        = "transactions aborted"
	zombies       = "zombies refused"
	abandonments  = "transactions left to time out"
	lateProduces  = "late Produce requests answered"
	lateEnds      = "late EndTxn requests answered"
	copiedBatches = "transactions committed with offsets"
)

// transactor is one life of a transactional producer.
type transactor struct {
	*Workload
	line
	name, id string
	flow     flow
	client   *kgo.Client
}

func (t *transactor) options(timeout time.Duration) []kgo.Opt {
	options := append(t.line.options(), kgo.TransactionalID(t.id), kgo.TransactionTimeout(timeout))
	if t.flow == oldFlow {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
		options = append(options, kgo.MaxVersions(versions))
	}
	return append(options, producerOptions()...)
}

// mayGoOn is false once a request of the old flow could arrive in the next transaction and count for it. The
// successor's epoch makes it harmless.
func (t *transactor) mayGoOn() bool { return t.flow == version2 || !t.astray.Load() }

// transact is the life of a producer that writes to several partitions at once. After some transactions, or at its first
// error, it stops. Two lives share an id: the first ends as a zombie, and the second just goes, so that nothing but
// the timeout ends what it left open.
func (w *Workload) transact(ctx context.Context, f flow, round int) {
	t := &transactor{Workload: w, name: fmt.Sprintf("transactor %d (%s)", round, f), id: fmt.Sprintf("%s %d", f, round/2), flow: f}
	zombie, timeout := round%2 == 0, shortTimeout
	if zombie {
		timeout = longTimeout
	}
	t.client = w.client(t.options(timeout)...)
	defer t.client.Close()
	life, cancel := lifetime(ctx, round/4)
	defer cancel()
	for n := 0; (n < minTransactions || life.Err() == nil) && sleep(ctx, transactionPause); n++ {
		if t.commitOrAbort(round/2+n) != nil || !t.mayGoOn() {
			return
		}
	}
	if ctx.Err() != nil {
		return
	}
	if transaction, err := t.begin(); err == nil && zombie {
		t.becomeZombie(transaction)
	} else if err == nil {
		w.count(f.does(abandonments))
	}
}

// begin leaves a transaction open, with some acknowledged records.
func (t *transactor) begin() (*history.Transaction, error) {
	transaction := &history.Transaction{Outcome: history.Failed}
	if _, _, err := t.client.ProducerID(t.open); err != nil {
		return nil, err
	}
	if err := t.client.BeginTransaction(); err != nil {
		return nil, err
	}
	return transaction, t.writeSome(transaction)
}

// writeSome always writes to the ledger, where no compaction can hide whether the transaction committed.
func (t *transactor) writeSome(transaction *history.Transaction) error {
	to := func(topics ...Topic) history.Send {
		return history.Send{Producer: t.name, Partition: anyOf(partitionsOf(topics...)), Transaction: transaction}
	}
	return t.write(to(t.Ledger), to(t.Ledger), t.keyed(to(t.Tables...)))
}

// write returns nil once all of the sends are acknowledged.
func (t *transactor) write(sends ...history.Send) error {
	records, conclusions := make([]*kgo.Record, len(sends)), map[*kgo.Record]func(history.Outcome, int64){}
	for i, send := range sends {
		record, conclude := t.send(send)
		records[i], conclusions[record] = record, conclude
	}
	results := t.client.ProduceSync(t.open, records...)
	for _, result := range results {
		if result.Err == nil {
			conclusions[result.Record](history.Succeeded, result.Record.Offset)
		}
	}
	return results.FirstErr()
}

// commitOrAbort runs one transaction. A request that was held back from the last arrives in the middle of it.
func (t *transactor) commitOrAbort(step int) error {
	late := t.held.Swap(nil)
	if step%4 == 0 {
		t.wanted.Store(new(kmsg.Produce))
	} else if step%2 == 1 && t.flow == version2 {
		t.wanted.Store(new(kmsg.EndTxn))
	}
	transaction, err := t.begin()
	if err != nil {
		return err
	}
	if late != nil && late.deliver() == nil {
		t.count(t.flow.does(map[kmsg.Key]string{kmsg.Produce: lateProduces, kmsg.EndTxn: lateEnds}[late.key]))
	}
	sleep(t.open, transactionPause)
	if err := t.writeSome(transaction); err != nil {
		return err
	}
	done := aborts
	if step%3 == 1 {
		err = t.client.EndTransaction(t.open, kgo.TryAbort)
	} else {
		done, err = commits, t.commit(transaction)
	}
	if err == nil {
		t.count(t.flow.does(done))
	}
	return err
}

func (t *transactor) commit(transaction *history.Transaction) error {
	t.askCommit(transaction)
	err := t.client.EndTransaction(t.open, kgo.TryCommit)
	if err == nil {
		t.decide(transaction, history.Succeeded)
	}
	return err
}

func (t *transactor) askCommit(transaction *history.Transaction) {
	t.recorder.With(func(*history.History) {
		transaction.Outcome, transaction.CommitAsked = history.Unknown, t.recorder.Now()
	})
}

func (t *transactor) decide(transaction *history.Transaction, outcome history.Outcome) {
	t.recorder.With(func(*history.History) { transaction.Outcome = outcome })
}

// becomeZombie has the id given to a newcomer behind the client's back, and then goes on with the transaction.
func (t *transactor) becomeZombie(transaction *history.Transaction) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &t.id, int32(shortTimeout.Milliseconds())
	response, err := request.RequestWith(t.open, t.client)
	for err == nil && response.ErrorCode == kerr.ConcurrentTransactions.Code { // the broker has waited a second
		response, err = request.RequestWith(t.open, t.client)
	}
	if err != nil || response.ErrorCode != 0 {
		return
	}
	t.recorder.With(func(*history.History) { transaction.Fenced = t.recorder.Now() })
	if rand.N(2) == 0 {
		err = t.writeSome(transaction)
	}
	if err == nil {
		err = t.commit(transaction)
	}
	if errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) {
		t.count(t.flow.does(zombies))
	}
}
