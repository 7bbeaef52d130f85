package commitlog

import (
	"errors"
	"flag"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/broker/commitlog/disk"
	"varve/broker/commitlog/disk/memdisk"
)

var (
	seeds       = flag.Uint("seeds", 8, "how many workloads to break at every disk call")
	errInjected = errors.New("injected")
)

// run opens the log and works on it until the steps are done or one fails.
func (m *model) run(fsys disk.FS, steps int) (*Log, error) {
	l, err := openLog(fsys, "log")
	if err == nil {
		m.batches = m.upTo(l.Bounds().End)
	}
	if err == nil && m.compaction != nil && m.compaction.restarting {
		err = m.restart(l, func() error { return l.Restart(Origin{}, 1) })
	}
	for ; steps > 0 && err == nil; steps-- {
		err = m.step(l)
	}
	return l, err
}

// failing makes the nth call fail, and with andLater every one after it. It returns a count of the calls.
func failing(d *memdisk.Disk, n int, andLater bool) *int {
	calls := new(0)
	d.Fault = func(string, string) error {
		if *calls++; *calls == n || andLater && *calls > n {
			return errInjected
		}
		return nil
	}
	return calls
}

func TestEveryDiskCallCanFailOrLosePower(t *testing.T) { breakEveryCall(t, newModel, uint64(*seeds)) }

func TestEveryDiskCallOfCompactionCanFailOrLosePower(t *testing.T) {
	breakEveryCall(t, newCompactingModel, uint64(*seeds+3)/4)
}

func breakEveryCall(t *testing.T, newModel func(seed uint64) *model, seeds uint64) {
	for seed := range seeds {
		for _, fault := range []string{"power cut", "kill", "error"} {
			t.Run(fmt.Sprint(fault, " ", seed), func(t *testing.T) {
				for n := 1; ; n++ {
					d, m := memdisk.New(), newModel(seed)
					calls := failing(d, n, fault != "error")
					l, err := m.run(d, 60)
					if *calls < n {
						require.NoError(t, err)
						require.Greater(t, n, 100, "the workload is too small to show anything")
						return
					}
					require.Error(t, err, "call %d failed unnoticed", n)
					if fault == "error" && l != nil {
						// Whatever the log still agrees to after the error must hold too.
						_ = m.durably(l.Flush(0))
						m.minEnd = min(m.minEnd, l.Bounds().End)
					}
					if fault == "kill" {
						// A second life builds on unflushed files, and only then is the power cut.
						d = d.Kill()
						_, err = m.run(d, 8)
						require.NoError(t, err, "after call %d", n)
					}
					l, err = openLog(d.PowerCut(m.random), "log")
					require.NoError(t, err, "after call %d", n)
					m.check(t, l)
				}
			})
		}
	}
}

func TestLongLifeWithManyCrashes(t *testing.T) {
	for seed := range uint64(40) {
		d, m := memdisk.New(), newModel(seed)
		if seed >= 20 {
			m = newCompactingModel(seed)
		}
		for range 30 {
			// The failure can fall within recovery itself.
			failing(d, 1+m.random.IntN(200), true)
			_, _ = m.run(d, 50)
			if m.random.IntN(3) == 0 {
				d = d.Kill()
			} else {
				d = d.PowerCut(m.random)
			}
			if m.random.IntN(3) == 0 {
				l, err := openLog(d, "log")
				require.NoError(t, err, "seed %d", seed)
				m.check(t, l)
			}
		}
	}
}

func TestRealDiskGivesTheSameAnswers(t *testing.T) {
	dir, m := t.TempDir()+"/log", newModel(1)
	for range 3 {
		l, err := openLog(disk.OS{}, dir)
		require.NoError(t, err)
		m.check(t, l)
		for range 60 {
			require.NoError(t, m.step(l))
		}
		m.check(t, l)
		require.NoError(t, m.durably(l.Close(0)))
		require.Zero(t, l.folder.handles.open.Len(), "files were left open")
	}
}

func TestFailedFlushIsNeverRetried(t *testing.T) {
	d, m := memdisk.New(), newModel(1)
	l, err := openLog(d, "log")
	require.NoError(t, err)
	_, err = l.Append(m.nextBatch(), segmentBytes, 1)
	require.NoError(t, err)
	d.Fault = func(op, _ string) error {
		if op == "sync" {
			return syscall.ENOSPC
		}
		return nil
	}
	require.Error(t, l.Flush(0))
	d.Fault = nil
	require.ErrorIs(t, l.Flush(0), syscall.ENOSPC)
	require.Zero(t, l.Bounds().Flushed)
}

func TestFullDiskRefusesAWriteAndLeavesNothingOfIt(t *testing.T) {
	d, m := memdisk.New(), newModel(2)
	l, err := m.run(d, 20)
	require.NoError(t, err)
	d.Fault = func(op, _ string) error {
		if op == "write" {
			return syscall.ENOSPC
		}
		return nil
	}
	_, err = l.Append(m.nextBatch(), segmentBytes, 1)
	require.ErrorIs(t, err, syscall.ENOSPC)
	d.Fault = nil
	for range 20 {
		require.NoError(t, m.step(l))
	}
	m.minEnd = m.end()
	l, err = openLog(d.Kill(), "log")
	require.NoError(t, err)
	m.check(t, l)
}
