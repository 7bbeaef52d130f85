package memory_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/memory"
	"varve/objectstore/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) objectstore.Store { return memory.New() })
}

func TestCloneIsIndependent(t *testing.T) {
	original := memory.New()
	storetest.Put(t, original, "a", nil)
	clone := original.Clone()
	storetest.Put(t, clone, "b", nil)
	require.NoError(t, original.Delete(t.Context(), "a"))
	storetest.RequireNames(t, original)
	storetest.RequireNames(t, clone, "a", "b")
}
