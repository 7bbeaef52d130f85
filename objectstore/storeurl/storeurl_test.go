package storeurl_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/s3/s3test"
	"varve/objectstore/storetest"
	"varve/objectstore/storeurl"
)

func startServer(t *testing.T) *s3test.Server {
	server := s3test.StartFor(t)
	for _, name := range []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_KEY"} {
		t.Setenv(name, "")
	}
	return server
}

func TestFolderURLs(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b%?#@:ü")
	url := storeurl.ForFolder(dir)
	for name, spelling := range map[string]string{
		"plain": url, "padded": " " + url + "/\r\n", "upper": "FILE://localhost" + strings.TrimPrefix(url, "file://"),
	} {
		store, err := storeurl.Open(t.Context(), spelling)
		require.NoError(t, err)
		storetest.Put(t, store, name, nil)
		require.FileExists(t, filepath.Join(dir, name))
	}
}

func TestBucketURLs(t *testing.T) {
	server := startServer(t)
	for _, spelling := range []string{
		"s3://varve/a/b?region=us-east-1&path_style=true&endpoint=" + server.Endpoint(),
		" S3://varve/a/b/?Path_Style=TRUE&checksum=MD5&endpoint=" + server.Endpoint() + "/\r\n",
	} {
		server.ResetCounts()
		store, err := storeurl.Open(t.Context(), spelling)
		require.NoError(t, err)
		require.Zero(t, server.Counts().Connections)
		storetest.Put(t, store, "object", []byte("x"))
		objects, err := server.Objects()
		require.NoError(t, err)
		require.Equal(t, []objectstore.Object{{Name: "a/b/object", Size: 1}}, objects)
		require.NoError(t, store.Delete(t.Context(), "object"))
	}
}

func TestBadURLsSayWhatToDoAndKeepSecrets(t *testing.T) {
	startServer(t)
	for url, advice := range map[string]string{
		"":                                 "must start with a scheme",
		"/var/lib/varve":                   "must start with a scheme",
		"ftp://host/dir":                   "must start with a scheme",
		"http://127.0.0.1:9000/bucket":     "goes in endpoint=",
		"gs://Bucket/prefix":               "small letters",
		"gs://bucket?region=eu":            "gs:// takes anonymous",
		"gs://bucket?storage_class=frozen": "one of STANDARD, NEARLINE",
		"azblob://box":                     "no account",
		"azblob://acct.blob.core.windows.net/box":               "goes in ?account=",
		"azblob://box?account=acct&storage_class=archive":       "can be read at once",
		"azblob://box?account=acct&endpoint=http://127.0.0.1:1": "needs AZURE_STORAGE_KEY",
		"s3://bucket?region=r&storage_class=deep_archive":       "can be read at once",
		"file://relative/dir":                                   "three slashes",
		"file:relative":                                         "three slashes",
		"file:///dir?region=x":                                  "takes no parameters",
		"file:///dir#1":                                         "%23",
		"file:///100%":                                          "%25",
		"file:///dev/null/dir":                                  "name a folder",
		"s3://":                                                 "names no bucket",
		"s3://bucket":                                           "no region",
		"s3://127.0.0.1:9000/bucket":                            "goes in ?endpoint=",
		"s3://b--usw2-az1--x-s3?region=r":                       "general purpose bucket",
		"s3://bucket/a/../b?region=r":                           "the prefix is not a valid",
		"s3://bucket?regoin=r":                                  `unknown parameter "regoin": s3:// takes checksum, endpoint`,
		"s3://bucket?region=a&Region=b":                         "region is given twice",
		"s3://bucket?region=a&region=b":                         "region is given twice",
		"s3://bucket?region=a/b":                                "such as us-east-1",
		"s3://bucket?region=a;path_style=1":                     "parameters are malformed",
		"s3://bucket?path_style=yes":                            "true or false",
		"s3://bucket?checksum=sha1":                             "crc32c or md5",
		"s3://bucket?endpoint=localhost:900":                    "must look like",
		"s3://bucket?a%0Ahunter2":                               "unknown parameter",

		"s3://id:hunter2@bucket":                           "must not hold credentials",
		"s3://id:hunter2/more@bucket/prefix":               "must not hold credentials",
		"s3://hunter2@bucket":                              "must not hold credentials",
		"s3://bucket?secret_access_key=hunter2":            "must not hold credentials",
		"s3://bucket?endpoint=http://id:hunter2@127.0.0.1": "must not hold credentials",
		"azblob://box?account=acct&sig=hunter2":            "must not hold credentials",
		"gs://bucket?kms_key=hunter2=":                     "never a key itself",
		"s3://bucket/%zz?password=hunter2":                 "malformed",
	} {
		store, err := storeurl.Open(t.Context(), url)
		require.ErrorContains(t, err, advice, url)
		require.Nil(t, store)
		require.NotContains(t, err.Error(), "hunter2")
		require.NotContains(t, err.Error(), "\n")
	}
}
