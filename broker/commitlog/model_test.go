package commitlog

import (
	"bytes"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/broker/commitlog/disk"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

var testID = kafka.PartitionID{Topic: kafka.TopicID{1}, Index: 3}

const segmentBytes = 6 << 10

func openLog(fsys disk.FS, dir string) (*Log, error) {
	folder, err := OpenFolder(fsys, dir, "id", slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	if err := folder.Claim("cluster", 1); err != nil {
		return nil, err
	}
	folder.handles.maxIdle = 2
	if len(folder.Found()) == 0 {
		return folder.Empty(testID), nil
	}
	l, err := folder.Open(testID, 1)
	if err != nil {
		return nil, err
	}
	return l, l.Failure()
}

// model is what a log must hold, kept beside it by a seeded workload.
type model struct {
	random *rand.Rand
	// batches is every batch since offset 0 that was appended, or whose append was cut short by a failure.
	batches []batch.Batch
	// The log must start at or before maxStart and end at or after minEnd, whatever happens to the machine.
	maxStart, minEnd kafka.Offset
	epoch            kafka.LeaderEpoch
	// compaction is nil for a workload without keys, whose log must hold every byte.
	compaction *compactionModel
}

func newModel(seed uint64) *model { return &model{random: rand.New(rand.NewPCG(seed, 1))} }

func (m *model) end() kafka.Offset {
	if len(m.batches) == 0 {
		return 0
	}
	return m.batches[len(m.batches)-1].End()
}

func (m *model) upTo(end kafka.Offset) []batch.Batch {
	return slices.DeleteFunc(slices.Clone(m.batches), func(b batch.Batch) bool { return b.End() > end })
}

func (m *model) nextBatch() batch.Batch {
	producer := m.random.Int64N(4)
	var b batch.Batch
	if m.random.IntN(8) == 0 {
		b = batch.BuildMarker(producer, 0, batch.Marker{Commit: m.random.IntN(2) == 0}, m.random.Int64N(1000))
	} else {
		records := make([]batch.Record, 1+m.random.IntN(4))
		for i := range records {
			value := bytes.Repeat([]byte{byte(m.random.Uint32() | 1)}, m.random.IntN(900))
			records[i] = batch.Record{Timestamp: m.random.Int64N(1000), Value: value}
			if m.compaction != nil {
				m.addKey(&records[i])
			}
		}
		if b = batch.Build(records...); producer < 2 {
			b.SetTransaction(producer, 0, int32(m.end()))
		} else {
			b.SetProducer(producer, 0, int32(m.end()))
		}
	}
	b.Place(m.end(), m.epoch)
	return b
}

// step does one random operation.
func (m *model) step(l *Log) error {
	bounds := l.Bounds()
	somewhere := bounds.Start + kafka.Offset(m.random.Int64N(int64(bounds.End-bounds.Start)+1))
	if m.compaction != nil && m.random.IntN(8) == 0 {
		return m.compact(l)
	}
	switch m.random.IntN(16) {
	case 0, 1, 2:
		return m.durably(l.Flush(0))
	case 3, 4:
		return m.durably(l.Checkpoint(0))
	case 5:
		m.maxStart = max(m.maxStart, somewhere)
		return l.Evict(somewhere)
	case 6:
		if m.compaction != nil && somewhere < m.compaction.committed {
			return m.truncateCompacted(l, somewhere)
		}
		kept := m.upTo(somewhere)
		m.minEnd = min(m.minEnd, (&model{batches: kept}).end())
		if err := l.Truncate(somewhere, 1); err != nil {
			return err
		}
		m.batches = kept
		m.epoch++
	case 7:
		l.SealIf(1, func(Segment) bool { return true })
		l.DropIdleIndexes()
		l.DropIdleIndexes()
	default:
		b := m.nextBatch()
		m.batches = append(m.batches, b)
		_, err := l.Append(b, segmentBytes, 1)
		return err
	}
	return nil
}

func (m *model) durably(err error) error {
	if err == nil {
		m.minEnd = m.end()
	}
	return err
}

// stateAt replays the model's batches from offset 0.
func (m *model) stateAt(t *testing.T, end kafka.Offset) (o Origin, aborts segment.Aborts) {
	o.Offset = end
	for _, b := range m.upTo(end) {
		abort, err := o.Producers.Apply(b, 1)
		require.NoError(t, err)
		if o.Epochs = o.Epochs.With(b.LeaderEpoch(), b.Start()); abort != nil {
			aborts = append(aborts, *abort)
		}
	}
	o.Epochs = o.Epochs.From(end)
	return o, aborts
}

// check compares every answer of the log with the model's, and drops from the model the tail that the log lost.
func (m *model) check(t *testing.T, l *Log) {
	bounds := l.Bounds()
	require.LessOrEqual(t, bounds.Start, m.maxStart)
	require.GreaterOrEqual(t, bounds.End, m.minEnd, "flushed data was lost")
	m.batches = m.upTo(bounds.End)
	require.Equal(t, m.end(), bounds.End)

	if m.compaction != nil {
		m.checkCompacted(t, l)
		return
	}
	want, aborts := m.stateAt(t, bounds.End)
	require.Equal(t, want.Producers.AppendTo(nil), l.producers.AppendTo(nil))
	var held []byte
	for _, b := range m.batches {
		if b.Start() >= bounds.Start {
			held = append(held, b...)
			require.Equal(t, b.LeaderEpoch(), l.Epochs().At(b.Start()))
		}
	}
	var got []byte
	for from := bounds.Start; from < bounds.End; {
		read, err := l.Read(segment.Query{From: from, Until: math.MaxInt64, MaxBytes: 3000, AtLeastOne: true})
		require.NoError(t, err)
		data, err := read.Bytes()
		read.Release()
		require.NoError(t, err)
		require.Equal(t, aborts.Overlapping(from, read.Next), read.Aborts)
		got, from = append(got, data...), read.Next
	}
	require.True(t, bytes.Equal(held, got), "the log holds other bytes than were written")

	if len(m.batches) > 0 {
		if at := m.batches[m.random.IntN(len(m.batches))].End(); at >= bounds.Start {
			origin, err := l.OriginAt(at)
			require.NoError(t, err)
			want, _ := m.stateAt(t, at)
			require.Equal(t, want.Encode(), origin.Encode())
		}
	}
	m.checkTimes(t, l, bounds)
}

func (m *model) checkTimes(t *testing.T, l *Log, bounds Bounds) {
	from := bounds.Start + kafka.Offset(m.random.IntN(10))
	until, timestamp := bounds.End-kafka.Offset(m.random.IntN(10)), 800+m.random.Int64N(200)
	var want segment.Stamp
	found, latest := false, kafka.NoTimestamp
	for _, b := range m.batches {
		require.NoError(t, b.Records(func(r batch.Record) bool {
			if r.Offset >= from && r.Offset < until {
				if latest = max(latest, r.Timestamp); !found && r.Timestamp >= timestamp {
					want, found = segment.Stamp{Offset: r.Offset, Timestamp: r.Timestamp, Epoch: b.LeaderEpoch()}, true
				}
			}
			return true
		}))
	}
	got, ok, err := l.SeekTime(timestamp, from, until)
	require.NoError(t, err)
	require.Equal(t, found, ok)
	require.Equal(t, want, got)
	gotLatest, err := l.MaxTimestamp(from, until)
	require.NoError(t, err)
	require.Equal(t, latest, gotLatest)
}
