package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"io"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"varve/objectstore"
	"varve/objectstore/remote"
)

// Put implements [objectstore.Store].
func (s *Store) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := objectstore.OpPut.Check(ctx, name); err != nil {
		return err
	}
	if size > remote.PartsAbove {
		return s.explain(objectstore.OpPut, name, s.putInParts(ctx, name, body, size))
	}
	return s.explain(objectstore.OpPut, name, s.putWhole(ctx, name, io.NewSectionReader(body, 0, size), nil))
}

// Create implements [objectstore.Store].
func (s *Store) Create(ctx context.Context, name string, body []byte) error {
	if err := objectstore.OpCreate.Check(ctx, name); err != nil {
		return err
	}
	content := io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))
	return s.explain(objectstore.OpCreate, name, s.putWhole(ctx, name, content, new("*")))
}

func (s *Store) putWhole(ctx context.Context, name string, body *io.SectionReader, ifNoneMatch *string) error {
	sum, err := s.checksum(body)
	if err != nil {
		return err
	}
	_, err = s.client.PutObject(ctx, &sdk.PutObjectInput{
		Bucket: &s.bucket, Key: s.key(name), Body: body, ContentLength: new(body.Size()),
		ChecksumCRC32C: sum.crc32c, ContentMD5: sum.md5, IfNoneMatch: ifNoneMatch,
		StorageClass: remote.ClassFor(s.class, body.Size()), ServerSideEncryption: s.encryption, SSEKMSKeyId: s.kmsKey,
	}, unsignedPayload, retryDenials)
	return err
}

func (s *Store) putInParts(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	start := &sdk.CreateMultipartUploadInput{
		Bucket: &s.bucket, Key: s.key(name), StorageClass: s.class, ServerSideEncryption: s.encryption, SSEKMSKeyId: s.kmsKey,
	}
	if !s.md5 {
		start.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32c
	}
	upload, err := s.client.CreateMultipartUpload(ctx, start)
	if err != nil {
		return err
	}
	parts, err := s.uploadParts(ctx, name, upload.UploadId, body, size)
	if err == nil {
		_, err = s.client.CompleteMultipartUpload(ctx, &sdk.CompleteMultipartUploadInput{
			Bucket: &s.bucket, Key: s.key(name), UploadId: upload.UploadId,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		}, retryDenials)
	}
	if err != nil {
		// Parts are billed until the upload is aborted. If this fails too, the bucket's lifecycle rule takes them.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_, _ = s.client.AbortMultipartUpload(ctx, &sdk.AbortMultipartUploadInput{
			Bucket: &s.bucket, Key: s.key(name), UploadId: upload.UploadId,
		})
	}
	return err
}

func (s *Store) uploadParts(ctx context.Context, name string, upload *string, body io.ReaderAt, size int64) ([]types.CompletedPart, error) {
	return remote.InParts(ctx, body, size, func(ctx context.Context, i int, part *io.SectionReader) (types.CompletedPart, error) {
		sum, err := s.checksum(part)
		if err != nil {
			return types.CompletedPart{}, err
		}
		number := int32(i + 1)
		reply, err := s.client.UploadPart(ctx, &sdk.UploadPartInput{
			Bucket: &s.bucket, Key: s.key(name), UploadId: upload, PartNumber: &number,
			Body: part, ContentLength: new(part.Size()), ChecksumCRC32C: sum.crc32c, ContentMD5: sum.md5,
		}, unsignedPayload)
		if err != nil {
			return types.CompletedPart{}, err
		}
		return types.CompletedPart{PartNumber: &number, ETag: reply.ETag, ChecksumCRC32C: sum.crc32c}, nil
	})
}

// checksum holds one of the two headers by which the store refuses a body that changed on its way.
type checksum struct{ crc32c, md5 *string }

// checksum does not move body. Sent ahead as a header, a sum needs no chunked encoding, which many
// compatible stores lack.
func (s *Store) checksum(body *io.SectionReader) (checksum, error) {
	if s.md5 {
		digest := md5.New()
		err := remote.Copy(digest, body)
		return checksum{md5: new(base64.StdEncoding.EncodeToString(digest.Sum(nil)))}, err
	}
	sum, err := remote.CRC32C(body)
	return checksum{crc32c: new(base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, sum)))}, err
}

// unsignedPayload spares the SHA-256 pass that the SDK makes over a body sent without TLS. The checksum header is signed.
func unsignedPayload(o *sdk.Options) {
	o.APIOptions = append(o.APIOptions, v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
}
