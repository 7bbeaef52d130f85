package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
)

// largeBytes is past the size at which any provider uploads in parts, and is no multiple of a part.
const largeBytes = 33<<20 + 17

func roundTrip(t *testing.T, store objectstore.Store) {
	for _, size := range []int{0, 1, 4096, 1<<20 + 1} {
		name := fmt.Sprintf("sizes/%d", size)
		for range 2 {
			Put(t, store, name, Content(size))
			RequireContent(t, store, name, Content(size))
		}
	}
	require.NoError(t, store.Put(t.Context(), "head", strings.NewReader("head and tail"), 4))
	RequireContent(t, store, "head", []byte("head"))
}

func largeObject(t *testing.T, store objectstore.Store) {
	data := Content(largeBytes)
	Put(t, store, "large", data)
	RequireContent(t, store, "large", data)
	const pos = 16<<20 - 100
	got, err := Read(t, store, "large", pos, 200)
	require.NoError(t, err)
	require.Equal(t, data[pos:pos+200], got)
}

func ranges(t *testing.T, store objectstore.Store) {
	for _, size := range []int64{0, 1, 10} {
		name, data := fmt.Sprint("object-", size), Content(int(size))
		Put(t, store, name, data)
		for _, pos := range []int64{-1, 0, 1, 2, 9, 10, 11, math.MaxInt64} {
			for _, length := range []int64{-2, objectstore.ToEnd, 0, 1, 9, 10, 11, math.MaxInt64} {
				got, err := Read(t, store, name, pos, length)
				end := pos + length
				if length == objectstore.ToEnd {
					end = size
				}
				if pos < 0 || end < pos || end > size {
					require.ErrorIs(t, err, objectstore.ErrRange, "%d bytes from %d of %d", length, pos, size)
					require.ErrorContains(t, err, name)
					continue
				}
				require.NoError(t, err, "%d bytes from %d of %d", length, pos, size)
				require.Equal(t, data[pos:end], got)
			}
		}
	}
}

func missingObject(t *testing.T, store objectstore.Store) {
	requireMissing := func(name string) {
		for _, r := range [][2]int64{{0, objectstore.ToEnd}, {0, 0}, {3, 5}, {3, 0}} {
			_, err := store.Get(t.Context(), name, r[0], r[1])
			require.ErrorIs(t, err, objectstore.ErrNotFound)
			require.ErrorContains(t, err, name)
		}
	}
	requireMissing("in/an/empty/store")
	Put(t, store, "folder/object", Content(10))
	for _, name := range []string{"folder/other", "folder", "folder/object/below"} {
		requireMissing(name)
	}
}

var errBadSector = errors.New("bad sector")

// badSector fails every read that reaches its position.
type badSector int64

func (b badSector) ReadAt(p []byte, pos int64) (int, error) {
	if pos+int64(len(p)) > int64(b) {
		return 0, errBadSector
	}
	clear(p)
	return len(p), nil
}

func failedPut(t *testing.T, store objectstore.Store) {
	for _, size := range []int64{100, largeBytes} {
		err := store.Put(t.Context(), "unreadable", badSector(size-1), size)
		require.ErrorIs(t, err, errBadSector)
		require.ErrorContains(t, err, "unreadable")
		require.Error(t, store.Put(t.Context(), "short", strings.NewReader("too short"), size))
	}
	RequireNames(t, store)
}

// watchedBody calls look before each read.
type watchedBody struct {
	*bytes.Reader
	look func()
}

func (w watchedBody) ReadAt(p []byte, pos int64) (int, error) {
	w.look()
	return w.Reader.ReadAt(p, pos)
}

func atomicPut(t *testing.T, store objectstore.Store) {
	data := Content(600 << 10)
	var mu sync.Mutex
	var seen []string
	var failures error
	body := watchedBody{bytes.NewReader(data), func() {
		for object, err := range store.List(t.Context(), "", "") {
			mu.Lock()
			if failures = errors.Join(failures, err); object.Size != int64(len(data)) {
				seen = append(seen, object.Name)
			}
			mu.Unlock()
		}
	}}
	require.NoError(t, store.Put(t.Context(), "slow/object", body, int64(len(data))))
	mu.Lock()
	defer mu.Unlock()
	require.NoError(t, failures)
	require.Empty(t, seen)
	RequireContent(t, store, "slow/object", data)
}

func createOnce(t *testing.T, store objectstore.Store) {
	first := []byte("first")
	require.NoError(t, store.Create(t.Context(), "owner/1", first))
	clear(first)
	Put(t, store, "owner/2", []byte("put"))
	for name, content := range map[string]string{"owner/1": "first", "owner/2": "put"} {
		err := store.Create(t.Context(), name, []byte("second"))
		require.ErrorIs(t, err, objectstore.ErrExists)
		require.ErrorContains(t, err, name)
		RequireContent(t, store, name, []byte(content))
	}
	require.NoError(t, store.Delete(t.Context(), "owner/1"))
	require.NoError(t, store.Create(t.Context(), "owner/1", nil))
	RequireContent(t, store, "owner/1", nil)
}

func racingCreates(t *testing.T, store objectstore.Store) {
	for round := range 5 {
		name := fmt.Sprintf("race/%d/marker", round)
		results := make([]error, 8)
		var racers sync.WaitGroup
		for i := range results {
			racers.Go(func() { results[i] = store.Create(t.Context(), name, []byte{byte(i)}) })
		}
		racers.Wait()
		winner := slices.Index(results, nil)
		require.NotEqual(t, -1, winner, "no winner: %v", results)
		for _, err := range slices.Delete(results, winner, winner+1) {
			require.ErrorIs(t, err, objectstore.ErrExists)
		}
		RequireContent(t, store, name, []byte{byte(winner)})
	}
}

func oddNames(t *testing.T, store objectstore.Store) {
	names := []string{
		"a b", "a+b", "a%2Fb", "a?b=c&d#e", `<a>&"b'`, "x/.hidden", "x/..dots..", "x/-", "Ünï/水", "a*~$(b);`c`",
		strings.Repeat("n", 255) + "/" + strings.Repeat("m", 200) + "/" + strings.Repeat("o", 55),
	}
	slices.Sort(names)
	for _, name := range names {
		Put(t, store, name, []byte(name))
	}
	RequireNames(t, store, names...)
	for _, name := range names {
		RequireContent(t, store, name, []byte(name))
		listed, err := List(t, store, name, "")
		require.NoError(t, err)
		require.Equal(t, []string{name}, listed)
	}
	require.NoError(t, store.Delete(t.Context(), names...))
	RequireNames(t, store)
}

func badNames(t *testing.T, store objectstore.Store) {
	Put(t, store, "kept", nil)
	for _, name := range []string{
		"", ".", "..", "../out", "a/../../out", "/abs", "a/", "a//b", "a/./b", ".incoming/x", "a\x00b", "a\nb", "\xff",
		strings.Repeat("n", 256), strings.Repeat("n/", objectstore.MaxNameBytes/2) + "n",
	} {
		_, err := store.Get(t.Context(), name, 0, objectstore.ToEnd)
		require.ErrorIs(t, err, objectstore.ErrBadName, "%q", name)
		require.ErrorIs(t, store.Put(t.Context(), name, strings.NewReader("x"), 1), objectstore.ErrBadName)
		require.ErrorIs(t, store.Create(t.Context(), name, nil), objectstore.ErrBadName)
		require.ErrorIs(t, store.Delete(t.Context(), "kept", name), objectstore.ErrBadName)
	}
	RequireNames(t, store, "kept")
}

func endedContext(t *testing.T, store objectstore.Store) {
	Put(t, store, "kept", Content(10))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, store.Put(ctx, "new", strings.NewReader("x"), 1), context.Canceled)
	require.ErrorIs(t, store.Create(ctx, "new", nil), context.Canceled)
	require.ErrorIs(t, store.Delete(ctx, "kept"), context.Canceled)
	_, err := store.Get(ctx, "kept", 0, 1)
	require.ErrorIs(t, err, context.Canceled)
	var errs []error
	for _, err := range store.List(ctx, "", "") {
		errs = append(errs, err)
	}
	require.Len(t, errs, 1)
	require.ErrorIs(t, errs[0], context.Canceled)
	RequireNames(t, store, "kept")
}
