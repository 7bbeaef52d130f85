//go:build outside

package azure

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/remote"
	"varve/objectstore/storetest"
	"varve/test/fixture/azurite"
	"varve/test/harness"
)

func TestAzurite(t *testing.T) {
	server := azurite.Start(t)
	t.Setenv("AZURE_STORAGE_KEY", harness.AzureKey)
	open := func(t *testing.T, container string) objectstore.Store {
		store, err := Open(Config{Container: container, Prefix: rand.Text(), Account: azurite.Account, Endpoint: server.Endpoint})
		require.NoError(t, err)
		return store
	}

	storetest.Run(t, func(t *testing.T) objectstore.Store { return open(t, azurite.Container) })
	t.Run("a body that changes on its way is refused", func(t *testing.T) {
		store := open(t, azurite.Container)
		for _, size := range []int64{100, remote.PartsAbove + 1} {
			require.ErrorContains(t, store.Put(t.Context(), "a", new(storetest.ChangingBody), size), "status 400")
		}
		storetest.RequireNames(t, store)
	})
	t.Run("a missing container is explained", func(t *testing.T) {
		for _, err := range storetest.EveryCall(t, open(t, "absent")) {
			require.ErrorContains(t, err, `container "absent" does not exist`)
		}
	})
	t.Run("a wrong key is explained", func(t *testing.T) {
		t.Setenv("AZURE_STORAGE_KEY", "bWlzdHlwZWQ=")
		require.ErrorContains(t, open(t, azurite.Container).Create(t.Context(), "a", nil), "AZURE_STORAGE_KEY")
	})
}
