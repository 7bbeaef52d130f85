package disk

import "golang.org/x/sys/unix"

// minReservedBytes is the size of write from which reserving its blocks first was measured to pay.
const minReservedBytes = 512 << 10

// WriteAt has ext4 find the blocks of a large write in one step. Left alone it books each block by itself, which is a
// fifth of the write's cost. That only saves work, so a failure is left for the write to report.
func (f osFile) WriteAt(data []byte, pos int64) (int, error) {
	if len(data) >= minReservedBytes {
		f.reserve(pos, int64(len(data)))
	}
	return f.File.WriteAt(data, pos)
}

func (f osFile) reserve(pos, length int64) {
	raw, err := f.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		var volume unix.Statfs_t
		if unix.Fstatfs(int(fd), &volume) == nil && volume.Type == unix.EXT4_SUPER_MAGIC {
			_ = unix.Fallocate(int(fd), unix.FALLOC_FL_KEEP_SIZE, pos, length)
		}
	})
}
