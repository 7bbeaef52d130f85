package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Sync flushes the data and the size, and spares the disk the file's times.
func (f osFile) Sync() error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var syncErr error
	err = raw.Control(func(fd uintptr) {
		for syncErr = unix.EINTR; errors.Is(syncErr, unix.EINTR); {
			syncErr = unix.Fdatasync(int(fd))
		}
		if syncErr != nil {
			// Linux marks the pages that it failed to write as clean. Left in the cache, they would let the next
			// start read, and trust, bytes that are not on the disk.
			_ = unix.Fadvise(int(fd), 0, 0, unix.FADV_DONTNEED)
			syncErr = &os.PathError{Op: "flush", Path: f.Name(), Err: syncErr}
		}
	})
	return errors.Join(err, syncErr)
}
