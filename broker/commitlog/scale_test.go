package commitlog

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/broker/commitlog/disk/memdisk"
	"varve/wire/batch"
	"varve/wire/segment"
)

func appendValue(t *testing.T, l *Log, size int) batch.Batch {
	b := batch.Build(batch.Record{Value: make([]byte, size)})
	b.Place(l.Bounds().End, 0)
	_, err := l.Append(b, math.MaxInt64, 1)
	require.NoError(t, err)
	return b
}

func TestWithFilesScarceOnlyAReadThatMustAdvanceHoldsOne(t *testing.T) {
	l, err := openLog(memdisk.New(), "log")
	require.NoError(t, err)
	small, large := appendValue(t, l, 100), appendValue(t, l, maxCopiedBytes)
	l.folder.handles.maxPinned = 0

	read, err := l.Read(segment.Query{Until: 2, MaxBytes: math.MaxInt64})
	require.NoError(t, err)
	require.False(t, l.folder.handles.crowded())
	data, err := read.Bytes()
	require.NoError(t, err)
	require.EqualValues(t, small, data)

	read, err = l.Read(segment.Query{From: 1, Until: 2, MaxBytes: math.MaxInt64, AtLeastOne: true})
	require.NoError(t, err)
	require.Equal(t, large.Size(), read.Len)
	require.True(t, l.folder.handles.crowded())
	read.Release()
}

func TestARecoveredLogSyncsItsFoldersUnlessAFlushHas(t *testing.T) {
	for seed := range uint64(20) {
		d, flushed := memdisk.New(), seed%2 == 0
		l, err := openLog(d, "log")
		require.NoError(t, err)
		if appendValue(t, l, 10); flushed {
			require.NoError(t, l.Flush(1))
		}
		d = d.Kill()
		l, err = openLog(d, "log")
		require.NoError(t, err)
		require.Equal(t, !flushed, l.newFiles)
		appendValue(t, l, 10)
		require.NoError(t, l.Flush(2))
		l, err = openLog(d.PowerCut(rand.New(rand.NewPCG(seed, 0))), "log")
		require.NoError(t, err)
		require.EqualValues(t, 2, l.Bounds().End)
	}
}

func TestASegmentKeepsItsAgeThroughAKill(t *testing.T) {
	d := memdisk.New()
	l, err := openLog(d, "log")
	require.NoError(t, err)
	appendValue(t, l, 10)
	l, err = openLog(d.Kill(), "log")
	require.NoError(t, err)
	active, _ := l.Active()
	require.EqualValues(t, 1, active.OpenedAt)
}
