// Package disk is the small file system interface that the log is written against, so that tests and the
// simulator can lose unflushed bytes and fail any call.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"syscall"

	"varve/wire/segment"
)

// FS is a file system. A change to a folder's entries is durable only once that folder is synced.
// A missing file or folder gives an error that matches [fs.ErrNotExist].
type FS interface {
	// Open opens a file for reading and writing. With create it is made if need be, and emptied.
	Open(name string, create bool) (File, error)
	// List returns the sorted names in a folder.
	List(dir string) ([]string, error)
	// Mkdir makes a folder whose parent exists, unless it is already there.
	Mkdir(dir string) error
	Rename(from, to string) error
	// RemoveAll removes a file, or a folder with its contents. A missing one is no error.
	RemoveAll(name string) error
	SyncDir(dir string) error
	// MaxOpen is how many files and sockets the process may have open at once.
	MaxOpen() int
}

// File is an open file, safe for concurrent use. What was written is durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// ReadFile returns all of a file.
func ReadFile(fsys FS, name string) ([]byte, error) {
	file, err := fsys.Open(name, false)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), data)
	return data, err
}

// TempSuffix ends the name of a file that [WriteFile] has not finished. A crash can leave one behind.
const TempSuffix = ".tmp"

// WriteFile replaces a file durably. A crash leaves the old contents or the new.
func WriteFile(fsys FS, name string, data []byte) error {
	file, err := fsys.Open(name+TempSuffix, true)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(data, 0); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := fsys.Rename(name+TempSuffix, name); err != nil {
		return err
	}
	return fsys.SyncDir(path.Dir(name))
}

// OS is the machine's own file system.
type OS struct{}

// Open implements [FS].
func (OS) Open(name string, create bool) (File, error) {
	flags := os.O_RDWR
	if create {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	file, err := open(name, flags)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// open is [os.OpenFile] without its attempt to poll the file, which takes five more system calls.
func open(name string, flags int) (*os.File, error) {
	for {
		switch fd, err := syscall.Open(name, flags|syscall.O_CLOEXEC, 0o640); {
		case err == nil:
			return os.NewFile(uintptr(fd), name), nil
		case !errors.Is(err, syscall.EINTR):
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

// MaxOpen implements [FS].
func (OS) MaxOpen() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // which fails only for an unknown resource
	return int(min(limit.Cur, math.MaxInt32))
}

// List implements [FS].
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Mkdir implements [FS].
func (OS) Mkdir(dir string) error {
	if err := os.Mkdir(dir, 0o750); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// RemoveAll implements [FS].
func (OS) RemoveAll(name string) error { return os.RemoveAll(name) }

// SyncDir implements [FS].
func (OS) SyncDir(dir string) error {
	file, err := open(dir, os.O_RDONLY)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// osFile keeps the methods of *os.File, so that its ranges can leave by sendfile.
type osFile struct{ *os.File }

func (f osFile) WriteAt(data []byte, pos int64) (int, error) {
	segment.Reserve(f.File, pos, int64(len(data)))
	return f.File.WriteAt(data, pos)
}

func (f osFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }
