package commitlog

import (
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"varve/broker/commitlog/disk/memdisk"
	"varve/wire/kafka"
	"varve/wire/segment"
)

type limitedDisk struct {
	*memdisk.Disk
	limit int
}

func (d limitedDisk) MaxOpen() int { return d.limit }

// manyLogs returns logs of one folder, each with two flushed batches that are too large to be copied.
func manyLogs(t *testing.T, d *memdisk.Disk, limit, count int) []*Log {
	folder, err := OpenFolder(limitedDisk{d, limit}, "log", "id", slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	logs := make([]*Log, count)
	for i := range logs {
		logs[i] = folder.Empty(kafka.PartitionID{Topic: testID.Topic, Index: int32(i)})
		appendValue(t, logs[i], maxCopiedBytes)
		appendValue(t, logs[i], maxCopiedBytes)
		require.NoError(t, logs[i].Flush(2))
	}
	return logs
}

// cutEither truncates or restarts, so that the log ends at 1.
func cutEither(l *Log, i int) error {
	if i%2 == 0 {
		return l.Truncate(1, 1)
	}
	return l.Restart(Origin{Offset: 1}, 1)
}

func TestTheCutsOfANodeAreBoundedByItsDescriptors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := memdisk.New()
		logs, proceed := manyLogs(t, d, 4096, 100), make(chan struct{})
		var begun atomic.Int64
		d.Fault = func(string, string) error {
			begun.Add(1)
			<-proceed
			return nil
		}
		var cuts sync.WaitGroup
		for i, l := range logs {
			cuts.Go(func() { assert.NoError(t, cutEither(l, i)) })
		}
		synctest.Wait()
		assert.EqualValues(t, 42, begun.Load())
		close(proceed)
		cuts.Wait()
		for _, l := range logs {
			require.EqualValues(t, 1, l.Bounds().End)
		}
	})
}

func TestACutWithoutDescriptorsTakesThoseOfIdleFiles(t *testing.T) {
	for _, starved := range []string{"open", "list", "syncdir", "remove"} {
		for i := range 2 {
			d := memdisk.New()
			logs := manyLogs(t, d, 4096, 40)
			pool := &logs[0].folder.handles
			// Each such call fails until a file has been closed for it.
			refusals, refusedAt := 0, -1
			d.Fault = func(op, _ string) error {
				switch {
				case op != starved:
				case pool.open.Len() < refusedAt:
					refusedAt = -1
				default:
					refusals, refusedAt = refusals+1, pool.open.Len()
					return syscall.EMFILE
				}
				return nil
			}
			require.NoError(t, cutEither(logs[0], i), starved)
			require.Positive(t, refusals, starved)
			require.EqualValues(t, 1, logs[0].Bounds().End)
		}
	}
}

func TestWithNoIdleFileLeftAReadIsRefusedAndHarmsNothing(t *testing.T) {
	d := memdisk.New()
	logs, q := manyLogs(t, d, 16, 10), segment.Query{Until: 2, AtLeastOne: true}
	held, err := logs[9].Read(q)
	require.NoError(t, err)
	defer held.Release()
	d.Fault = func(string, string) error { return syscall.EMFILE }
	_, err = logs[0].Read(q)
	require.ErrorIs(t, err, syscall.EMFILE)
	require.NoError(t, logs[0].Failure())
	require.Equal(t, 1, logs[0].folder.handles.open.Len())
	d.Fault = nil
	_, err = held.Bytes()
	require.NoError(t, err)
}

func TestFollowersHaveFilesOfTheirOwnHoweverManyConsumersHold(t *testing.T) {
	logs, q := manyLogs(t, memdisk.New(), 64, 50), segment.Query{Until: 2, MaxBytes: math.MaxInt64}
	for _, l := range logs[10:] {
		read, err := l.ReadForConsumer(segment.Query{Until: 2, AtLeastOne: true})
		require.NoError(t, err)
		t.Cleanup(read.Release)
	}
	fetch := func(read func(*Log, segment.Query) (segment.Read, error)) (whole int) {
		for _, l := range logs[:10] {
			got, err := read(l, q)
			require.NoError(t, err)
			defer got.Release()
			if got.Next == q.Until {
				whole++
			}
		}
		return whole
	}
	require.Zero(t, fetch((*Log).ReadForConsumer))
	require.Equal(t, 4, fetch((*Log).ReadForFollower))
	require.Equal(t, 4, fetch((*Log).ReadForFollower), "a released range gives its place back")
}
