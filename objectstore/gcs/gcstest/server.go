// Package gcstest runs fake-gcs-server on loopback, inside a test's process.
package gcstest

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/stretchr/testify/require"
)

// Bucket is the server's one bucket.
const Bucket = "varve"

// Server keeps objects in memory and accepts any credentials.
type Server struct {
	// Endpoint is http://HOST:PORT.
	Endpoint  string
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

// Start serves an empty [Bucket] until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	front := httptest.NewUnstartedServer(nil)
	s := &Server{Endpoint: "http://" + front.Listener.Addr().String()}
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, ExternalURL: s.Endpoint, PublicHost: "127.0.0.1"})
	require.NoError(t, err)
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: Bucket})
	s.SetInterceptor(func(http.ResponseWriter, *http.Request) bool { return false })
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !(*s.intercept.Load())(w, r) {
			fake.HTTPHandler().ServeHTTP(w, r)
		}
	})
	front.Start()
	t.Cleanup(front.Close)
	return s
}

// URL is the value for --store.
func (s *Server) URL() string { return "gs://" + Bucket + "?anonymous=true&endpoint=" + s.Endpoint }

// SetInterceptor shows intercept each request before the bucket sees it. It returns true if it has answered.
func (s *Server) SetInterceptor(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.intercept.Store(&intercept)
}
