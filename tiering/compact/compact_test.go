package compact_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/tiering/compact"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

const (
	deleteRetention = 100
	// Producers below this id use transactions.
	transactional = 3
)

// entry is a record or a marker as it was written, and what has become of it.
type entry struct {
	batch.Record
	codec    batch.Codec
	producer int64
	marker   bool
	aborted  bool
	// owner is the marker that ended its transaction.
	owner *entry
	// spentAt is when a pass first left a tombstone as its key's only record, or a marker without its records.
	spentAt int64
}

// world is a log beside a list of all that was ever written to it.
type world struct {
	t      *testing.T
	random *rand.Rand
	now    int64

	log       []batch.Batch
	cleaned   kafka.Offset
	aborts    segment.Aborts
	producers segment.Producers
	epochs    segment.Epochs

	entries   []*entry // by offset
	open      map[int64][]*entry
	sequences map[int64]int32
	// gone counts what passes have removed, by kind.
	gone map[string]int
}

func (w *world) end() kafka.Offset { return kafka.Offset(len(w.entries)) }

func (w *world) append(b batch.Batch) {
	epoch := max(w.epochs.Last(), 0) + kafka.LeaderEpoch(w.random.IntN(20)/19)
	b.Place(w.end(), epoch)
	w.log, w.epochs = append(w.log, b), w.epochs.With(epoch, w.end())
	abort, err := w.producers.Apply(b, w.now)
	require.NoError(w.t, err)
	if abort != nil {
		w.aborts = append(w.aborts, *abort)
	}
	require.NoError(w.t, b.Records(func(r batch.Record) bool {
		r.Key, r.Value = slices.Clone(r.Key), slices.Clone(r.Value)
		e := &entry{Record: r, codec: b.Codec(), producer: b.ProducerID(), marker: b.IsControl()}
		if w.entries = append(w.entries, e); b.IsTransactional() && !e.marker {
			w.open[e.producer] = append(w.open[e.producer], e)
		}
		return true
	}))
}

func (w *world) endTransaction(producer int64) {
	commit := w.random.IntN(2) == 0
	w.append(batch.BuildMarker(producer, 0, batch.Marker{Commit: commit}, w.now))
	for _, e := range w.open[producer] {
		e.aborted, e.owner = !commit, w.entries[w.end()-1]
	}
	delete(w.open, producer)
}

func (w *world) write() {
	producer := w.random.Int64N(6) - 1
	if len(w.open[producer]) > 0 && w.random.IntN(2) == 0 {
		w.endTransaction(producer)
		return
	}
	records := make([]batch.Record, 1+w.random.IntN(6))
	for i := range records {
		records[i] = batch.Record{Timestamp: w.random.Int64N(2000) - 1, Key: fmt.Append(nil, w.random.IntN(25)), Value: fmt.Append(nil, w.random.Int())}
		switch w.random.IntN(40) {
		case 0:
			records[i].Key = []byte{}
		case 1, 2:
			records[i].Value = []byte{}
		case 3, 4, 5, 6, 7, 8, 9, 10:
			records[i].Value = nil
		}
	}
	b := batch.Build(records...)
	var err error
	if w.random.IntN(20) == 0 { // a client that claims that the time is up
		b, err = b.WithDeleteHorizon(0)
		require.NoError(w.t, err)
	}
	b, err = b.WithCodec(batch.Codec(w.random.IntN(5) * (w.random.IntN(4) / 3)))
	require.NoError(w.t, err)
	if producer >= transactional {
		b.SetProducer(producer, 0, w.sequences[producer])
	} else if producer >= 0 {
		b.SetTransaction(producer, 0, w.sequences[producer])
	}
	w.sequences[producer] += b.Count()
	w.append(b)
}

// pass cleans the log below the last stable offset, cut into runs at random.
func (w *world) pass(bufferBytes int64, purgeBelow kafka.Offset) compact.Expiry {
	until := w.end()
	if first, open := w.producers.FirstOpen(); open {
		until = first
	}
	before := w.held()
	p := compact.NewPass(compact.Config{Cleaned: w.cleaned, Until: until, PurgeBelow: purgeBelow, Now: w.now,
		DeleteRetention: deleteRetention, BufferBytes: bufferBytes, Aborts: w.aborts, Producers: w.producers})
	for _, b := range w.log {
		if b.End() > w.cleaned && b.End() <= until {
			more, err := p.Learn(b)
			require.NoError(w.t, err)
			if !more {
				w.gone["full buffer"]++
				break
			}
		}
	}
	require.True(w.t, p.Reached() > w.cleaned || w.cleaned == until, "a pass must advance")

	var log []batch.Batch
	var aborts segment.Aborts
	rest, end := w.log, kafka.Offset(0)
	for len(rest) > 0 && rest[0].Start() < p.Reached() {
		run := p.Run(func(b batch.Batch) { log = append(log, slices.Clone(b)) })
		for more := true; more && len(rest) > 0 && rest[0].End() <= until; more = w.random.IntN(30) != 0 {
			require.NoError(w.t, run.Add(rest[0]))
			end, rest = rest[0].End(), rest[1:]
		}
		aborts = append(aborts, run.Finish()...)
		require.Equal(w.t, end, log[len(log)-1].End(), "a run must end where it did")
	}
	w.log, w.cleaned = append(log, rest...), p.Reached()
	w.aborts = append(aborts, w.aborts.Overlapping(end, w.end())...)
	w.checkRecords(before, purgeBelow)
	w.checkReplay()
	return p.Expiry()
}

// held returns the offsets that have a record, each of which must be as it was written.
func (w *world) held() map[kafka.Offset]bool {
	held := map[kafka.Offset]bool{}
	for _, b := range w.log {
		_, _, err := batch.Cut(b)
		require.NoError(w.t, err)
		latest := kafka.NoTimestamp
		require.NoError(w.t, b.Records(func(r batch.Record) bool {
			e := w.entries[r.Offset]
			require.Equal(w.t, e.Record, r)
			require.True(w.t, e.codec == b.Codec() && e.producer == b.ProducerID() && e.marker == b.IsControl())
			held[r.Offset], latest = true, max(latest, r.Timestamp)
			return true
		}))
		require.Equal(w.t, latest, b.MaxTimestamp())
	}
	return held
}

func (w *world) checkRecords(before map[kafka.Offset]bool, purgeBelow kafka.Offset) {
	held, latest, needed := w.held(), map[string]*entry{}, map[*entry]bool{}
	for _, e := range w.entries {
		if e.Offset < w.cleaned && !e.marker && !e.aborted {
			latest[string(e.Key)] = e
		}
		needed[e.owner] = needed[e.owner] || held[e.Offset]
	}
	for _, e := range w.entries {
		clean, kind := e.Offset < w.cleaned, "tombstone"
		switch {
		case e.aborted:
			require.False(w.t, clean && held[e.Offset], "aborted record %d stays", e.Offset)
			continue
		case !clean || e.marker && needed[e] || e.Value != nil && latest[string(e.Key)] == e:
			require.True(w.t, held[e.Offset], "record %d is lost", e.Offset)
			continue
		case e.marker:
			kind = "marker"
		case latest[string(e.Key)] != e:
			require.False(w.t, held[e.Offset], "displaced record %d stays", e.Offset)
			continue
		}
		if e.spentAt == 0 {
			e.spentAt = w.now
		}
		if before[e.Offset] && !held[e.Offset] {
			require.GreaterOrEqual(w.t, w.now, e.spentAt+deleteRetention, "%s %d went early", kind, e.Offset)
			require.Less(w.t, e.Offset, purgeBelow)
			w.gone[kind]++
		}
	}
	for _, abort := range w.aborts {
		require.True(w.t, held[abort.Marker], "an abort has outlived its marker")
	}
	for _, e := range w.entries {
		if e.aborted && held[e.Offset] {
			require.True(w.t, slices.ContainsFunc(w.aborts, func(a segment.Abort) bool { return a.Marker == e.owner.Offset }))
		}
	}
}

// checkReplay reads the log as a new replica does, which must learn the same of epochs and producers.
func (w *world) checkReplay() {
	var producers segment.Producers
	var epochs segment.Epochs
	var end kafka.Offset
	for _, b := range w.log {
		_, err := producers.Apply(b, w.now)
		require.NoError(w.t, err)
		epochs, end = epochs.With(b.LeaderEpoch(), end), b.End()
	}
	require.Equal(w.t, w.epochs, epochs)
	require.Equal(w.t, w.producers.InTransaction(), producers.InTransaction())
	for producer, next := range w.sequences {
		for _, sequence := range []int32{next, next + 1} {
			probe := batch.Build(batch.Record{})
			probe.SetProducer(producer, 0, sequence)
			_, _, want := w.producers.Check(probe)
			_, _, got := producers.Check(probe)
			require.Equal(w.t, want == nil, got == nil, "producer %d at sequence %d", producer, sequence)
		}
	}
}

func TestPassesAgreeWithAModel(t *testing.T) {
	gone := map[string]int{}
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: 1, open: map[int64][]*entry{}, sequences: map[int64]int32{}, gone: gone}
			for range 15 {
				for range 1 + w.random.IntN(20) {
					w.write()
				}
				w.now += w.random.Int64N(2 * deleteRetention)
				w.pass(30+w.random.Int64N(1200), w.cleaned-kafka.Offset(w.random.IntN(20)))
			}
			for _, producer := range w.producers.InTransaction() {
				w.endTransaction(producer)
			}
			// Passes made only when one is said to be due must leave nothing but live records.
			for expiry, n := w.pass(1<<20, 0), 0; expiry != (compact.Expiry{}); n++ {
				require.Less(t, n, 5)
				w.now += deleteRetention
				require.True(t, expiry.Due(w.end(), w.now))
				expiry = w.pass(1<<20, w.end())
			}
			held := w.held()
			for _, e := range w.entries {
				owns := slices.ContainsFunc(w.entries, func(other *entry) bool { return other.owner == e && held[other.Offset] })
				require.False(t, held[e.Offset] && (e.Value == nil || e.marker && !owns), "record %d stays for ever", e.Offset)
			}
		})
	}
	for _, kind := range []string{"tombstone", "marker", "full buffer"} {
		require.Greater(t, gone[kind], 30, kind)
	}
}

func cleanOnce(t *testing.T, config compact.Config, log ...batch.Batch) (left []batch.Batch) {
	config.Until, config.BufferBytes = log[len(log)-1].End(), 1<<10
	p := compact.NewPass(config)
	for _, b := range log {
		_, err := p.Learn(b)
		require.NoError(t, err)
	}
	run := p.Run(func(b batch.Batch) { left = append(left, slices.Clone(b)) })
	for _, b := range log {
		require.NoError(t, run.Add(b))
	}
	run.Finish()
	return left
}

func TestRecordsWithoutAKeyStay(t *testing.T) {
	b := batch.Build(batch.Record{Value: []byte("a")}, batch.Record{}, batch.Record{Key: []byte{}, Value: []byte("b")})
	require.Equal(t, []batch.Batch{b}, cleanOnce(t, compact.Config{}, b))
}

func TestExpiredMarkerStaysWhileItIsAllThatTellsOfAProducer(t *testing.T) {
	marker, err := batch.BuildMarker(7, 3, batch.Marker{}, 1).WithDeleteHorizon(5)
	require.NoError(t, err)
	var fenced segment.Producers
	_, err = fenced.Apply(marker, 1)
	require.NoError(t, err)
	config := compact.Config{Cleaned: 1, PurgeBelow: 1, Now: 5}
	require.Zero(t, cleanOnce(t, config, marker)[0].Count())

	config.Producers = fenced
	require.Equal(t, []batch.Batch{marker}, cleanOnce(t, config, marker))
	config.Producers, config.OpenAtStart = segment.Producers{}, []int64{7}
	require.Equal(t, []batch.Batch{marker}, cleanOnce(t, config, marker))
}
