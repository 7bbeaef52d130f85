package cache

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"varve/wire/segment"
)

func TestThoseWhoHaveLeftTakeNothingFromATenantsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, chunks := open(t, t.TempDir(), 64)
		s, absent := c.NewStream(segment.Tenant{User: "replay"}), c.NewStream(segment.Tenant{User: "absent"})
		defer s.Close()
		absent.Extend(chunks[0])
		take(t, absent, chunks[0])
		time.Sleep(2 * absence)
		s.Extend(chunks[:10]...)
		take(t, s, chunks[0])
		for range 20 {
			pin, err := c.Await(t.Context(), chunks[0])
			require.NoError(t, err)
			pin.Release()
		}
		require.Equal(t, c.budget/4*3, c.readersShare(s.tenant))

		absent.Close()
		c.NewStream(segment.Tenant{User: "silent"}).Close()
		require.Equal(t, 1, c.tenants.present, "one that was not counted is not taken off")
	})
}
