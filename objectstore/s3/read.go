package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"varve/objectstore"
)

// Get implements [objectstore.Store].
func (s *Store) Get(ctx context.Context, name string, pos, length int64) (io.ReadCloser, error) {
	if err := objectstore.OpGet.Check(ctx, name); err != nil {
		return nil, err
	}
	if _, err := objectstore.RangeLength(pos, length, math.MaxInt64); err != nil {
		return nil, objectstore.OpGet.Wrap(name, objectstore.ErrRange)
	}
	first, header := rangeHeader(pos, length)
	reply, err := s.client.GetObject(ctx, &sdk.GetObjectInput{Bucket: &s.bucket, Key: s.key(name), Range: header})
	if err != nil {
		return nil, s.explain(objectstore.OpGet, name, err)
	}
	size, err := objectSize(reply, first)
	if err == nil {
		length, err = objectstore.RangeLength(pos, length, size)
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, reply.Body, pos-first)
	}
	if err != nil {
		reply.Body.Close()
		return nil, objectstore.OpGet.Wrap(name, err)
	}
	return objectstore.ExactBody(name, reply.Body, length), nil
}

// rangeHeader returns the header for a Get, and the first byte that it asks for. HTTP has no empty range, so one that
// may be empty starts a byte early, or at the object's start with no header.
func rangeHeader(pos, length int64) (first int64, header *string) {
	switch {
	case length > 0:
		return pos, new(fmt.Sprintf("bytes=%d-%d", pos, pos+length-1))
	case pos == 0:
		return 0, nil
	case length == 0:
		return pos - 1, new(fmt.Sprintf("bytes=%d-%d", pos-1, pos-1))
	}
	return pos - 1, new(fmt.Sprintf("bytes=%d-", pos-1))
}

// objectSize returns the whole object's size, having checked that the reply starts at first.
func objectSize(reply *sdk.GetObjectOutput, first int64) (int64, error) {
	if reply.ContentRange == nil && first == 0 && reply.ContentLength != nil {
		return *reply.ContentLength, nil
	}
	var from, to, size int64
	got := aws.ToString(reply.ContentRange)
	if _, err := fmt.Sscanf(got, "bytes %d-%d/%d", &from, &to, &size); err != nil || from != first {
		return 0, fmt.Errorf("the store, or a proxy before it, answered a read from byte %d with range %q", first, got)
	}
	return size, nil
}

// List implements [objectstore.Store]. It passes over keys that no object can have, such as a web console's folders.
func (s *Store) List(ctx context.Context, prefix, after string) iter.Seq2[objectstore.Object, error] {
	return func(yield func(objectstore.Object, error) bool) {
		if err := s.list(ctx, prefix, after, yield); err != nil {
			yield(objectstore.Object{}, s.explain(objectstore.OpList, prefix, err))
		}
	}
}

func (s *Store) list(ctx context.Context, prefix, after string, yield func(objectstore.Object, error) bool) error {
	request := &sdk.ListObjectsV2Input{Bucket: &s.bucket, Prefix: s.key(prefix)}
	// Some stores refuse a starting point outside the prefix.
	if after != "" && strings.HasPrefix(after, prefix) {
		request.StartAfter = s.key(after)
	} else if after > prefix {
		return ctx.Err()
	}
	for last := after; ; {
		page, err := s.client.ListObjectsV2(ctx, request)
		if err != nil {
			return err
		}
		for _, entry := range page.Contents {
			name, ours := strings.CutPrefix(aws.ToString(entry.Key), s.prefix)
			if !ours || objectstore.CheckName(name) != nil {
				continue
			}
			if name <= last {
				return fmt.Errorf("the store lists %q after %q, and Varve needs one that lists in byte order", name, last)
			}
			if last = name; !yield(objectstore.Object{Name: name, Size: aws.ToInt64(entry.Size)}, nil) {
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
}
