// Package memory is an object store in RAM, for the simulator and for tests. It starts no goroutine and reads no
// clock, so the same calls always give the same results.
package memory

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync"

	"github.com/google/btree"

	"varve/objectstore"
)

// object's data never changes once it is in the tree, so readers share it.
type object struct {
	name string
	data []byte
}

// Store is an [objectstore.Store]. A Put replaces what was there, so a test can damage an object with it.
type Store struct {
	mu      sync.RWMutex
	objects *btree.BTreeG[object]
}

// New returns an empty store.
func New() *Store {
	const degree = 32
	return &Store{objects: btree.NewG(degree, func(a, b object) bool { return a.name < b.name })}
}

// Clone returns an independent copy in constant time.
func (s *Store) Clone() *Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Store{objects: s.objects.Clone()}
}

// Put implements [objectstore.Store].
func (s *Store) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := objectstore.OpPut.Check(ctx, name); err != nil {
		return err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(body, 0, size), data); err != nil {
		return objectstore.OpPut.Wrap(name, fmt.Errorf("reading %d bytes of body: %w", size, err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects.ReplaceOrInsert(object{name, data})
	return nil
}

// Create implements [objectstore.Store].
func (s *Store) Create(ctx context.Context, name string, body []byte) error {
	if err := objectstore.OpCreate.Check(ctx, name); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects.Has(object{name: name}) {
		return objectstore.OpCreate.Wrap(name, objectstore.ErrExists)
	}
	s.objects.ReplaceOrInsert(object{name, bytes.Clone(body)})
	return nil
}

// Get implements [objectstore.Store].
func (s *Store) Get(ctx context.Context, name string, pos, length int64) (io.ReadCloser, error) {
	if err := objectstore.OpGet.Check(ctx, name); err != nil {
		return nil, err
	}
	s.mu.RLock()
	found, ok := s.objects.Get(object{name: name})
	s.mu.RUnlock()
	if !ok {
		return nil, objectstore.OpGet.Wrap(name, objectstore.ErrNotFound)
	}
	length, err := objectstore.RangeLength(pos, length, int64(len(found.data)))
	if err != nil {
		return nil, objectstore.OpGet.Wrap(name, err)
	}
	return io.NopCloser(bytes.NewReader(found.data[pos : pos+length])), nil
}

// List implements [objectstore.Store]. It holds no lock while it yields, so the caller may write and delete.
func (s *Store) List(ctx context.Context, prefix, after string) iter.Seq2[objectstore.Object, error] {
	return func(yield func(objectstore.Object, error) bool) {
		for from := max(prefix, after+"\x00"); ; {
			if err := ctx.Err(); err != nil {
				yield(objectstore.Object{}, objectstore.OpList.Wrap(prefix, err))
				return
			}
			next, ok := s.firstFrom(from)
			if !ok || !strings.HasPrefix(next.Name, prefix) || !yield(next, nil) {
				return
			}
			from = next.Name + "\x00"
		}
	}
}

func (s *Store) firstFrom(name string) (first objectstore.Object, ok bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.objects.AscendGreaterOrEqual(object{name: name}, func(o object) bool {
		first, ok = objectstore.Object{Name: o.name, Size: int64(len(o.data))}, true
		return false
	})
	return first, ok
}

// Delete implements [objectstore.Store].
func (s *Store) Delete(ctx context.Context, names ...string) error {
	if err := objectstore.OpDelete.Check(ctx, names...); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		s.objects.Delete(object{name: name})
	}
	return nil
}
