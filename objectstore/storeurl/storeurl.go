// Package storeurl opens the object store that a URL names.
package storeurl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"varve/objectstore"
	"varve/objectstore/file"
	"varve/objectstore/s3"
)

const forms = "file:///abs/dir or s3://bucket/prefix?region=NAME"

var (
	errCredentials = errors.New("it must not hold credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use a profile or a role")

	// userInfo also finds a password with a slash in it, which a URL parser would take for a path.
	userInfo = regexp.MustCompile(`^[^/]*//([^/?#]*@|[^/?#]*:[^?]*@)`)
	// secretName and plainName judge a parameter's name: one that is not plain may itself be a piece of a secret.
	secretName = regexp.MustCompile(`(?i)key|secret|token|password|credential|^sig`)
	plainName  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,20}$`)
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
		cfg, err := s3Config(u)
		if err != nil {
			return nil, err
		}
		return s3.Open(ctx, cfg)
	case "gs", "azblob":
		return nil, fmt.Errorf("this version has no %s:// store: use %s", u.Scheme, forms)
	case "http", "https":
		return nil, errors.New("a server's address goes in endpoint=: write s3://bucket/prefix?endpoint=http://host:9000&path_style=true")
	}
	return nil, errors.New("it must start with file:// or s3://: write " + forms)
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

func s3Config(u *url.URL) (s3.Config, error) {
	cfg := s3.Config{Bucket: u.Host, Prefix: strings.Trim(u.Path, "/")}
	if u.Host == "" {
		return cfg, errors.New("it names no bucket: write s3://bucket/prefix")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return cfg, errors.New("its parameters are malformed: write ?name=value&name=value")
	}
	seen := map[string]bool{}
	for _, written := range slices.Sorted(maps.Keys(query)) {
		name := strings.ToLower(strings.TrimSpace(written))
		if err := setParameter(&cfg, name, strings.TrimSpace(query.Get(written))); err != nil {
			return cfg, err
		}
		if seen[name] || len(query[written]) > 1 {
			return cfg, fmt.Errorf("%s is given twice: keep one", name)
		}
		seen[name] = true
	}
	return cfg, nil
}

func setParameter(cfg *s3.Config, name, value string) (err error) {
	const known = "s3:// takes region, endpoint, path_style and checksum"
	switch {
	case name == "region":
		cfg.Region = strings.ToLower(value)
	case name == "endpoint":
		cfg.Endpoint = value
		return checkEndpoint(value)
	case name == "path_style":
		if cfg.PathStyle, err = strconv.ParseBool(strings.ToLower(value)); err != nil {
			return errors.New("path_style must be true or false")
		}
	case name == "checksum":
		if cfg.MD5 = strings.EqualFold(value, "md5"); !cfg.MD5 && !strings.EqualFold(value, "crc32c") {
			return errors.New("checksum must be crc32c or md5")
		}
	case secretName.MatchString(name):
		return errCredentials
	case plainName.MatchString(name):
		return fmt.Errorf("unknown parameter %q: %s", name, known)
	default:
		return errors.New("unknown parameter: " + known)
	}
	return nil
}

func checkEndpoint(endpoint string) error {
	if strings.Contains(endpoint, "@") {
		return errCredentials
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" {
		return errors.New("endpoint must look like https://host or http://host:9000")
	}
	return nil
}
