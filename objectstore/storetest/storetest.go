// Package storetest is the conformance suite that every [objectstore.Store] passes. It has no options: a check that
// one provider could switch off would be a promise that the archive cannot rely on.
package storetest

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
)

// Run gives each check an empty store from open.
func Run(t *testing.T, open func(*testing.T) objectstore.Store) {
	for _, check := range []struct {
		name string
		run  func(*testing.T, objectstore.Store)
	}{
		{"objects come back as they were put", roundTrip},
		{"a large object comes back whole and by range", largeObject},
		{"ranges are exact or refused", ranges},
		{"a missing object is named", missingObject},
		{"a failed put leaves nothing", failedPut},
		{"readers never see half an object", atomicPut},
		{"create keeps the first content", createOnce},
		{"racing creates have one winner", racingCreates},
		{"names stay text", oddNames},
		{"bad names are refused", badNames},
		{"an ended context stops every call", endedContext},
		{"listings are in byte order", listOrder},
		{"long listings and deletes are complete", manyObjects},
		{"a listing may stop early or delete as it goes", listWhileDeleting},
		{"delete takes only what it names", deleteExactly},
		{"writers and deleters share folders", writersAndDeleters},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(t, open(t)) })
	}
}

// Content returns size bytes that differ at every position and for every size.
func Content(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8), byte(size >> 16)}).Read(data)
	return data
}

// Put stores data or fails the test.
func Put(t *testing.T, store objectstore.Store, name string, data []byte) {
	t.Helper()
	require.NoError(t, store.Put(t.Context(), name, bytes.NewReader(data), int64(len(data))))
}

// Read returns a range, and the error of whichever step failed.
func Read(t *testing.T, store objectstore.Store, name string, pos, length int64) ([]byte, error) {
	body, err := store.Get(t.Context(), name, pos, length)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// List returns the names of a listing, and the error that ended it.
func List(t *testing.T, store objectstore.Store, prefix, after string) ([]string, error) {
	var names []string
	for object, err := range store.List(t.Context(), prefix, after) {
		if err != nil {
			return names, err
		}
		names = append(names, object.Name)
	}
	return names, nil
}

// RequireContent fails the test unless the object is exactly want.
func RequireContent(t *testing.T, store objectstore.Store, name string, want []byte) {
	t.Helper()
	got, err := Read(t, store, name, 0, objectstore.ToEnd)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "%q has other content: %d bytes, want %d", name, len(got), len(want))
}

// RequireNames fails the test unless the store holds exactly these objects, which must be in order.
func RequireNames(t *testing.T, store objectstore.Store, want ...string) {
	t.Helper()
	got, err := List(t, store, "", "")
	require.NoError(t, err)
	require.Equal(t, want, got)
}

// ChangingBody gives other bytes each time that it is read, as a bad cable would.
type ChangingBody struct{ reads atomic.Int32 }

// ReadAt implements [io.ReaderAt].
func (b *ChangingBody) ReadAt(p []byte, _ int64) (int, error) {
	clear(p)
	p[0] = byte(b.reads.Add(1) % 251)
	return len(p), nil
}

// EveryCall writes, reads, lists and deletes one object, and returns the error of each call.
func EveryCall(t *testing.T, store objectstore.Store) map[objectstore.Op]error {
	errs := map[objectstore.Op]error{}
	errs[objectstore.OpCreate] = store.Create(t.Context(), "a", []byte("x"))
	errs[objectstore.OpPut] = store.Put(t.Context(), "a", bytes.NewReader([]byte("x")), 1)
	_, errs[objectstore.OpGet] = Read(t, store, "a", 0, objectstore.ToEnd)
	_, errs[objectstore.OpList] = List(t, store, "", "")
	errs[objectstore.OpDelete] = store.Delete(t.Context(), "a")
	return errs
}
