package memdisk

import (
	"io"
	"io/fs"
)

type file struct {
	disk   *Disk
	name   string
	node   *node
	closed bool
}

func (f *file) do(op string, call func()) error {
	return f.disk.do(op, f.name, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		call()
		return nil
	})
}

func (f *file) ReadAt(p []byte, pos int64) (n int, err error) {
	err = f.do("read", func() { n = copy(p, f.node.data[min(pos, int64(len(f.node.data))):]) })
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, pos int64) (int, error) {
	err := f.do("write", func() { f.node.write(p, pos) })
	if err == nil {
		return len(p), nil
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	// A write within one sector happens whole or not at all.
	if f.disk.stopped || f.closed || int(pos%sectorSize)+len(p) <= sectorSize {
		return 0, err
	}
	f.node.write(p[:len(p)/2], pos)
	return len(p) / 2, err
}

func (n *node) write(p []byte, pos int64) {
	n.resize(max(int64(len(n.data)), pos+int64(len(p))))
	copy(n.data[pos:], p)
}

func (n *node) resize(size int64) {
	n.data = append(n.data, make([]byte, max(size-int64(len(n.data)), 0))...)[:size]
}

func (f *file) Size() (size int64, err error) {
	err = f.do("size", func() { size = int64(len(f.node.data)) })
	return size, err
}

func (f *file) Truncate(size int64) error { return f.do("truncate", func() { f.node.resize(size) }) }

func (f *file) Sync() error {
	return f.do("sync", func() { f.node.durableData = append(f.node.durableData[:0], f.node.data...) })
}

func (f *file) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.closed = true
	return nil
}
