// Package storeurl opens the object store that a URL names.
package storeurl

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"varve/objectstore"
	"varve/objectstore/file"
)

const forms = "file:///abs/dir, s3://bucket/prefix?region=NAME, gs://bucket/prefix or azblob://container/prefix?account=NAME"

var (
	errCredentials = errors.New("it must not hold credentials: give the machine an identity, " +
		"or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, GOOGLE_APPLICATION_CREDENTIALS or AZURE_STORAGE_KEY")

	// userInfo also finds a password with a slash in it, which a URL parser would take for a path.
	userInfo = regexp.MustCompile(`^[^/]*//([^/?#]*@|[^/?#]*:[^?]*@)`)
	// secretName and plainName judge a parameter's name: one that is not plain may itself be a piece of a secret.
	secretName = regexp.MustCompile(`(?i)key|secret|token|password|credential|^sig`)
	plainName  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,20}$`)
	// resourceName leaves out the padding that ends a key in base64.
	resourceName = regexp.MustCompile(`^[A-Za-z0-9:/_.-]+$`)
)

// Open returns the store that rawURL names, without any network call. An error is one line that says what to do. It
// never repeats the URL, which may hold a secret; a URL that Open accepts is safe to log.
func Open(ctx context.Context, rawURL string) (objectstore.Store, error) {
	store, err := open(ctx, strings.TrimSpace(rawURL))
	if err != nil {
		return nil, fmt.Errorf("store URL: %w", err)
	}
	return store, nil
}

// ForFolder returns the URL of the folder store in dir, which must be absolute.
func ForFolder(dir string) string { return (&url.URL{Scheme: "file", Path: dir}).String() }

func open(ctx context.Context, rawURL string) (objectstore.Store, error) {
	if userInfo.MatchString(rawURL) {
		return nil, errCredentials
	}
	u, err := url.Parse(rawURL)
	if err != nil || strings.Contains(rawURL, "#") {
		return nil, errors.New("it is malformed: write " + forms + ", with %25 for a % and %23 for a #")
	}
	switch u.Scheme {
	case "file":
		return openFolder(u)
	case "s3":
		return openS3(ctx, u)
	case "gs":
		return openGCS(ctx, u)
	case "azblob":
		return openAzure(u)
	case "http", "https":
		return nil, errors.New("a server's address goes in endpoint=: write s3://bucket/prefix?endpoint=http://host:9000&path_style=true")
	}
	return nil, errors.New("it must start with a scheme: write " + forms)
}

func openFolder(u *url.URL) (objectstore.Store, error) {
	if u.Host != "" && !strings.EqualFold(u.Host, "localhost") || !strings.HasPrefix(u.Path, "/") {
		return nil, errors.New("a folder needs an absolute path, so three slashes: file:///abs/dir")
	}
	if u.RawQuery != "" {
		return nil, errors.New("a folder takes no parameters: remove them, or write %3F for a ? in its name")
	}
	return file.Open(u.Path)
}
