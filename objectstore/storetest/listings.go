package storetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"varve/objectstore"
)

func listOrder(t *testing.T, store objectstore.Store) {
	RequireNames(t, store)
	// '-' and '.' sort before the slash and '0' after it, so a walk that goes folder by folder gets this wrong.
	names := []string{"Z", "a-b", "a.b/c", "a/b-c", "a/b/c", "a/b/d", "a/b0", "a0", "ab/c", "水"}
	for _, name := range names {
		Put(t, store, name, []byte(name))
	}
	for _, prefix := range []string{"", "a", "a/", "a/b", "a/b/", "a/b/c", "a0/", "none", "none/"} {
		for _, after := range append([]string{"", "a", "a/", "a/b", "a/b/", "a/b/cc", "zz"}, names...) {
			var want, got []objectstore.Object
			for _, name := range names {
				if strings.HasPrefix(name, prefix) && name > after {
					want = append(want, objectstore.Object{Name: name, Size: int64(len(name))})
				}
			}
			for object, err := range store.List(t.Context(), prefix, after) {
				require.NoError(t, err)
				got = append(got, object)
			}
			require.Equal(t, want, got, "prefix %q, after %q", prefix, after)
		}
	}
}

func manyObjects(t *testing.T, store objectstore.Store) {
	names := make([]string, 1010) // more than S3 takes in a page or in a batch delete
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := range names {
		names[i] = fmt.Sprintf("many/%04d", i)
		writers.Go(func() error { return store.Create(t.Context(), names[i], nil) })
	}
	require.NoError(t, writers.Wait())
	RequireNames(t, store, names...)
	rest, err := List(t, store, "many/", names[2])
	require.NoError(t, err)
	require.Equal(t, names[3:], rest)
	require.NoError(t, store.Delete(t.Context(), names[1:]...))
	RequireNames(t, store, names[0])
}

func listWhileDeleting(t *testing.T, store objectstore.Store) {
	for _, name := range []string{"a/1", "a/2", "b/1/x", "c"} {
		Put(t, store, name, nil)
	}
	for object, err := range store.List(t.Context(), "", "") {
		require.NoError(t, err)
		if object.Name == "b/1/x" {
			break
		}
		require.NoError(t, store.Delete(t.Context(), object.Name))
	}
	RequireNames(t, store, "b/1/x", "c")
}

func deleteExactly(t *testing.T, store objectstore.Store) {
	require.NoError(t, store.Delete(t.Context()))
	require.NoError(t, store.Delete(t.Context(), "in/an/empty/store"))
	for _, name := range []string{"a/1", "a/10", "b/1", "c"} {
		Put(t, store, name, []byte(name))
	}
	require.NoError(t, store.Delete(t.Context(), "a/1", "a/1", "a/missing", "b", "c/below"))
	RequireNames(t, store, "a/10", "b/1", "c")
	_, err := store.Get(t.Context(), "a/1", 0, objectstore.ToEnd)
	require.ErrorIs(t, err, objectstore.ErrNotFound)
}

// writersAndDeleters keeps emptying one folder while others write to it.
func writersAndDeleters(t *testing.T, store objectstore.Store) {
	var workers errgroup.Group
	for worker := range 4 {
		workers.Go(func() error {
			name := fmt.Sprintf("deep/shared/folder/%d", worker)
			for range 50 {
				if err := store.Put(t.Context(), name, strings.NewReader("x"), 1); err != nil {
					return err
				}
				if _, err := Read(t, store, name, 0, 1); err != nil {
					return err
				}
				if err := store.Delete(t.Context(), name); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, workers.Wait())
	RequireNames(t, store)
}
