package faulty_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/faulty"
	"varve/objectstore/memory"
	"varve/objectstore/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) objectstore.Store { return faulty.Wrap(memory.New()) })
}

func TestVerdicts(t *testing.T) {
	for verdict, want := range map[faulty.Verdict]struct {
		read          string
		listed, after []string
	}{
		faulty.Fail:        {after: []string{"a", "b"}},
		faulty.LandButFail: {after: []string{"created", "put"}},
		faulty.CutShort:    {read: "12", listed: []string{"a"}, after: []string{"b"}},
	} {
		inner := memory.New()
		storetest.Put(t, inner, "a", []byte("1234"))
		storetest.Put(t, inner, "b", nil)
		store := faulty.Wrap(inner)
		store.SetHook(func(context.Context, faulty.Call) faulty.Verdict { return verdict })

		read, err := storetest.Read(t, store, "a", 0, 4)
		require.ErrorIs(t, err, faulty.ErrInjected)
		require.Equal(t, want.read, string(read))
		listed, err := storetest.List(t, store, "", "")
		require.ErrorIs(t, err, faulty.ErrInjected)
		require.Equal(t, want.listed, listed)
		require.ErrorIs(t, store.Put(t.Context(), "put", strings.NewReader("x"), 1), faulty.ErrInjected)
		require.ErrorIs(t, store.Create(t.Context(), "created", nil), faulty.ErrInjected)
		require.ErrorIs(t, store.Delete(t.Context(), "a", "b"), faulty.ErrInjected)
		storetest.RequireNames(t, inner, want.after...)
	}
}

func TestFailAtDownAndCounts(t *testing.T) {
	store := faulty.Wrap(memory.New())
	store.SetHook(faulty.FailAt(1, faulty.Fail))
	storetest.Put(t, store, "a", []byte("123"))
	require.ErrorIs(t, store.Delete(t.Context(), "a"), faulty.ErrInjected)
	store.SetDown(true)
	require.ErrorIs(t, store.Delete(t.Context(), "a"), faulty.ErrInjected)
	store.SetDown(false)
	storetest.RequireContent(t, store, "a", []byte("123"))
	require.Equal(t, faulty.Counts{
		Calls: 4, BytesRead: 3, BytesWritten: 3,
		ByOp: map[objectstore.Op]int{objectstore.OpPut: 1, objectstore.OpDelete: 2, objectstore.OpGet: 1},
	}, store.Counts())
}

func TestDelayAndRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := faulty.Wrap(memory.New())
		store.SetDelay(time.Second)
		store.SetRate(1024)
		start := time.Now()
		storetest.Put(t, store, "a", storetest.Content(2048))
		require.Equal(t, 3*time.Second, time.Since(start))
		storetest.RequireContent(t, store, "a", storetest.Content(2048))
		require.InDelta(t, 6, time.Since(start).Seconds(), 0.001)

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		require.ErrorIs(t, store.Delete(ctx, "a"), context.DeadlineExceeded)
	})
}
