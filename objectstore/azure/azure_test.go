package azure

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/remote"
	"varve/objectstore/storetest"
)

// imitate opens a store on a server that only has answer, with retries that hardly wait.
func imitate(t *testing.T, cfg Config, stall time.Duration, answer http.HandlerFunc) *Store {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("AZURE_STORAGE_KEY", "dGVzdGtleQ==")
	cfg.Container, cfg.Account, cfg.Endpoint = "varve", "testacct", server.URL
	store, err := open(cfg, remote.Patience{Stall: stall, Backoff: time.Millisecond})
	require.NoError(t, err)
	return store
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("x-ms-error-code", code)
		w.WriteHeader(status)
	}
}

func TestRefusalsAreExplained(t *testing.T) {
	for _, c := range []struct {
		status       int
		code, advice string
	}{
		{409, "BlobArchived", "offline storage class: rehydrate it"},
		{403, "AuthorizationPermissionMismatch", "grant containers/blobs/"},
		{403, "AuthenticationFailed", "check AZURE_STORAGE_KEY"},
		{403, "AuthorizationFailure", "network rules"},
		{404, "ContainerNotFound", `container "varve" does not exist`},
		{404, "", "404"},
	} {
		for _, err := range storetest.EveryCall(t, imitate(t, Config{}, time.Minute, refuse(c.status, c.code))) {
			require.ErrorContains(t, err, c.advice)
			require.NotErrorIs(t, err, objectstore.ErrNotFound)
			require.NotContains(t, err.Error(), "\n")
		}
	}
}

func TestPassingFailuresAreRetriedAndLastingOnesEnd(t *testing.T) {
	var attempts atomic.Int32
	store := imitate(t, Config{}, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) == remote.MaxAttempts {
			w.WriteHeader(http.StatusCreated)
		} else {
			refuse(http.StatusServiceUnavailable, "ServerBusy")(w, r)
		}
	})
	require.NoError(t, store.Create(t.Context(), "a", []byte("x")))
	require.ErrorContains(t, store.Create(t.Context(), "a", []byte("x")), "ServerBusy")
	require.EqualValues(t, 2*remote.MaxAttempts, attempts.Load())
}

func TestStallsEnd(t *testing.T) {
	store := imitate(t, Config{}, 50*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for _, err := range storetest.EveryCall(t, store) {
		require.ErrorContains(t, err, "timeout")
	}
}

func TestLargeObjectsGetTheTierAndAllGetTheScope(t *testing.T) {
	var last atomic.Value
	store := imitate(t, Config{Tier: "COLD", EncryptionScope: "events"}, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		last.Store(r.Header.Get("x-ms-access-tier"))
		if r.Header.Get("x-ms-encryption-scope") != "events" {
			refuse(http.StatusConflict, "BlobUsesCustomerSpecifiedEncryption")(w, r)
			return
		}
		w.WriteHeader(http.StatusCreated)
	})
	for size, tier := range map[int]string{100: "", 1 << 20: "Cold", remote.PartsAbove + 1: "Cold"} {
		storetest.Put(t, store, fmt.Sprint(size), make([]byte, size))
		require.Equal(t, tier, last.Load())
	}
}

func TestTheAccountIsInTheHostOrInThePath(t *testing.T) {
	for endpoint, want := range map[string]string{
		"": "https://acct.blob.core.windows.net/box",
		"https://acct.blob.core.usgovcloudapi.net/": "https://acct.blob.core.usgovcloudapi.net/box",
		"http://127.0.0.1:10000":                    "http://127.0.0.1:10000/acct/box",
		"http://127.0.0.1:10000/acct/":              "http://127.0.0.1:10000/acct/box",
		"http://azurite:10000":                      "http://azurite:10000/acct/box",
	} {
		got, err := Config{Container: "box", Account: "acct", Endpoint: endpoint}.address()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}
