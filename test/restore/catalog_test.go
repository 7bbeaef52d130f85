package restore

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
)

func TestOnlyUploadsAndPurgesWaitForTheCatalog(t *testing.T) {
	t.Parallel()
	server := fixture.Bucket(t)
	options := newBucket(t).options("varve.archive.delete.delay.ms=0")
	options.Store = server.URL()
	objectsOf := func(t require.TestingT, area string) (names []string) {
		objects, err := server.Objects()
		require.NoError(t, err)
		for _, object := range objects {
			if strings.HasPrefix(object.Name, area) {
				names = append(names, object.Name)
			}
		}
		return names
	}
	node := fixture.Start(t, options)
	fixture.CreateTopic(t, node, "doomed", 1, fixture.Evicting())
	archive(t, node, "doomed", "record")
	doomed := objectsOf(t, "segments/")

	var refusals atomic.Int64
	server.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
		refuse := r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/catalog/")
		if refuse {
			refusals.Add(1)
			w.WriteHeader(http.StatusForbidden)
		}
		return refuse
	})
	deleteTopic(t, node, "doomed")
	fixture.CreateTopic(t, node, "events", 1, fixture.Evicting())
	send(t, producer(t, node), "events", 0, "first")
	commit(t, node, "readers", "events", 1)
	require.NoError(t, node.Restart())
	require.EqualValues(t, 1, committed(t, node, "readers", "events").At)
	since := refusals.Load()
	fixture.Eventually(t, func(t require.TestingT) { require.Greater(t, refusals.Load(), since+25) })
	require.Equal(t, doomed, objectsOf(t, "segments/"))

	server.SetInterceptor(nil)
	fixture.Open(t, node, "events", 0).AwaitEviction(t)
	fixture.Eventually(t, func(t require.TestingT) { require.NotContains(t, objectsOf(t, "segments/"), doomed[0]) })
	destroy(t, node)
	node = restoreOne(t, 1, options)
	require.Equal(t, []string{"events"}, topicNames(t, node))
	require.Equal(t, []string{"first"}, read(t, node, "events"))
}
