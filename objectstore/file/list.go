package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"varve/objectstore"
)

// lostAndFound is at the top of a freshly made filesystem, and only root may read it.
const lostAndFound = "lost+found/"

// errStopped unwinds a walk whose caller has seen enough.
var errStopped = errors.New("listing stopped")

// List implements [objectstore.Store]. It holds the names of one folder for each level that it is in.
func (s *Store) List(ctx context.Context, prefix, after string) iter.Seq2[objectstore.Object, error] {
	return func(yield func(objectstore.Object, error) bool) {
		root, err := s.openRoot()
		if err == nil {
			defer root.Close()
			err = listing{root, prefix, after, yield}.walk(ctx, "")
		}
		if err != nil && !errors.Is(err, errStopped) && !errors.Is(err, errNeverWritten) {
			yield(objectstore.Object{}, objectstore.OpList.Wrap(prefix, err))
		}
	}
}

type listing struct {
	root          *os.Root
	prefix, after string
	yield         func(objectstore.Object, error) bool
}

// walk yields what is wanted below folder, which is empty or ends in a slash.
func (l listing) walk(ctx context.Context, folder string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	names, err := l.wantedIn(folder)
	if isAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		visit := l.yieldFile
		if strings.HasSuffix(name, "/") {
			visit = l.walk
		}
		if err := visit(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// wantedIn returns the full names in folder that are, or may hold, wanted objects. Folders end in a slash, which sorts
// them where their objects belong: "a.b" comes before "a/b".
func (l listing) wantedIn(folder string) ([]string, error) {
	// The top folder was opened through the root, and the walk follows no link, so this path stays inside it.
	entries, err := os.ReadDir(path.Join(l.root.Name(), folder))
	var names []string
	for _, entry := range entries {
		name := folder + entry.Name()
		if objectstore.CheckName(name) != nil {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 && strings.HasPrefix(l.prefix, name+"/") {
			return nil, notPlain(name)
		}
		wanted := strings.HasPrefix(name, l.prefix) && name > l.after
		if entry.IsDir() {
			name += "/"
			wanted = (strings.HasPrefix(name, l.prefix) || strings.HasPrefix(l.prefix, name)) &&
				(name > l.after || strings.HasPrefix(l.after, name))
		}
		if wanted && name != lostAndFound {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

func (l listing) yieldFile(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, err := l.root.Lstat(name)
	switch {
	case isAbsent(err):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return notPlain(name)
	case !l.yield(objectstore.Object{Name: name, Size: info.Size()}, nil):
		return errStopped
	}
	return nil
}

// notPlain refuses a link or a device, because passing over it would make whatever lies behind it seem deleted.
func notPlain(name string) error {
	return fmt.Errorf("%q is not a plain file or folder: put the data itself in its place", name)
}
