package s3

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"varve/objectstore"
)

// Delete implements [objectstore.Store].
func (s *Store) Delete(ctx context.Context, names ...string) error {
	if err := objectstore.OpDelete.Check(ctx, names...); err != nil {
		return err
	}
	for batch := range slices.Chunk(names, maxDeleteKeys) {
		keys := make([]types.ObjectIdentifier, len(batch))
		for i, name := range batch {
			keys[i].Key = s.key(name)
		}
		reply, err := s.client.DeleteObjects(ctx, &sdk.DeleteObjectsInput{
			Bucket: &s.bucket, Delete: &types.Delete{Objects: keys, Quiet: new(true)},
		}, sdk.WithAPIOptions(contentMD5Only))
		if err != nil {
			return s.explain(objectstore.OpDelete, batch[0], err)
		}
		// The request succeeds even if every key in it fails.
		for _, failure := range reply.Errors {
			if code := aws.ToString(failure.Code); code != "NoSuchKey" {
				name := strings.TrimPrefix(aws.ToString(failure.Key), s.prefix)
				return s.explain(objectstore.OpDelete, name, &smithy.GenericAPIError{Code: code, Message: aws.ToString(failure.Message)})
			}
		}
	}
	return nil
}

// contentMD5Only gives a batch delete the checksum that every store accepts, in place of the SDK's CRC-32.
func contentMD5Only(stack *middleware.Stack) error {
	if _, err := stack.Finalize.Remove("AWSChecksum:ComputeInputPayloadChecksum"); err != nil {
		return err
	}
	return smithyhttp.AddContentChecksumMiddleware(stack)
}
