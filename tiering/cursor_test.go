package tiering

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"varve/wire/segment"
)

func TestReadAheadIsThatOfTheTenantWhoReadsNow(t *testing.T) {
	slow, lifted, other := segment.Tenant{User: "a", Rate: 1}, segment.Tenant{User: "a"}, segment.Tenant{User: "b"}
	for _, next := range []segment.Tenant{lifted, other} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.upload(w.elect(), newSource(1, 60, 200), 1)
			r, closeReader := w.reader(w.store, 1<<20)
			defer closeReader()
			q := segment.Query{Until: noLimit, MaxBytes: 1 << 20, AtLeastOne: true}
			readsAhead := func(by segment.Tenant) bool {
				q.Tenant = by
				for range 10 {
					read, err := await(r, w.id, w.pointer, q)
					require.NoError(t, err)
					q.From = read.Next
					read.Release()
					synctest.Wait()
				}
				read, err := r.Read(w.id, w.pointer, q, nil)
				read.Release()
				require.True(t, err == nil || errors.Is(err, ErrPending), err)
				return err == nil
			}
			require.False(t, readsAhead(slow))
			require.True(t, readsAhead(next))
		})
	}
}
