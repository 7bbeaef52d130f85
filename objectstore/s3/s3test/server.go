// Package s3test is an S3 server on loopback, inside the calling process, that tests and benchmarks point a real node
// at. It keeps objects in memory, accepts any credentials, and can be cut off, delayed and throttled.
package s3test

import (
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"varve/objectstore"
)

// Bucket is the server's one bucket.
const Bucket = "varve"

// Outage is a way for the server to be out of reach.
type Outage int

const (
	// Up is no outage.
	Up Outage = iota
	// Refuse drops each connection on which a request arrives or a body moves. The port stays bound, so that no
	// other program can take it.
	Refuse
	// Hang holds every request and body still until the outage ends or the client gives up.
	Hang
)

// Counts is the traffic since the start or the last [Server.ResetCounts].
type Counts struct {
	// Requests includes those that met an outage. Gets is the reads of objects among them.
	Requests, Gets int
	// ByKind splits Requests.
	ByKind [Kinds]int
	// Sequence is the longest chain of requests that have been answered, each begun after the answer to the one before.
	Sequence int
	// Connections is how many were accepted.
	Connections int
	// BytesDownloaded counts objects' bytes that were sent; BytesUploaded counts request bodies.
	BytesDownloaded, BytesUploaded int64
}

// Range is the part of an object that a read was answered with.
type Range struct {
	Name        string
	Pos, Length int64
}

// Interceptor sees each request before the bucket does, and returns true if it has answered it.
type Interceptor func(http.ResponseWriter, *http.Request) bool

// Server is a running S3 server. Its switches may be set at any time.
type Server struct {
	endpoint string
	http     *http.Server
	bucket   http.Handler
	objects  func() ([]objectstore.Object, error)

	mu            sync.Mutex
	outage        Outage
	outageChanged chan struct{}
	delay         time.Duration
	rate          int64
	intercept     Interceptor
	counts        Counts
	downloads     map[Range]int
}

// Start serves an empty [Bucket] on a free port until [Server.Close].
func Start() (*Server, error) { return StartOn("127.0.0.1") }

// StartOn is [Start] at another address than loopback, for nodes in network namespaces of their own.
func StartOn(host string) (*Server, error) {
	backend := s3mem.New()
	if err := backend.CreateBucket(Bucket); err != nil {
		return nil, err
	}
	return listen(host, gofakes3.New(backend, gofakes3.WithoutVersioning()).Server(), func() ([]objectstore.Object, error) { return listAll(backend) })
}

// StartLean is [Start] for a benchmark: the server takes little CPU, and knows only what a node asks of it by default.
func StartLean() (*Server, error) {
	bucket := &leanBucket{objects: map[string]parts{}, uploads: map[string]map[int][]byte{}}
	return listen("127.0.0.1", bucket, func() ([]objectstore.Object, error) { return bucket.list(), nil })
}

func listen(host string, bucket http.Handler, objects func() ([]objectstore.Object, error)) (*Server, error) {
	s := &Server{bucket: bucket, objects: objects, outageChanged: make(chan struct{}), downloads: map[Range]int{}}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	s.endpoint = "http://" + listener.Addr().String()
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.locked(func() { s.counts.Connections++ })
		}
	}}
	go s.http.Serve(listener) //nolint:errcheck // It ends with ErrServerClosed.
	return s, nil
}

// StartFor is [Start] for a test that opens the store in its own process: it also sets [Server.Env], until the test ends.
func StartFor(t testing.TB) *Server {
	t.Helper()
	s, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	for _, variable := range s.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return s
}

// Close drops every connection and frees the port.
func (s *Server) Close() { s.http.Close() }

// Endpoint is the server's HTTP address.
func (s *Server) Endpoint() string { return s.endpoint }

// URL is the value for --store.
func (s *Server) URL() string {
	return "s3://" + Bucket + "?region=us-east-1&path_style=true&endpoint=" + s.endpoint
}

// Env returns NAME=value pairs that give the AWS SDK dummy credentials and keep it from looking for any others.
func (s *Server) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=testkey", "AWS_SECRET_ACCESS_KEY=testsecret", "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
	}
}

// SetOutage starts or ends an outage, also for requests under way.
func (s *Server) SetOutage(outage Outage) {
	s.locked(func() {
		s.outage = outage
		close(s.outageChanged)
		s.outageChanged = make(chan struct{})
	})
}

// SetDelay makes every new request wait this long before the first byte of its reply.
func (s *Server) SetDelay(delay time.Duration) { s.locked(func() { s.delay = delay }) }

// SetRate holds the bodies of each new request, and so each connection, to bytesPerSecond; 0 lifts the limit.
func (s *Server) SetRate(bytesPerSecond int64) { s.locked(func() { s.rate = bytesPerSecond }) }

// SetInterceptor replaces the interceptor; nil removes it.
func (s *Server) SetInterceptor(intercept Interceptor) { s.locked(func() { s.intercept = intercept }) }

// Counts returns a snapshot of the counters.
func (s *Server) Counts() (counts Counts) {
	s.locked(func() { counts = s.counts })
	return counts
}

// Downloads returns how often each range was served. A count above one is a download that readers did not share.
func (s *Server) Downloads() (downloads map[Range]int) {
	s.locked(func() { downloads = maps.Clone(s.downloads) })
	return downloads
}

// ResetCounts zeroes [Server.Counts] and [Server.Downloads].
func (s *Server) ResetCounts() {
	s.locked(func() { s.counts, s.downloads = Counts{}, map[Range]int{} })
}

// Objects lists the bucket directly: uncounted, and also during an outage.
func (s *Server) Objects() ([]objectstore.Object, error) { return s.objects() }

func listAll(backend *s3mem.Backend) ([]objectstore.Object, error) {
	list, err := backend.ListBucket(Bucket, nil, gofakes3.ListBucketPage{})
	if err != nil {
		return nil, err
	}
	objects := make([]objectstore.Object, len(list.Contents))
	for i, entry := range list.Contents {
		objects[i] = objectstore.Object{Name: entry.Key, Size: entry.Size}
	}
	return objects, nil
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	name := objectRead(r)
	s.mu.Lock()
	s.counts.Requests++
	s.counts.ByKind[kindOf(r)]++
	if name != "" {
		s.counts.Gets++
	}
	delay, rate, intercept, place := s.delay, s.rate, s.intercept, s.counts.Sequence+1
	s.mu.Unlock()

	line := &line{server: s, ctx: r.Context(), rate: rate}
	line.pause(delay)
	s.locked(func() { s.counts.Sequence = max(s.counts.Sequence, place) })
	if intercept != nil && intercept(w, r) {
		_, _ = io.Copy(io.Discard, r.Body)
		return
	}
	r.Body = upload{r.Body, line}
	if name != "" {
		w = &download{ResponseWriter: w, line: line, name: name}
	}
	s.bucket.ServeHTTP(w, r)
}
