package tiering

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/require"

	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// row is a record as a consumer has it. A tombstone has no value.
type row struct {
	offset     kafka.Offset
	time       int64
	key, value string
}

// keyed is the log of a compacted topic: few keys, tombstones, and transactions that overlap and may abort.
type keyed struct {
	*source
	// rows are the records that are not aborted.
	rows []row
}

func newKeyed(seed uint64, batches, keys int) *keyed {
	rng := rand.New(rand.NewPCG(seed, 3))
	k := &keyed{source: &source{index: segment.NewIndex(0)}}
	k.cuts = append(k.cuts, k.index.Extent)
	var producers segment.Producers
	commits := map[int64]bool{} // by producer, of its open transaction
	epoch := kafka.LeaderEpoch(1)
	for n := range batches {
		id, at := rng.Int64N(6), k.index.End
		if n >= batches-3 { // no transaction is left open
			id = int64(batches - 1 - n)
		}
		commit, open := commits[id]
		var b batch.Batch
		if open && (rng.IntN(2) == 0 || n >= batches-3) {
			b = batch.BuildMarker(id, 0, batch.Marker{Commit: commit}, int64(1000+10*n))
			delete(commits, id)
		} else {
			transactional := id < 3 && n < batches-3
			if transactional && !open {
				commit = rng.IntN(3) > 0
				commits[id] = commit
			}
			records, rows := randomRecords(rng, at, int64(1000+10*n), keys)
			if b = batch.Build(records...); transactional {
				b.SetTransaction(id, 0, int32(n))
			} else {
				b.SetProducer(id, 0, int32(n))
			}
			if commit || !transactional {
				k.rows = append(k.rows, rows...)
			}
		}
		if rng.IntN(10) == 0 {
			epoch += kafka.LeaderEpoch(1 + rng.IntN(2))
		}
		b.Place(at, epoch)
		if abort, _ := producers.Apply(b, 1); abort != nil {
			k.aborts = append(k.aborts, *abort)
		}
		k.add(b)
	}
	return k
}

func randomRecords(rng *rand.Rand, at kafka.Offset, time int64, keys int) (records []batch.Record, rows []row) {
	for i := range kafka.Offset(1 + rng.IntN(3)) {
		r := row{offset: at + i, time: time + rng.Int64N(50), key: fmt.Sprint("k", rng.IntN(keys))}
		record := batch.Record{Timestamp: r.time, Key: []byte(r.key)}
		if rng.IntN(4) > 0 {
			r.value = fmt.Sprintf("%060d", r.offset)
			record.Value = []byte(r.value)
		}
		records, rows = append(records, record), append(rows, r)
	}
	return records, rows
}

// between returns the rows in [from, until).
func (k *keyed) between(from, until kafka.Offset) []row {
	return slices.DeleteFunc(slices.Clone(k.rows), func(r row) bool { return r.offset < from || r.offset >= until })
}

// table is what a consumer knows after these rows: the latest of each key that is not deleted, in order.
func table(rows []row) []row {
	latest := map[string]row{}
	for _, r := range rows {
		if latest[r.key] = r; r.value == "" {
			delete(latest, r.key)
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b row) int { return int(a.offset - b.offset) })
}

// consumer reads committed records as Kafka's clients do.
type consumer struct {
	w       *world
	reader  *Reader
	next    kafka.Offset
	rows    []row
	markers int
}

func (c *consumer) fetch(maxBytes int64) {
	t, p := c.w.t, c.w.pointer
	c.next = max(c.next, p.Start)
	read, err := await(c.reader, c.w.id, p, segment.Query{From: c.next, Until: noLimit, MaxBytes: maxBytes, AtLeastOne: true})
	require.NoError(t, err)
	data, err := read.Bytes()
	read.Release()
	require.NoError(t, err)
	aborts, aborting := slices.Clone(read.Aborts), map[int64]bool{}
	for afterEmpty := read.Next < p.End; len(data) > 0; {
		var b batch.Batch
		b, data, err = batch.Cut(data)
		require.NoError(t, err)
		require.False(t, afterEmpty && b.Count() == 0, "an empty batch at %d comes first or after another", b.Start())
		afterEmpty = b.Count() == 0
		aborts = slices.DeleteFunc(aborts, func(a segment.Abort) bool {
			aborting[a.ProducerID] = aborting[a.ProducerID] || a.First < b.End()
			return a.First < b.End()
		})
		if b.IsControl() {
			c.markers++
			delete(aborting, b.ProducerID())
		} else if !b.IsTransactional() || !aborting[b.ProducerID()] {
			require.NoError(t, b.Records(func(r batch.Record) bool {
				if r.Offset >= c.next {
					c.rows = append(c.rows, row{r.Offset, r.Timestamp, string(r.Key), string(r.Value)})
				}
				return true
			}))
		}
	}
	require.Greater(t, read.Next, c.next)
	c.next = read.Next
}

func (c *consumer) finish() []row {
	for max(c.next, c.w.pointer.Start) < c.w.pointer.End {
		c.fetch(1 << 20)
	}
	return c.rows
}

// requireTable holds at any stage of compaction: the archive has only records that were written and not aborted, and
// they come to the same table as all of those do.
func (w *world) requireTable(r *Reader, k *keyed) []row {
	got, written := (&consumer{w: w, reader: r}).finish(), k.between(w.pointer.Start, w.pointer.End)
	require.Equal(w.t, table(written), table(got))
	for _, r := range got {
		require.True(w.t, slices.Contains(written, r), "%+v was not written, or was aborted", r)
	}
	return got
}

// requireLookups compares the answers about epochs, times and producers with those of the log that has rows left.
func (w *world) requireLookups(r *Reader, k *keyed, rows []row) {
	t, ctx, p := w.t, w.t.Context(), w.pointer
	for offset := p.Start; offset < p.End; offset += 3 {
		epoch, err := r.EpochAt(ctx, w.id, p, offset)
		require.NoError(t, err)
		require.Equal(t, k.epochs.At(offset), epoch)
	}
	for asked := k.epochs.At(p.Start); asked <= p.LastEpoch; asked++ {
		epoch, end, err := r.EndOfEpoch(ctx, w.id, p, asked)
		require.NoError(t, err)
		wantEpoch, wantEnd := k.epochs.EndOf(asked, p.End)
		require.Equal(t, []any{wantEpoch, wantEnd}, []any{epoch, end})
	}
	for _, want := range rows {
		found, ok, err := r.SeekTime(ctx, w.id, p, want.time, want.offset, noLimit)
		require.NoError(t, err)
		require.True(t, ok)
		require.Equal(t, segment.Stamp{Offset: want.offset, Timestamp: want.time, Epoch: k.epochs.At(want.offset)}, found)
	}
	_, producers, err := r.StateAtEnd(ctx, w.id, p)
	require.NoError(t, err)
	want := k.sealed(0, k.batchAt(p.End)).Producers
	require.Equal(t, want.AppendTo(nil), producers.AppendTo(nil))
}
