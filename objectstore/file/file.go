// Package file is an object store in a folder: an object is the file of the same name. Several processes may share
// the folder, and it can be copied to a bucket as it is.
package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"varve/objectstore"
)

// Store is an [objectstore.Store]. It holds nothing open between calls.
type Store struct {
	dir string
	// seen is set once dir has been opened. If it is missing after that, it was unmounted or moved: that is an
	// outage, not an empty store, and it must not be made anew.
	seen atomic.Bool
	// lastSweep is when stale temporary files were last looked for, in Unix nanoseconds.
	lastSweep atomic.Int64
}

// Open returns the store in dir, which the first write creates. It fails only if dir can never be a folder.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	blocked := make(chan bool, 1)
	go func() {
		info, err := os.Stat(dir)
		blocked <- errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir()
	}()
	select {
	case isBlocked := <-blocked:
		if isBlocked {
			return nil, fmt.Errorf("%q is a file or lies below one: name a folder", dir)
		}
	case <-time.After(probeTimeout):
	}
	return &Store{dir: dir}, nil
}

// errNeverWritten stands for a folder that no write has created yet, which is an empty store.
var errNeverWritten = fmt.Errorf("%w: the store's folder does not exist", objectstore.ErrNotFound)

// openRoot opens the store's folder, out of which neither a name nor a symbolic link can lead.
func (s *Store) openRoot() (*os.Root, error) {
	seen := s.seen.Load()
	root, err := os.OpenRoot(s.dir)
	switch {
	case err == nil:
		s.seen.Store(true)
		return root, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case seen:
		return nil, fmt.Errorf("the store's folder %q has gone: mount it or move it back", s.dir)
	}
	return nil, errNeverWritten
}

// isAbsent reports whether err means that there is nothing at a path.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Get implements [objectstore.Store].
func (s *Store) Get(ctx context.Context, name string, pos, length int64) (io.ReadCloser, error) {
	if err := objectstore.OpGet.Check(ctx, name); err != nil {
		return nil, err
	}
	f, err := s.openObject(name)
	if err != nil {
		return nil, objectstore.OpGet.Wrap(name, err)
	}
	if length, err = seekRange(f, pos, length); err != nil {
		f.Close()
		return nil, objectstore.OpGet.Wrap(name, err)
	}
	return objectstore.ExactBody(name, f, length), nil
}

func (s *Store) openObject(name string) (*os.File, error) {
	root, err := s.openRoot()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f, err := root.Open(name)
	if isAbsent(err) {
		return nil, objectstore.ErrNotFound
	}
	return f, err
}

// seekRange moves f to pos and returns the length of the range.
func seekRange(f *os.File, pos, length int64) (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	if info.IsDir() {
		return 0, objectstore.ErrNotFound
	}
	if length, err = objectstore.RangeLength(pos, length, info.Size()); err != nil {
		return 0, err
	}
	_, err = f.Seek(pos, io.SeekStart)
	return length, err
}
