package storeurl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"varve/objectstore"
	"varve/objectstore/azure"
	"varve/objectstore/gcs"
	"varve/objectstore/s3"
)

func openS3(ctx context.Context, u *url.URL) (objectstore.Store, error) {
	cfg := s3.Config{Bucket: u.Host, Prefix: strings.Trim(u.Path, "/")}
	err := parameters{
		"region": text(&cfg.Region, strings.ToLower), "endpoint": endpoint(&cfg.Endpoint), "path_style": boolean(&cfg.PathStyle),
		"storage_class": text(&cfg.StorageClass, strings.ToUpper), "kms_key": keyName(&cfg.KMSKey),
		"checksum": func(value string) error {
			if cfg.MD5 = strings.EqualFold(value, "md5"); !cfg.MD5 && !strings.EqualFold(value, "crc32c") {
				return errors.New("must be crc32c or md5")
			}
			return nil
		},
	}.read(u)
	if err != nil {
		return nil, err
	}
	return s3.Open(ctx, cfg)
}

func openGCS(ctx context.Context, u *url.URL) (objectstore.Store, error) {
	cfg := gcs.Config{Bucket: u.Host, Prefix: strings.Trim(u.Path, "/")}
	err := parameters{
		"endpoint": endpoint(&cfg.Endpoint), "anonymous": boolean(&cfg.Anonymous),
		"storage_class": text(&cfg.StorageClass, strings.ToUpper), "kms_key": keyName(&cfg.KMSKey),
	}.read(u)
	if err != nil {
		return nil, err
	}
	return gcs.Open(ctx, cfg)
}

func openAzure(u *url.URL) (objectstore.Store, error) {
	cfg := azure.Config{Container: u.Host, Prefix: strings.Trim(u.Path, "/")}
	err := parameters{
		"account": text(&cfg.Account, strings.ToLower), "endpoint": endpoint(&cfg.Endpoint),
		"storage_class": text(&cfg.Tier, strings.ToUpper), "encryption_scope": keyName(&cfg.EncryptionScope),
	}.read(u)
	if err != nil {
		return nil, err
	}
	return azure.Open(cfg)
}

// parameters are those that a scheme takes. A setter's error goes on from the parameter's name.
type parameters map[string]func(value string) error

func (known parameters) read(u *url.URL) error {
	if u.Host == "" {
		return fmt.Errorf("it names no bucket: write %s://bucket/prefix", u.Scheme)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return errors.New("its parameters are malformed: write ?name=value&name=value")
	}
	takes := u.Scheme + ":// takes " + strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	seen := map[string]bool{}
	for _, written := range slices.Sorted(maps.Keys(query)) {
		name := strings.ToLower(strings.TrimSpace(written))
		set := known[name]
		switch {
		case set == nil && secretName.MatchString(name):
			return errCredentials
		case set == nil && plainName.MatchString(name):
			return fmt.Errorf("unknown parameter %q: %s", name, takes)
		case set == nil:
			return errors.New("unknown parameter: " + takes)
		case seen[name] || len(query[written]) > 1:
			return fmt.Errorf("%s is given twice: keep one", name)
		}
		if err := set(strings.TrimSpace(query.Get(written))); err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
		seen[name] = true
	}
	return nil
}

func text(field *string, fold func(string) string) func(string) error {
	return func(value string) error {
		*field = fold(value)
		return nil
	}
}

func boolean(field *bool) func(string) error {
	return func(value string) (err error) {
		if *field, err = strconv.ParseBool(strings.ToLower(value)); err != nil {
			return errors.New("must be true or false")
		}
		return nil
	}
}

// keyName takes the name of a key that the provider keeps.
func keyName(field *string) func(string) error {
	return func(value string) error {
		if *field = value; len(value) > 512 || !resourceName.MatchString(value) {
			return errors.New("must be the name that the provider gives it, and never a key itself")
		}
		return nil
	}
}

func endpoint(field *string) func(string) error {
	return func(value string) error {
		if *field = value; strings.Contains(value, "@") {
			return errors.New("must not hold credentials")
		}
		u, err := url.Parse(value)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" {
			return errors.New("must look like https://host or http://host:9000")
		}
		return nil
	}
}
