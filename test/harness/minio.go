package harness

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	minioBucket = "varve"
	s3Region    = "us-east-1"
)

// MinIO is a real S3 server with one bucket.
type MinIO struct {
	*Process
	Endpoint string // http://HOST:PORT

	client  *s3.Client
	logFile string
}

// StartMinIO runs the MinIO of the tools folder with its files inside dir, and makes an empty bucket.
func StartMinIO(ctx context.Context, dir string) (*MinIO, error) {
	binary, err := Tool("minio/bin/minio")
	if err != nil {
		return nil, err
	}
	address, err := NewAddress()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	listen := address.At(address.HTTP)
	m := &MinIO{Endpoint: "http://" + listen, logFile: filepath.Join(dir, "output.txt")}
	m.client = s3.New(s3.Options{
		Region: s3Region, BaseEndpoint: &m.Endpoint, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
	m.Process, err = spawnLogged(
		[]string{binary, "server", "data", "--address", listen, "--certs-dir", "certs", "--quiet"},
		[]string{
			"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey,
			"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
		}, m.logFile)
	if err != nil {
		return nil, err
	}
	if err = m.awaitOK(m.Endpoint+"/minio/health/cluster", nil); err == nil {
		_, err = m.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(minioBucket)})
	}
	if err != nil {
		m.Kill()
		return nil, fmt.Errorf("MinIO: %w\n%s", err, m.Log())
	}
	return m, nil
}

// Store is the store URL of the bucket.
func (m *MinIO) Store() string { return S3Store(m.Endpoint, minioBucket) }

// S3Store is the store URL of a bucket, or "bucket/prefix", on a test server at http://HOST:PORT.
func S3Store(endpoint, bucket string) string {
	return "s3://" + bucket + "?" + url.Values{"endpoint": {endpoint}, "region": {s3Region}, "path_style": {"true"}}.Encode()
}

// Objects returns the size of each object in the bucket, by name.
func (m *MinIO) Objects(ctx context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	for pages := s3.NewListObjectsV2Paginator(m.client, &s3.ListObjectsV2Input{Bucket: new(minioBucket)}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			sizes[*object.Key] = *object.Size
		}
	}
	return sizes, nil
}

// Log is everything that MinIO has printed.
func (m *MinIO) Log() string { return readLog(m.logFile) }
