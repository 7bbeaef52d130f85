// Package memdisk is a file system in memory that can lose what was not flushed, and fail any call.
package memdisk

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"

	"varve/broker/commitlog/disk"
)

var errStopped = errors.New("the process that had this disk has stopped")

// Disk is one process's view of a disk. It implements [disk.FS].
type Disk struct {
	// Fault, if set, sees each call first. An error that it returns fails the call; a failed write is left half done.
	Fault func(op, name string) error

	mu      sync.Mutex
	root    *node
	stopped bool
}

// node is a file, or a folder if entries is not nil.
type node struct {
	data, durableData       []byte
	entries, durableEntries map[string]*node
}

func newFolder() *node {
	return &node{entries: map[string]*node{}, durableEntries: map[string]*node{}}
}

// New returns an empty disk.
func New() *Disk { return &Disk{root: newFolder()} }

// Kill ends the process but not the machine: every later call on d fails, and the result holds all that was written.
func (d *Disk) Kill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopped = true
	return &Disk{root: d.root}
}

// PowerCut is Kill, but of what was not flushed the result keeps only a random part.
func (d *Disk) PowerCut(random *rand.Rand) *Disk {
	return &Disk{root: d.Kill().root.afterPowerCut(random)}
}

func (n *node) afterPowerCut(random *rand.Rand) *node {
	if n.entries == nil {
		data := tear(n.durableData, n.data, random)
		return &node{data: data, durableData: slices.Clone(data)}
	}
	either := maps.Clone(n.durableEntries)
	maps.Copy(either, n.entries)
	folder := newFolder()
	for _, name := range slices.Sorted(maps.Keys(either)) {
		child := n.entries[name]
		if child != n.durableEntries[name] && random.IntN(2) == 0 {
			child = n.durableEntries[name]
		}
		if child != nil {
			folder.entries[name] = child.afterPowerCut(random)
		}
	}
	folder.durableEntries = maps.Clone(folder.entries)
	return folder
}

const sectorSize = 512

// tear returns the old contents, the new, or a mix of their sectors with a length between the two.
func tear(old, current []byte, random *rand.Rand) []byte {
	switch random.IntN(4) {
	case 0:
		return slices.Clone(old)
	case 1:
		return slices.Clone(current)
	}
	shorter, longer := min(len(old), len(current)), max(len(old), len(current))
	torn := make([]byte, shorter+random.IntN(longer-shorter+1))
	copy(torn, old)
	for at := 0; at < min(len(torn), len(current)); at += sectorSize {
		if random.IntN(4) != 0 {
			copy(torn[at:], current[at:min(at+sectorSize, len(current))])
		}
	}
	return torn
}

// do runs one call under the lock, unless the disk has stopped or the call is to fail.
func (d *Disk) do(op, name string, call func() error) (err error) {
	if d.Fault != nil {
		err = d.Fault(op, name)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped {
		err = errStopped
	}
	if err == nil {
		err = call()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

func (d *Disk) find(name string) *node {
	n := d.root
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		if n != nil && part != "" && part != "." {
			n = n.entries[part]
		}
	}
	return n
}

// inFolder runs a call on the entries of a folder that must exist.
func (d *Disk) inFolder(op, name, dir string, call func(folder *node) error) error {
	return d.do(op, name, func() error {
		folder := d.find(dir)
		if folder == nil || folder.entries == nil {
			return fs.ErrNotExist
		}
		return call(folder)
	})
}

// Open implements [disk.FS].
func (d *Disk) Open(name string, create bool) (disk.File, error) {
	opened := &file{disk: d, name: name}
	err := d.inFolder("open", name, path.Dir(name), func(folder *node) error {
		switch opened.node = folder.entries[path.Base(name)]; {
		case opened.node == nil && !create:
			return fs.ErrNotExist
		case opened.node == nil:
			opened.node = &node{}
			folder.entries[path.Base(name)] = opened.node
		case create:
			opened.node.data = nil
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// List implements [disk.FS].
func (d *Disk) List(dir string) (names []string, err error) {
	err = d.inFolder("list", dir, dir, func(folder *node) error {
		names = slices.Sorted(maps.Keys(folder.entries))
		return nil
	})
	return names, err
}

// Mkdir implements [disk.FS].
func (d *Disk) Mkdir(dir string) error {
	return d.inFolder("mkdir", dir, path.Dir(dir), func(parent *node) error {
		if parent.entries[path.Base(dir)] == nil {
			parent.entries[path.Base(dir)] = newFolder()
		}
		return nil
	})
}

// Rename implements [disk.FS].
func (d *Disk) Rename(from, to string) error {
	return d.inFolder("rename", from, path.Dir(to), func(target *node) error {
		moved := d.find(from)
		if moved == nil {
			return fs.ErrNotExist
		}
		delete(d.find(path.Dir(from)).entries, path.Base(from))
		target.entries[path.Base(to)] = moved
		return nil
	})
}

// RemoveAll implements [disk.FS].
func (d *Disk) RemoveAll(name string) error {
	return d.do("remove", name, func() error {
		if parent := d.find(path.Dir(name)); parent != nil {
			delete(parent.entries, path.Base(name))
		}
		return nil
	})
}

// SyncDir implements [disk.FS].
func (d *Disk) SyncDir(dir string) error {
	return d.inFolder("syncdir", dir, dir, func(folder *node) error {
		folder.durableEntries = maps.Clone(folder.entries)
		return nil
	})
}

// MaxOpen implements [disk.FS]. It is not enforced, and is so low that a few logs have to share their descriptors.
func (*Disk) MaxOpen() int { return 16 }
