package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"varve/objectstore"
	"varve/objectstore/remote"
)

// Get implements [objectstore.Store].
func (s *Store) Get(ctx context.Context, name string, pos, length int64) (io.ReadCloser, error) {
	return remote.Get(ctx, name, pos, length, func(first, count int64) (remote.Reply, error) {
		request := &sdk.GetObjectInput{Bucket: &s.bucket, Key: s.key(name)}
		if count > 0 {
			request.Range = new(fmt.Sprintf("bytes=%d-%d", first, first+count-1))
		} else if first > 0 {
			request.Range = new(fmt.Sprintf("bytes=%d-", first))
		}
		object, err := s.client.GetObject(ctx, request)
		if err != nil {
			return remote.Reply{}, s.explain(objectstore.OpGet, name, err)
		}
		reply, err := remote.ParseReply(object.Body, object.ContentRange, object.ContentLength)
		return reply, objectstore.OpGet.Wrap(name, err)
	})
}

// List implements [objectstore.Store].
func (s *Store) List(ctx context.Context, prefix, after string) iter.Seq2[objectstore.Object, error] {
	return remote.List(ctx, s.prefix, prefix, after, func(prefix, from string, visit func(string, int64) bool) error {
		request := &sdk.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &prefix}
		if from != "" {
			request.StartAfter = &from
		}
		for {
			page, err := s.client.ListObjectsV2(ctx, request)
			if err != nil {
				return err
			}
			for _, entry := range page.Contents {
				if !visit(aws.ToString(entry.Key), aws.ToInt64(entry.Size)) {
					return nil
				}
			}
			if !aws.ToBool(page.IsTruncated) {
				return nil
			}
			next := aws.ToString(page.NextContinuationToken)
			if next == "" || next == aws.ToString(request.ContinuationToken) {
				return errors.New("the store cut the listing short and gave no way to go on")
			}
			request.ContinuationToken = &next
		}
	}, s.explain)
}
