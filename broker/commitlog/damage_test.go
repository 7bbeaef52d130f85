package commitlog

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/broker/commitlog/disk"
	"varve/broker/commitlog/disk/memdisk"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// filled returns a flushed log of several segments, of which all but the last are checkpointed.
func filled(t *testing.T) (*memdisk.Disk, *model, *Log) {
	d, m := memdisk.New(), newModel(5)
	l, err := openLog(d, "log")
	require.NoError(t, err)
	for len(l.segments) < 4 || l.active().index.Size < 3000 {
		b := m.nextBatch()
		m.batches = append(m.batches, b)
		_, err := l.Append(b, segmentBytes, 1)
		require.NoError(t, err)
	}
	require.NoError(t, m.durably(l.Checkpoint(0)))
	return d, m, l
}

func edit(t *testing.T, d *memdisk.Disk, name string, change func([]byte) []byte) {
	data, err := disk.ReadFile(d, name)
	require.NoError(t, err)
	require.NoError(t, disk.WriteFile(d, name, change(data)))
}

func flipBit(at int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[(len(data)+at)%len(data)] ^= 1
		return data
	}
}

func TestDamageToFlushedDataIsNamedAndNotCut(t *testing.T) {
	d, m, l := filled(t)
	active := l.active()
	edit(t, d, active.data.name, flipBit(-1))
	d = d.Kill()
	_, err := openLog(d, "log")
	require.ErrorAs(t, err, new(*DamageError))
	lastBatchPos := active.index.Size - m.batches[len(m.batches)-1].Size()
	require.ErrorContains(t, err, fmt.Sprintf("%s: damaged at position %d", active.data.name, lastBatchPos))

	edit(t, d, active.data.name, flipBit(-1))
	l, err = openLog(d.Kill(), "log")
	require.NoError(t, err)
	m.check(t, l)
}

func TestMissingOrShortSegmentIsDamage(t *testing.T) {
	for i := range 4 {
		for _, remove := range []bool{true, false} {
			d, _, l := filled(t)
			name := l.segments[i].data.name
			if remove {
				require.NoError(t, d.RemoveAll(name))
			} else {
				edit(t, d, name, func(data []byte) []byte { return data[:len(data)-1] })
			}
			_, err := openLog(d.Kill(), "log")
			require.ErrorAs(t, err, new(*DamageError))
			require.ErrorContains(t, err, name)
		}
	}
}

func TestShortSegmentIsDamageAfterACleanStopAndAPowerCut(t *testing.T) {
	for seed := range uint64(8) {
		d, m, l := filled(t)
		require.NoError(t, l.Close(m.end()))
		d = d.PowerCut(rand.New(rand.NewPCG(seed, 0)))
		edit(t, d, l.active().data.name, func(data []byte) []byte { return data[:len(data)-1] })
		_, err := openLog(d, "log")
		require.ErrorAs(t, err, new(*DamageError))
	}
}

func TestBadSummariesAreRebuilt(t *testing.T) {
	for _, change := range []func([]byte) []byte{flipBit(0), flipBit(12), flipBit(-2), func([]byte) []byte { return nil }} {
		d, m, l := filled(t)
		for _, s := range l.segments[1:3] {
			edit(t, d, l.fileName(s.stem, summarySuffix), change)
		}
		l, err := openLog(d.Kill(), "log")
		require.NoError(t, err)
		m.check(t, l)
	}
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	d, _, l := filled(t)
	newer := marksFormat
	newer.Version++
	edit(t, d, l.marks.name, func([]byte) []byte { return newer.Encode(func(dst []byte) []byte { return dst }) })
	_, err := openLog(d.Kill(), "log")
	require.ErrorIs(t, err, segment.ErrNewerFormat)
}

func TestRecoveryReadsNoCheckpointedData(t *testing.T) {
	d, m, l := filled(t)
	for l.active().index.Size <= maxRescanBytes {
		b := m.nextBatch()
		m.batches = append(m.batches, b)
		_, err := l.Append(b, 1<<20, 1)
		require.NoError(t, err)
	}
	require.NoError(t, m.durably(l.Checkpoint(7)))
	d = d.PowerCut(m.random)
	d.Fault = func(op, name string) error {
		require.False(t, op == "read" && name[len(name)-len(dataSuffix):] == dataSuffix, "read %s", name)
		return nil
	}
	l, err := openLog(d, "log")
	require.NoError(t, err)
	d.Fault = nil
	m.check(t, l)
}

func TestRestartIsAllOrNothingAtEachCall(t *testing.T) {
	for n := 1; ; n++ {
		d, m, l := filled(t)
		origin, _ := m.stateAt(t, m.end())
		origin.Offset += 1000
		failing(d, n, true)
		restartErr := l.Restart(origin, 1)
		l, err := openLog(d.PowerCut(rand.New(rand.NewPCG(uint64(n), 0))), "log")
		require.NoError(t, err)
		if bounds := l.Bounds(); restartErr != nil && bounds.Start == 0 {
			m.minEnd = 0
			m.check(t, l)
			continue
		}
		require.Equal(t, origin.Offset, l.Bounds().End)
		require.Equal(t, origin.Encode(), l.origin.Encode())
		if restartErr == nil {
			return
		}
	}
}

func TestRangeStaysReadableAfterEviction(t *testing.T) {
	_, m, l := filled(t)
	read, err := l.Read(segment.Query{Until: m.end(), AtLeastOne: true})
	require.NoError(t, err)
	defer read.Release()
	require.NoError(t, l.Evict(m.end()))
	data, err := read.Bytes()
	require.NoError(t, err)
	require.Equal(t, []byte(m.batches[0]), data)
	_, err = l.Read(segment.Query{Until: m.end()})
	require.ErrorIs(t, err, ErrMoved)
}

func TestCleanStopCountsOnceAndOnlyWithEveryLog(t *testing.T) {
	d, _, l := filled(t)
	reopen := func() *Folder {
		folder, err := OpenFolder(d, "log", "other", slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		require.Equal(t, "id", folder.ID())
		return folder
	}
	require.NoError(t, l.folder.MarkCleanStop(9))
	folder := reopen()
	require.Equal(t, []kafka.PartitionID{testID}, folder.Found())
	require.EqualValues(t, 9, folder.CleanStop())
	require.ErrorContains(t, folder.Claim("another", 1), "belongs to cluster cluster")
	require.ErrorContains(t, folder.Claim("cluster", 2), "belongs to node 1")
	require.NoError(t, folder.Claim("cluster", 1))
	require.Zero(t, reopen().CleanStop())

	require.NoError(t, folder.MarkCleanStop(10))
	require.NoError(t, d.RemoveAll(l.dir))
	require.Zero(t, reopen().CleanStop())
}

func TestRecordedEpochCountsOnlyWithTheLogThatWonIt(t *testing.T) {
	for _, flush := range []bool{false, true} {
		outcomes := map[kafka.LeaderEpoch]bool{}
		for seed := range uint64(30) {
			d, m, l := filled(t)
			b := m.nextBatch()
			_, err := l.Append(b, segmentBytes, 1)
			require.NoError(t, err)
			l.BeginEpoch(9)
			require.NoError(t, l.RecordEpoch())
			require.True(t, l.Bounds().EpochUnflushed)
			if flush {
				require.NoError(t, l.Flush(0))
				require.False(t, l.Bounds().EpochUnflushed)
			}
			l, err = openLog(d.PowerCut(rand.New(rand.NewPCG(seed, 0))), "log")
			require.NoError(t, err)
			if outcomes[l.Epochs().Last()] = true; l.Epochs().Last() == 9 {
				require.Equal(t, b.End(), l.Bounds().End)
			}
		}
		require.Equal(t, !flush, outcomes[0])
		require.True(t, outcomes[9])
	}
}

func TestRangeNeverTurnsIntoOtherBatches(t *testing.T) {
	_, m, _ := filled(t)
	for i, b := range m.batches {
		_, _, l := filled(t)
		read, err := l.Read(segment.Query{From: b.Start(), Until: m.end(), AtLeastOne: true})
		require.NoError(t, err)
		require.NoError(t, l.Truncate(b.Start(), 1))
		other := slices.Clone(b)
		other.Place(b.Start(), 1)
		_, err = l.Append(other, 1<<20, 1)
		require.NoError(t, err)
		if data, err := read.Bytes(); err == nil {
			require.Equal(t, []byte(b), data, "batch %d", i)
		}
		read.Release()
	}
}
