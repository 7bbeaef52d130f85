package inspect

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/objectstore/memory"
	"varve/tiering/layout"
	"varve/wire/segment"
)

func requireNewest(t *testing.T, b *Bucket, l *leader, want segment.Pointer) {
	roots, err := b.Roots(t.Context())
	require.NoError(t, err)
	got, err := b.Pointer(t.Context(), l.id, roots[l.id])
	require.NoError(t, err)
	want.Active = 1 // the bucket does not say whether a leader has come to rest
	require.Equal(t, want, got)
}

func TestOnlyRecordedRootsCount(t *testing.T) {
	store := memory.New()
	first, tenth := newLeader(t, store, 1, partition(1), segment.Pointer{}), newLeader(t, store, 1, partition(10), segment.Pointer{})
	first.upload(1)
	recorded := first.pointer
	first.upload(1)
	tenth.upload(3)
	require.NoError(t, store.Delete(t.Context(), layout.Commits.Partition(first.id)+first.pointer.Root))
	put(t, store, layout.Commits.Partition(first.id)+"notes.txt", nil)

	requireNewest(t, New(store), first, recorded)
	requireNewest(t, New(store), tenth, tenth.pointer)
}

func TestARestoredClusterOutranksLateCommits(t *testing.T) {
	store := memory.New()
	old := newLeader(t, store, 1, partition(0), segment.Pointer{})
	old.upload(1)
	restored := newLeader(t, store, 2, old.id, old.pointer)
	restored.upload(1)
	old.upload(5)

	requireNewest(t, New(store), restored, restored.pointer)
	generation, err := New(store).Generation(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 2, generation)
}
