package file_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/file"
	"varve/objectstore/storetest"
)

func open(t *testing.T, dir string) objectstore.Store {
	store, err := file.Open(dir)
	require.NoError(t, err)
	return store
}

func entries(t *testing.T, dir string) (names []string) {
	found, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range found {
		names = append(names, entry.Name())
	}
	return names
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) objectstore.Store { return open(t, filepath.Join(t.TempDir(), "not", "yet")) })
}

func TestOpenAndReadsCreateNothing(t *testing.T) {
	parent := t.TempDir()
	store := open(t, filepath.Join(parent, "store"))
	storetest.RequireNames(t, store)
	require.NoError(t, store.Delete(t.Context(), "a"))
	require.Empty(t, entries(t, parent))
}

func TestOpenRefusesAFile(t *testing.T) {
	plain := filepath.Join(t.TempDir(), "plain")
	require.NoError(t, os.WriteFile(plain, nil, 0o600))
	for _, dir := range []string{plain, filepath.Join(plain, "below")} {
		_, err := file.Open(dir)
		require.ErrorContains(t, err, "name a folder")
	}
}

func TestAFolderThatVanishesIsAnOutageNotAnEmptyStore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	store := open(t, dir)
	storetest.Put(t, store, "a", nil)
	require.NoError(t, os.Rename(dir, dir+".away"))

	_, getErr := store.Get(t.Context(), "a", 0, 0)
	_, listErr := storetest.List(t, store, "", "")
	for _, err := range []error{getErr, listErr, store.Create(t.Context(), "b", nil), store.Delete(t.Context(), "a")} {
		require.ErrorContains(t, err, "has gone")
		require.NotErrorIs(t, err, objectstore.ErrNotFound)
	}
	require.NoError(t, os.Rename(dir+".away", dir))
	storetest.RequireNames(t, store, "a")
}

func TestOnlyStaleTemporaryFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	incoming := filepath.Join(dir, ".incoming")
	require.NoError(t, os.Mkdir(incoming, 0o700))
	for name, age := range map[string]time.Duration{"crashed": 2 * time.Hour, "in-use": time.Minute} {
		require.NoError(t, os.WriteFile(filepath.Join(incoming, name), nil, 0o600))
		require.NoError(t, os.Chtimes(filepath.Join(incoming, name), time.Time{}, time.Now().Add(-age)))
	}
	store := open(t, dir)
	require.NoError(t, store.Create(t.Context(), "a", nil))
	require.ErrorIs(t, store.Create(t.Context(), "a", nil), objectstore.ErrExists)
	require.Error(t, store.Put(t.Context(), "short", strings.NewReader("x"), 2))
	require.Equal(t, []string{"in-use"}, entries(t, incoming))
	storetest.RequireNames(t, store, "a")
}

func TestEmptyFoldersAreRemoved(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	for _, name := range []string{"a/b/c/1", "a/b/d/1", "a/e"} {
		storetest.Put(t, store, name, nil)
	}
	require.NoError(t, store.Delete(t.Context(), "a/b/c/1", "a/b/d/1"))
	require.Equal(t, []string{"e"}, entries(t, filepath.Join(dir, "a")))
	require.NoError(t, store.Delete(t.Context(), "a/e"))
	require.Equal(t, []string{".incoming"}, entries(t, dir))
}

func TestLinksDoNotLeadOut(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "private"), []byte("x"), 0o600))
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "link")))
	store := open(t, dir)

	_, err := store.Get(t.Context(), "link/private", 0, 1)
	require.ErrorContains(t, err, "escapes")
	require.Error(t, store.Create(t.Context(), "link/new", nil))
	require.Error(t, store.Delete(t.Context(), "link/private"))
	for _, prefix := range []string{"", "link/"} {
		_, err = storetest.List(t, store, prefix, "")
		require.ErrorContains(t, err, "not a plain file")
	}
	require.Equal(t, []string{"private"}, entries(t, outside))
}

func TestAFileCutDuringAReadIsAnError(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	storetest.Put(t, store, "a", storetest.Content(100))
	body, err := store.Get(t.Context(), "a", 0, objectstore.ToEnd)
	require.NoError(t, err)
	defer body.Close()
	require.NoError(t, os.Truncate(filepath.Join(dir, "a"), 0))
	_, err = body.Read(make([]byte, 100))
	require.EqualError(t, err, `get "a": unexpected EOF`)
}
