package file

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"varve/objectstore"
)

// incoming holds objects while they are written. Its leading dot keeps it apart from every object's name.
const incoming = ".incoming"

// Records are users' data, so others on the machine get no access.
const (
	folderMode = 0o770
	fileMode   = 0o660
)

// Put implements [objectstore.Store].
func (s *Store) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := objectstore.OpPut.Check(ctx, name); err != nil {
		return err
	}
	return objectstore.OpPut.Wrap(name, s.write(ctx, name, io.NewSectionReader(body, 0, size), (*os.Root).Rename))
}

// Create implements [objectstore.Store].
func (s *Store) Create(ctx context.Context, name string, body []byte) error {
	if err := objectstore.OpCreate.Check(ctx, name); err != nil {
		return err
	}
	content := io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))
	return objectstore.OpCreate.Wrap(name, s.write(ctx, name, content, linkIfFree))
}

// publisher gives a finished temporary file its name, atomically.
type publisher func(root *os.Root, temp, name string) error

func linkIfFree(root *os.Root, temp, name string) error {
	err := root.Link(temp, name)
	if errors.Is(err, fs.ErrExist) {
		return objectstore.ErrExists
	}
	return err
}

// write leaves, after a crash at any line, either the whole object or a temporary file that a later write removes.
func (s *Store) write(ctx context.Context, name string, body *io.SectionReader, publish publisher) error {
	root, err := s.openRoot()
	if errors.Is(err, errNeverWritten) {
		if err = makeDurableFolder(s.dir); err == nil {
			root, err = os.OpenRoot(s.dir)
		}
	}
	if err != nil {
		return err
	}
	defer root.Close()
	s.seen.Store(true)
	if err := root.MkdirAll(incoming, folderMode); err != nil {
		return err
	}
	s.sweepIncoming(root)

	temp := path.Join(incoming, rand.Text())
	defer root.Remove(temp) //nolint:errcheck // It is gone after a rename, and swept later if this fails.
	if err := writeFlushed(ctx, root, temp, body); err != nil {
		return err
	}
	for range maxPublishAttempts {
		if err = root.MkdirAll(path.Dir(name), folderMode); err == nil {
			err = publish(root, temp, name)
		}
		// MkdirAll reports ErrExist when a folder that it found is removed before it can look again.
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	if err != nil && !errors.Is(err, objectstore.ErrExists) {
		return err
	}
	// Every level is flushed, and also for a name that was taken: whoever made them may not have flushed them yet.
	for folder := name; folder != "."; {
		folder = path.Dir(folder)
		if err := flushFolder(root.Open(folder)); err != nil {
			return err
		}
	}
	return err
}

func writeFlushed(ctx context.Context, root *os.Root, name string, body *io.SectionReader) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	defer f.Close()
	buf := make([]byte, min(copyBytes, body.Size()))
	for left := body.Size(); left > 0; left -= int64(len(buf)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		buf = buf[:min(int64(len(buf)), left)]
		if _, err := io.ReadFull(body, buf); err != nil {
			return fmt.Errorf("reading %d bytes of body: %w", body.Size(), err)
		}
		if _, err := f.Write(buf); err != nil {
			return err
		}
	}
	return errors.Join(f.Sync(), f.Close())
}

// flushFolder takes the result of opening a folder. One that a deleter has removed has nothing left to flush.
func flushFolder(folder *os.File, err error) error {
	if isAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// makeDurableFolder is [os.MkdirAll] that flushes the parent of each folder it makes.
func makeDurableFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := makeDurableFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, folderMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return flushFolder(os.Open(parent))
}

// sweepIncoming removes what crashed writers left. What it cannot remove now waits for the next sweep.
func (s *Store) sweepIncoming(root *os.Root) {
	now, last := time.Now(), s.lastSweep.Load()
	if now.Sub(time.Unix(0, last)) < staleAfter || !s.lastSweep.CompareAndSwap(last, now.UnixNano()) {
		return
	}
	entries, _ := fs.ReadDir(root.FS(), incoming)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > staleAfter {
			_ = root.Remove(path.Join(incoming, entry.Name()))
		}
	}
}
