package disk

import "golang.org/x/sys/unix"

// Space returns the size of the filesystem that holds dir, and how much of it an unprivileged process can still take.
func Space(dir string) (total, free int64, err error) {
	var volume unix.Statfs_t
	err = unix.Statfs(dir, &volume)
	return int64(volume.Blocks * uint64(volume.Bsize)), int64(volume.Bavail * uint64(volume.Bsize)), err
}
