package file

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"varve/objectstore"
)

// Delete implements [objectstore.Store]. It also removes the folders that it leaves empty.
func (s *Store) Delete(ctx context.Context, names ...string) error {
	if err := objectstore.OpDelete.Check(ctx, names...); err != nil || len(names) == 0 {
		return err
	}
	root, err := s.openRoot()
	if errors.Is(err, errNeverWritten) {
		return nil
	}
	if err != nil {
		return objectstore.OpDelete.Wrap(names[0], err)
	}
	defer root.Close()

	folders := map[string]bool{}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return objectstore.OpDelete.Wrap(name, err)
		}
		if err := removeObject(root, name); err != nil {
			return objectstore.OpDelete.Wrap(name, err)
		}
		folders[path.Dir(name)] = true
	}
	for folder := range folders {
		if err := flushFolder(root.Open(folder)); err != nil {
			return objectstore.OpDelete.Wrap(folder, err)
		}
		// Rmdir takes only an empty folder, atomically. A writer that was about to use it makes it again.
		for folder != "." && syscall.Rmdir(filepath.Join(s.dir, folder)) == nil {
			folder = path.Dir(folder)
		}
	}
	return nil
}

func removeObject(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err == nil && !info.IsDir() {
		err = root.Remove(name)
	}
	if isAbsent(err) {
		return nil
	}
	return err
}
