// Package gcs is the object store on Google Cloud Storage.
package gcs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/option"
	htransport "google.golang.org/api/transport/http"

	"varve/objectstore/remote"
)

// Config says where the store is. Credentials are the SDK's application default credentials.
type Config struct {
	Bucket string
	// Prefix is the folder within the bucket, with no slash at either end. It may be empty.
	Prefix string
	// Endpoint is a scheme and a host. Empty means Google's.
	Endpoint string
	// Anonymous sends no credentials and looks for none.
	Anonymous bool
	// StorageClass is for large objects, and KMSKey for all. Empty means the bucket's default.
	StorageClass, KMSKey string
}

// Store is an [varve/objectstore.Store].
type Store struct {
	bucket        *storage.BucketHandle
	prefix        string // empty, or ends in a slash
	class, kmsKey string
}

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]+[a-z0-9]$`)

// Open makes no network call: credentials are looked for by the first request.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	return open(ctx, cfg, remote.UsualPatience())
}

func open(ctx context.Context, cfg Config, patience remote.Patience) (*Store, error) {
	if len(cfg.Bucket) > 222 || !bucketName.MatchString(cfg.Bucket) {
		return nil, errors.New("a bucket's name is at least 3 small letters, digits, dots or hyphens; a server's address goes in ?endpoint=")
	}
	if classes := []string{"STANDARD", "NEARLINE", "COLDLINE", "ARCHIVE"}; cfg.StorageClass != "" && !slices.Contains(classes, cfg.StorageClass) {
		return nil, errors.New("storage_class must be one of " + strings.Join(classes, ", "))
	}
	folder, err := remote.Folder(cfg.Prefix)
	if err != nil {
		return nil, err
	}
	var transport http.RoundTripper = patience.Transport()
	if !cfg.Anonymous {
		transport = &lateLogin{plain: transport}
	}
	// The transport logs in, so the SDK need not look for credentials.
	options := []option.ClientOption{
		option.WithHTTPClient(&http.Client{Transport: transport}), option.WithoutAuthentication(),
		storage.WithJSONReads(), storage.WithDisabledClientMetrics(),
	}
	if cfg.Endpoint != "" {
		const api = "/storage/v1"
		options = append(options, option.WithEndpoint(strings.TrimSuffix(strings.TrimRight(cfg.Endpoint, "/"), api)+api+"/"))
	}
	client, err := storage.NewClient(ctx, options...)
	if err != nil {
		return nil, err
	}
	// Left alone, the SDK repeats only conditional writes, and those for ever. Every call of ours is safe to repeat.
	client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(remote.MaxAttempts),
		storage.WithBackoff(gax.Backoff{Initial: patience.Backoff, Max: patience.MaxBackoff()}))
	return &Store{bucket: client.Bucket(cfg.Bucket), prefix: folder, class: cfg.StorageClass, kmsKey: cfg.KMSKey}, nil
}

func (s *Store) object(name string) *storage.ObjectHandle { return s.bucket.Object(s.prefix + name) }

// lateLogin looks for credentials at each request until it has some. Looking can mean asking the metadata server,
// which must neither delay a node's start nor, by failing once, leave it without a bucket.
type lateLogin struct {
	plain http.RoundTripper

	mu     sync.Mutex
	signed http.RoundTripper
}

func (l *lateLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	signed, err := l.login()
	if err == nil {
		return signed.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return nil, fmt.Errorf("no credentials: attach a service account, or set GOOGLE_APPLICATION_CREDENTIALS: %w", err)
}

func (l *lateLogin) login() (_ http.RoundTripper, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.signed == nil {
		l.signed, err = htransport.NewTransport(context.Background(), l.plain,
			option.WithScopes(storage.ScopeReadWrite), option.WithTelemetryDisabled())
	}
	return l.signed, err
}
