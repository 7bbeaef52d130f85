package commitlog

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/broker/commitlog/disk"
	"varve/broker/commitlog/disk/memdisk"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

type compactionModel struct {
	// committed is the log's end at the last pass. Only an unclean election cuts below that.
	committed kafka.Offset
	// restarting says that the log was being emptied, and may be any prefix of what it was.
	restarting bool
}

func newCompactingModel(seed uint64) *model {
	m := newModel(seed)
	m.compaction = &compactionModel{}
	return m
}

func (m *model) addKey(r *batch.Record) {
	if r.Key = []byte{byte(m.random.IntN(12))}; m.random.IntN(4) == 0 {
		r.Value = nil
	}
}

func (m *model) append(l *Log, b batch.Batch) error {
	b.Place(m.end(), m.epoch)
	m.batches = append(m.batches, b)
	_, err := l.Append(b, segmentBytes, 1)
	return err
}

func everything(l *Log) Compaction {
	l.Agree(math.MaxInt64)
	return Compaction{Until: l.Bounds().Stable, PurgeBelow: math.MaxInt64, Now: 1, BufferBytes: 1 << 10,
		SegmentBytes: segmentBytes, MergePeriod: math.MaxInt64, Wanted: func() bool { return true }}
}

// settle ends most transactions, and readies all of the log for a pass.
func (m *model) settle(l *Log) error {
	for _, producer := range l.producers.InTransaction() {
		if m.random.IntN(4) == 0 {
			continue
		}
		if err := m.append(l, batch.BuildMarker(producer, 0, batch.Marker{Commit: m.random.IntN(2) == 0}, 1)); err != nil {
			return err
		}
	}
	l.SealIf(1, func(Segment) bool { return true })
	if err := m.durably(l.Checkpoint(0)); err != nil {
		return err
	}
	m.compaction.committed = m.end()
	return nil
}

func (m *model) compact(l *Log) error {
	if err := m.settle(l); err != nil {
		return err
	}
	request := everything(l)
	request.BufferBytes = 100 + m.random.Int64N(500)
	return l.Compact(context.Background(), request)
}

func (m *model) truncateCompacted(l *Log, offset kafka.Offset) error {
	if offset >= l.Progress().Thinned || m.random.IntN(3) != 0 {
		return nil
	}
	return m.restart(l, func() error { return l.Truncate(offset, 1) })
}

func (m *model) restart(l *Log, empty func() error) error {
	m.minEnd, m.compaction.restarting = 0, true
	if err := empty(); err != nil {
		return err
	}
	m.batches, *m.compaction = m.upTo(l.Bounds().End), compactionModel{}
	return nil
}

// table is what a reader of committed records makes of a log: each key's latest offset, unless that deletes it.
type table map[byte]kafka.Offset

// read takes in one fetch as a client does. It skips an aborted producer from the first offset to the marker.
func (view table) read(t *testing.T, batches []batch.Batch, aborts segment.Aborts) {
	skipping := map[int64]bool{}
	for _, b := range batches {
		aborts = slices.DeleteFunc(slices.Clone(aborts), func(a segment.Abort) bool {
			skipping[a.ProducerID] = skipping[a.ProducerID] || a.First < b.End()
			return a.First < b.End()
		})
		if b.IsControl() {
			marker, err := b.Marker()
			require.NoError(t, err)
			skipping[b.ProducerID()] = skipping[b.ProducerID()] && marker.Commit
			continue
		}
		if b.IsTransactional() && skipping[b.ProducerID()] {
			continue
		}
		require.NoError(t, b.Records(func(r batch.Record) bool {
			if view[r.Key[0]] = r.Offset; r.Value == nil {
				delete(view, r.Key[0])
			}
			return true
		}))
	}
}

func cutAll(t *testing.T, r segment.Range) (batches []batch.Batch) {
	data, err := r.Bytes()
	require.NoError(t, err)
	for len(data) > 0 {
		var b batch.Batch
		b, data, err = batch.Cut(data)
		require.NoError(t, err)
		batches = append(batches, b)
	}
	return batches
}

func (m *model) checkCompacted(t *testing.T, l *Log) {
	if m.compaction.restarting {
		return
	}
	bounds, progress := l.Bounds(), l.Progress()
	state, aborts := m.stateAt(t, bounds.End)
	require.Equal(t, state.Producers.InTransaction(), l.producers.InTransaction())
	want, got := table{}, table{}
	want.read(t, m.batches, aborts)
	maps.DeleteFunc(want, func(_ byte, offset kafka.Offset) bool { return offset < bounds.Start })

	var held []batch.Batch
	for from := bounds.Start; from < bounds.End; {
		read, err := l.Read(segment.Query{From: from, Until: math.MaxInt64, MaxBytes: 3000, AtLeastOne: true})
		require.NoError(t, err)
		require.Greater(t, read.Next, from)
		batches := cutAll(t, read.Range)
		read.Release()
		got.read(t, batches, read.Aborts)
		held, from = append(held, batches...), read.Next
	}
	require.Equal(t, want, got)
	checkConsumerReads(t, l, held)

	untouched := func(batches []batch.Batch) []byte {
		return slices.Concat(slices.DeleteFunc(slices.Clone(batches), func(b batch.Batch) bool { return b.Start() < max(progress.Thinned, bounds.Start) })...)
	}
	require.True(t, slices.Equal(untouched(m.batches), untouched(held)), "batches beyond the thinned offset have changed")
	seen := map[byte]bool{}
	for _, b := range held {
		require.Equal(t, b.LeaderEpoch(), l.Epochs().At(b.Start()))
		require.NoError(t, b.Records(func(r batch.Record) bool {
			if !b.IsControl() && r.Offset < progress.Cleaned {
				require.False(t, seen[r.Key[0]], "a second record of a key at %d, in what is said to be clean", r.Offset)
				seen[r.Key[0]] = true
			}
			return true
		}))
	}
	// Whoever starts from a segment's edge must meet a marker for each transaction that is open there.
	for _, s := range l.Segments() {
		origin, err := l.OriginAt(s.Start)
		require.NoError(t, err)
		for _, b := range held {
			if b.Start() >= s.Start {
				_, err := origin.Producers.Apply(b, 1)
				require.NoError(t, err)
			}
		}
		require.Equal(t, state.Producers.InTransaction(), origin.Producers.InTransaction())
	}
}

// checkConsumerReads requires every batch that has records, and few of the others.
func checkConsumerReads(t *testing.T, l *Log, held []batch.Batch) {
	var got []batch.Batch
	for from, until := l.Bounds().Start, l.Bounds().End; from < until; {
		read, err := l.ReadForConsumer(segment.Query{From: from, Until: until, MaxBytes: 1500, AtLeastOne: true})
		require.NoError(t, err)
		batches := cutAll(t, read.Range)
		read.Release()
		require.Equal(t, batches[len(batches)-1].End(), read.Next)
		require.True(t, batches[0].Count() > 0 || len(batches) == 1 && read.Next == until)
		for i, b := range batches[1:] {
			require.Positive(t, b.Count()+batches[i].Count())
		}
		got, from = append(got, batches...), read.Next
	}
	empty := func(b batch.Batch) bool { return b.Count() == 0 }
	require.True(t, slices.Equal(slices.Concat(slices.DeleteFunc(slices.Clone(held), empty)...), slices.Concat(slices.DeleteFunc(got, empty)...)))
}

// dirty returns a log of many segments that is ready for its first pass.
func dirty(t *testing.T, fsys disk.FS, dir string) (*model, *Log) {
	m := newCompactingModel(3)
	l, err := openLog(fsys, dir)
	require.NoError(t, err)
	for len(l.segments) < 12 || l.Bounds().Stable < l.Bounds().End {
		for range 10 {
			require.NoError(t, m.append(l, m.nextBatch()))
		}
		require.NoError(t, m.settle(l))
	}
	return m, l
}

func TestCompactionMergesSegmentsAndLeavesPinnedRangesReadable(t *testing.T) {
	dir := t.TempDir() + "/log"
	m, l := dirty(t, disk.OS{}, dir)
	pinned, err := l.Read(segment.Query{Until: math.MaxInt64, MaxBytes: math.MaxInt64})
	require.NoError(t, err)
	for range 3 {
		require.NoError(t, l.Compact(t.Context(), everything(l)))
		m.check(t, l)
	}
	require.LessOrEqual(t, len(l.Segments()), 2)
	require.Equal(t, m.upTo(pinned.Next), cutAll(t, pinned.Range))
	pinned.Release()

	names, err := disk.OS{}.List(l.dir)
	require.NoError(t, err)
	require.Len(t, names, 2*len(l.Segments())+2, "only marks and the progress stand beside the segments: %v", names)
	require.NoError(t, l.Close(0))
	require.Zero(t, l.folder.handles.open.Len(), "files were left open")
	l, err = openLog(disk.OS{}, dir)
	require.NoError(t, err)
	require.Equal(t, m.end(), l.Progress().Cleaned)
	m.check(t, l)
}

func TestPassIsAbandonedWhereverSomethingOvertakesIt(t *testing.T) {
	for name, overtake := range map[string]func(*model, *Log) error{
		"truncation": func(m *model, l *Log) error {
			m.batches = m.batches[:len(m.batches)-1]
			return l.Truncate(m.end(), 1)
		},
		"eviction": func(m *model, l *Log) error {
			m.maxStart = m.end()
			return l.Evict(m.minEnd)
		},
	} {
		t.Run(name, func(t *testing.T) {
			for n, calls := 1, math.MaxInt; n < calls; n++ {
				d := memdisk.New()
				m, l := dirty(t, d, "log")
				request, asked := everything(l), 0
				require.NoError(t, m.append(l, batch.Build(batch.Record{Key: []byte{1}})))
				request.Wanted = func() bool {
					if asked++; asked == n {
						require.NoError(t, overtake(m, l))
					}
					return true
				}
				if err := l.Compact(t.Context(), request); err == nil {
					require.Greater(t, n, 10)
					calls = asked
				} else {
					require.ErrorIs(t, err, ErrMoved)
					require.Zero(t, l.Progress().Cleaned)
				}
				m.check(t, l)
				l, err := openLog(d.Kill(), "log")
				require.NoError(t, err)
				m.check(t, l)
			}
		})
	}
}

func TestFullDiskOnlyPostponesCompaction(t *testing.T) {
	d := memdisk.New()
	m, l := dirty(t, d, "log")
	for _, suffix := range []string{progressName + disk.TempSuffix, draftName, summarySuffix + disk.TempSuffix} {
		d.Fault = func(op, name string) error {
			if op == "write" && strings.HasSuffix(name, suffix) {
				return syscall.ENOSPC
			}
			return nil
		}
		require.ErrorIs(t, l.Compact(t.Context(), everything(l)), syscall.ENOSPC)
		m.check(t, l)
	}
	d.Fault = nil
	require.NoError(t, l.Compact(t.Context(), everything(l)))
	require.Equal(t, m.end(), l.Progress().Cleaned)
	m.check(t, l)
}

func TestCompactedSegmentsAreRecoveredWithoutSummariesButNotWithDamage(t *testing.T) {
	d := memdisk.New()
	m, l := dirty(t, d, "log")
	require.NoError(t, l.Compact(t.Context(), everything(l)))
	require.NoError(t, l.removeFiles(stemsOfSegments(l.segments), summarySuffix))
	d = d.Kill()
	l, err := openLog(d, "log")
	require.NoError(t, err)
	require.Nil(t, l.active())
	m.check(t, l)

	last := l.segments[len(l.segments)-1].data.name
	edit(t, d, last, flipBit(-1))
	require.NoError(t, d.RemoveAll(l.marks.name))
	_, err = openLog(d.Kill(), "log")
	require.ErrorAs(t, err, new(*DamageError))
	require.ErrorContains(t, err, last)
}

func TestCompactionReportsDamageAndKeepsTheSegment(t *testing.T) {
	d := memdisk.New()
	_, l := dirty(t, d, "log")
	name := l.segments[2].data.name
	edit(t, d, name, flipBit(-1))
	l, err := openLog(d.Kill(), "log")
	require.NoError(t, err)
	require.ErrorContains(t, l.Compact(t.Context(), everything(l)), name)
	require.ErrorAs(t, l.Failure(), new(*DamageError))
	require.Zero(t, l.Progress())
}
