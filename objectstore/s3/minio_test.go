//go:build outside

package s3

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/remote"
	"varve/objectstore/storetest"
	"varve/test/harness"
)

func TestMinIO(t *testing.T) {
	for _, variable := range harness.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, value)
		}
	}
	minio, err := harness.StartMinIO(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(minio.Kill)
	open := func(t *testing.T, bucket string, md5 bool) objectstore.Store {
		store, err := Open(t.Context(), Config{Bucket: bucket, Prefix: rand.Text(), Endpoint: minio.Endpoint, PathStyle: true, MD5: md5})
		require.NoError(t, err)
		return store
	}

	for name, md5 := range map[string]bool{"crc32c": false, "md5": true} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) objectstore.Store { return open(t, "varve", md5) })
			t.Run("a body that changes on its way is refused", func(t *testing.T) {
				store := open(t, "varve", md5)
				for _, size := range []int64{100, remote.PartsAbove + 1} {
					require.ErrorContains(t, store.Put(t.Context(), "a", new(storetest.ChangingBody), size), "StatusCode: 400")
				}
				storetest.RequireNames(t, store)
			})
		})
	}
	t.Run("a missing bucket is explained", func(t *testing.T) {
		_, err := open(t, "absent", false).Get(t.Context(), "a", 0, 1)
		require.ErrorContains(t, err, `bucket "absent" does not exist`)
	})
	t.Run("a wrong secret is explained", func(t *testing.T) {
		t.Setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
		require.ErrorContains(t, open(t, "varve", false).Create(t.Context(), "a", nil), "rejects the credentials")
	})
}
