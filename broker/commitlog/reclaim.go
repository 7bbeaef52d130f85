package commitlog

import (
	"errors"
	"syscall"

	"varve/broker/commitlog/disk"
)

// reclaimingFS closes idle files, and tries again, when a call finds no descriptor.
type reclaimingFS struct {
	disk.FS
	pool *handles
}

func lacksDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func (r reclaimingFS) retry(call func() error) error {
	for {
		if err := call(); !lacksDescriptors(err) || !r.pool.closeIdle() {
			return err
		}
	}
}

func (r reclaimingFS) Open(name string, create bool) (file disk.File, err error) {
	err = r.retry(func() error {
		file, err = r.FS.Open(name, create)
		return err
	})
	return file, err
}

func (r reclaimingFS) List(dir string) (names []string, err error) {
	err = r.retry(func() error {
		names, err = r.FS.List(dir)
		return err
	})
	return names, err
}

func (r reclaimingFS) RemoveAll(name string) error {
	return r.retry(func() error { return r.FS.RemoveAll(name) })
}

func (r reclaimingFS) SyncDir(dir string) error {
	return r.retry(func() error { return r.FS.SyncDir(dir) })
}
