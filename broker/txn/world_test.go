package txn

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/broker/shard"
	"varve/broker/shard/shardtest"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// world is one machine with a log whose appends and acknowledgements the test decides on.
type world struct {
	t       *testing.T
	limits  limits
	machine *machine
	epoch   kafka.LeaderEpoch
	now     time.Time

	log     []batch.Batch // of one record each
	acked   int
	holding bool  // appends are acknowledged only by ack
	refusal error // of appends
	owed    []status
	lastID  int64
	waiting *shardtest.Waiting // requests to the present machine that have no reply yet

	onAppend, onOwed func(status)
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, limits: defaultLimits(), now: time.Unix(1_700_000_000, 0), onAppend: func(status) {}, onOwed: func(status) {}}
	w.reload(0)
	return w
}

func (w *world) step(event func()) {
	for {
		w.machine.Step(w.now, w.append, event)
		for _, s := range w.machine.owed {
			w.onOwed(s)
		}
		w.owed, w.machine.owed, w.machine.notices = append(w.owed, w.machine.owed...), nil, nil
		if w.holding || w.acked == len(w.log) {
			return
		}
		event = w.acknowledgeOne
	}
}

func (w *world) acknowledgeOne() {
	w.acked = min(w.acked+1, len(w.log))
	w.machine.Acknowledge(kafka.Offset(w.acked))
}

func (w *world) append(b batch.Batch) (kafka.Offset, error) {
	if w.refusal != nil {
		return 0, w.refusal
	}
	w.log = append(w.log, b)
	require.NoError(w.t, b.Records(func(raw batch.Record) bool {
		s, err := decodeStatus(raw.Key, raw.Value)
		require.NoError(w.t, err)
		w.onAppend(s)
		return true
	}))
	return kafka.Offset(len(w.log)), nil
}

// pass lets time pass, stopping at each timer.
func (w *world) pass(d time.Duration) {
	until := w.now.Add(d)
	for at := w.machine.WakeAt(); !at.IsZero() && !at.After(until); at = w.machine.WakeAt() {
		if at.After(w.now) {
			w.now = at
		}
		w.step(func() {})
	}
	w.now = until
}

// reload starts a new machine on the log, of whose unacknowledged records only the first keep survive.
func (w *world) reload(keep int) {
	w.log = w.log[:min(w.acked+keep, len(w.log))]
	w.epoch, w.acked, w.owed, w.waiting = w.epoch+1, len(w.log), nil, shardtest.NewWaiting(w.t)
	w.machine = newMachine(Config{MaxTimeout: time.Hour, IDExpiration: 24 * time.Hour}, w.limits, w.now, w.stored())
	w.step(func() {})
}

func (w *world) stored() snapshot {
	stored := snapshot{}
	for _, b := range w.log {
		require.NoError(w.t, stored.replay(b))
	}
	return stored
}

// age gives an idle id that many epochs behind it.
func (w *world) age(id string, epoch int16) {
	s := w.machine.entries[id].status
	s.producer.Epoch = epoch
	w.step(func() { w.machine.store(w.machine.entries[id], s, func(error) {}) })
}

// finish reports the markers of the ith transaction that is owed them as written.
func (w *world) finish(i int) {
	id := w.owed[i].id
	w.owed = slices.Delete(w.owed, i, i+1)
	w.step(func() { w.machine.markersWritten(id) })
}

// askForGrant makes a request as the coordinator does: again with a new id if it needs one.
func (w *world) askForGrant(request func(spareID int64, reply func(grant)), reply func(grant)) {
	w.step(func() {
		request(batch.NoProducer, shardtest.Once(w.waiting, func(g grant) {
			if !errors.Is(g.err, errNeedsID) {
				reply(g)
				return
			}
			w.lastID++
			spareID, again := w.lastID, shardtest.Once(w.waiting, reply)
			w.machine.After(new(shard.Timer), 0, func() { request(spareID, again) })
		}))
	})
	w.pass(0)
}

func (w *world) initProducer(r Init, reply func(grant)) {
	w.askForGrant(func(spareID int64, reply func(grant)) { w.machine.initProducer(r, spareID, reply) }, reply)
}

func (w *world) end(r End, reply func(grant)) {
	w.askForGrant(func(spareID int64, reply func(grant)) { w.machine.end(r, spareID, reply) }, reply)
}

func (w *world) add(r Add, reply func([]error)) {
	w.step(func() { w.machine.add(r, shardtest.Once(w.waiting, reply)) })
}
