package segment

import (
	"os"

	"golang.org/x/sys/unix"
)

// minReservedBytes is the size from which reserving was measured to pay.
const minReservedBytes = 512 << 10

// Reserve has ext4 find in one step the blocks of a large range that is about to be written. Left alone it books each
// block by itself, which is a fifth of the write's cost. That only saves work, so a failure is left for the write to report.
func Reserve(file *os.File, pos, length int64) {
	if length < minReservedBytes {
		return
	}
	raw, err := file.SyscallConn()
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
