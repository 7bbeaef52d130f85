// Package s3 is the object store on Amazon S3 and on stores that speak its protocol.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"

	"varve/objectstore/remote"
)

// Config says where the store is. Credentials come from the SDK's usual chain.
type Config struct {
	Bucket string
	// Prefix is the folder within the bucket, with no slash at either end. It may be empty.
	Prefix string
	// Region and Endpoint default to the SDK's variables and profile.
	Region, Endpoint string
	// PathStyle puts the bucket in the request's path instead of its host name.
	PathStyle bool
	// MD5 guards uploads with Content-MD5 instead of CRC-32C, at far more CPU, for stores that know only that.
	MD5 bool
	// StorageClass is for large objects. Empty means the standard one.
	StorageClass string
	// KMSKey names the key that objects are encrypted with. Empty means the bucket's default encryption.
	KMSKey string
}

// Store is an [varve/objectstore.Store].
type Store struct {
	client *sdk.Client
	bucket string
	prefix string // empty, or ends in a slash
	md5    bool
	class  types.StorageClass
	// Both are zero without a KMS key.
	encryption types.ServerSideEncryption
	kmsKey     *string
}

// compatibleRegion is what compatible stores expect in a signature unless they were told otherwise.
const compatibleRegion = "us-east-1"

var (
	// bucketName is wider than Amazon's rule, because old buckets and other stores are.
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]+[A-Za-z0-9]$`)
	regionName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,62}$`)
)

// Open reads the SDK's variables and files and makes no network call: credentials are fetched by the first request.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	return open(ctx, cfg, remote.UsualPatience())
}

func open(ctx context.Context, cfg Config, patience remote.Patience) (*Store, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	folder, err := remote.Folder(cfg.Prefix)
	if err != nil {
		return nil, err
	}
	// The defaults mode is pinned because "auto" asks the instance metadata service while loading.
	shared, err := config.LoadDefaultConfig(ctx, config.WithRegion(cfg.Region),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("reading the AWS variables and profile: %w", err)
	}
	client := sdk.NewFromConfig(shared, func(o *sdk.Options) {
		if cfg.Endpoint != "" {
			o.BaseEndpoint = &cfg.Endpoint
		}
		if o.BaseEndpoint != nil {
			o.Region = cmp.Or(o.Region, compatibleRegion)
		}
		o.UsePathStyle = cfg.PathStyle
		o.HTTPClient = newHTTPClient(shared.HTTPClient, patience)
		o.Retryer = newRetryer(patience.Backoff)
		o.Credentials = explainedCredentials{shared.Credentials}
		// Uploads bring their own checksum, and the archive has one for each chunk that it reads.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	if client.Options().Region == "" {
		return nil, errors.New("no region: add one to the URL, as in ?region=us-east-1, or set AWS_REGION")
	}
	store := &Store{client: client, bucket: cfg.Bucket, prefix: folder, md5: cfg.MD5, class: types.StorageClass(cfg.StorageClass)}
	if cfg.KMSKey != "" {
		store.encryption, store.kmsKey = types.ServerSideEncryptionAwsKms, &cfg.KMSKey
	}
	return store, nil
}

func (cfg Config) check() error {
	classes := []string{"STANDARD", "STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING", "GLACIER_IR", "REDUCED_REDUNDANCY"}
	switch {
	case len(cfg.Bucket) > 255 || !bucketName.MatchString(cfg.Bucket):
		return errors.New("a bucket's name is at least 3 letters, digits, dots or hyphens; a server's address goes in ?endpoint=")
	case strings.HasSuffix(cfg.Bucket, "--x-s3"):
		return errors.New("a directory bucket does not list in order: use a general purpose bucket")
	case cfg.Region != "" && !regionName.MatchString(cfg.Region):
		return errors.New("region must be a name such as us-east-1")
	case cfg.StorageClass != "" && !slices.Contains(classes, cfg.StorageClass):
		return errors.New("storage_class must be one that can be read at once: " + strings.Join(classes, ", "))
	}
	return nil
}

func (s *Store) key(name string) *string { return new(s.prefix + name) }
