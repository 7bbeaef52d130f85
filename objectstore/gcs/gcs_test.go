package gcs

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/gcs/gcstest"
	"varve/objectstore/remote"
	"varve/objectstore/storetest"
)

// openOn opens the server's bucket with retries that hardly wait.
func openOn(t *testing.T, server *gcstest.Server, cfg Config, stall time.Duration) *Store {
	// Whatever looks for a metadata server finds this one.
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(server.Endpoint, "http://"))
	cfg.Bucket, cfg.Endpoint = gcstest.Bucket, server.Endpoint
	store, err := open(t.Context(), cfg, remote.Patience{Stall: stall, Backoff: time.Millisecond})
	require.NoError(t, err)
	return store
}

func start(t *testing.T) (*gcstest.Server, *Store) {
	server := gcstest.Start(t)
	return server, openOn(t, server, Config{Anonymous: true}, time.Minute)
}

func refuse(status int, message string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error": {"code": %d, "message": %q}}`, status, message)
		return true
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) objectstore.Store {
		server, whole := start(t)
		for _, neighbour := range []string{"our/prefix-not", "our/prefix0/a"} {
			storetest.Put(t, whole, neighbour, nil)
		}
		return openOn(t, server, Config{Anonymous: true, Prefix: "our/prefix"}, time.Minute)
	})
}

func TestABodyThatChangesOnItsWayIsRefused(t *testing.T) {
	_, store := start(t)
	require.ErrorContains(t, store.Put(t.Context(), "a", new(storetest.ChangingBody), 100), "400")
	storetest.RequireNames(t, store)
}

func TestRefusalsAreExplained(t *testing.T) {
	server, store := start(t)
	for status, advice := range map[int]string{401: "rejects the credentials", 403: "grant storage.objects.", 404: `bucket "varve" does not exist`} {
		server.SetInterceptor(refuse(status, "The specified bucket does not exist."))
		for _, err := range storetest.EveryCall(t, store) {
			require.ErrorContains(t, err, advice)
			require.NotErrorIs(t, err, objectstore.ErrNotFound)
		}
	}
}

func TestPassingFailuresAreRetriedAndLastingOnesEnd(t *testing.T) {
	server, store := start(t)
	for _, status := range []int{429, 503} {
		var attempts atomic.Int32
		server.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
			return attempts.Add(1)%remote.MaxAttempts != 0 && refuse(status, "later")(w, r)
		})
		for _, err := range storetest.EveryCall(t, store) {
			require.NoError(t, err)
		}
		server.SetInterceptor(refuse(status, "later"))
		for _, err := range storetest.EveryCall(t, store) {
			require.ErrorContains(t, err, "later")
		}
	}
}

func TestStallsEnd(t *testing.T) {
	server := gcstest.Start(t)
	store := openOn(t, server, Config{Anonymous: true}, 50*time.Millisecond)
	server.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Query().Get("alt") == "media" {
			w.Header().Set("Content-Length", "100")
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
		return true
	})
	for _, err := range storetest.EveryCall(t, store) {
		require.Regexp(t, "timeout|keeps breaking off", err)
	}
}

// serviceAccount returns a key file for an account that only the server at tokenURL knows.
func serviceAccount(t *testing.T, tokenURL string) []byte {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	file, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "varve@example.invalid", "token_uri": tokenURL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	require.NoError(t, err)
	return file
}

func TestCredentialsAreLookedForUntilTheyAreFound(t *testing.T) {
	server := gcstest.Start(t)
	file := filepath.Join(t.TempDir(), "credentials.json")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	var authorization atomic.Value
	server.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/token" {
			authorization.Store(r.Header.Get("Authorization"))
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "dummy", "token_type": "Bearer", "expires_in": 3600}`)
		return true
	})
	store := openOn(t, server, Config{}, time.Minute)
	require.ErrorContains(t, store.Create(t.Context(), "a", nil), "no credentials: attach")
	require.Nil(t, authorization.Load())

	require.NoError(t, os.WriteFile(file, serviceAccount(t, server.Endpoint+"/token"), 0o600))
	require.NoError(t, store.Create(t.Context(), "a", nil))
	require.Equal(t, "Bearer dummy", authorization.Load())
}

func TestLargeObjectsGetTheStorageClassAndAllGetTheKey(t *testing.T) {
	server := gcstest.Start(t)
	const key = "projects/p/locations/eu/keyRings/r/cryptoKeys/k"
	store := openOn(t, server, Config{Anonymous: true, StorageClass: "COLDLINE", KMSKey: key}, time.Minute)
	for size, cold := range map[int]bool{100: false, 1 << 20: true} {
		sent := make(chan string, 1)
		server.SetInterceptor(func(_ http.ResponseWriter, r *http.Request) bool {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			sent <- r.URL.Query().Get("kmsKeyName") + string(body[:min(len(body), 500)])
			return false
		})
		storetest.Put(t, store, fmt.Sprint(size), make([]byte, size))
		request := <-sent
		require.True(t, strings.HasPrefix(request, key))
		require.Equal(t, cold, strings.Contains(request, `"storageClass":"COLDLINE"`))
	}
}
