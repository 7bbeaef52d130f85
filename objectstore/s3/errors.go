package s3

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"varve/objectstore"
)

// explain turns the SDK's error into one of objectstore's, or puts before it what an operator can do.
func (s *Store) explain(op objectstore.Op, name string, err error) error {
	if err == nil {
		return nil
	}
	var code string
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
	}
	switch code {
	case "NoSuchKey":
		err = objectstore.ErrNotFound
	case "PreconditionFailed":
		err = objectstore.ErrExists
	case "InvalidRange":
		err = objectstore.ErrRange
	case "InvalidObjectState":
		err = fmt.Errorf("%w: restore it, and keep lifecycle rules from archiving this prefix", objectstore.ErrFrozen)
	default:
		if hint := s.hint(op, code, err); hint != "" {
			err = fmt.Errorf("%s: %w", hint, err)
		}
	}
	return op.Wrap(name, err)
}

func (s *Store) hint(op objectstore.Op, code string, err error) string {
	switch code {
	case "NoSuchBucket":
		return fmt.Sprintf("bucket %q does not exist: create it, or correct the store URL", s.bucket)
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException":
		return fmt.Sprintf("bucket %q is not in region %q: set region= in the store URL", s.bucket, s.client.Options().Region)
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken":
		return "the store rejects the credentials: check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, the profile or the role"
	case "RequestTimeTooSkewed":
		return "this machine's clock is too far from the store's: set it right"
	}
	reply, replied := errors.AsType[*smithyhttp.ResponseError](err)
	if code == "AccessDenied" || replied && reply.HTTPStatusCode() == http.StatusForbidden {
		return fmt.Sprintf("access to bucket %q is denied: grant %s", s.bucket, permissions(op))
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return "the store's host name is unknown: check region= and endpoint=; most compatible stores also need path_style=true"
	}
	return ""
}

func permissions(op objectstore.Op) string {
	switch op {
	case objectstore.OpGet:
		return "s3:GetObject, and s3:ListBucket, without which a missing object is denied too"
	case objectstore.OpList:
		return "s3:ListBucket"
	case objectstore.OpDelete:
		return "s3:DeleteObject"
	default:
		return "s3:PutObject and s3:AbortMultipartUpload, and with a KMS key kms:GenerateDataKey and kms:Decrypt"
	}
}

// explainedCredentials says where credentials can come from. The chain's own error names only the last place it tried.
type explainedCredentials struct{ chain aws.CredentialsProvider }

func (c explainedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := c.chain.Retrieve(ctx)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, or attach a role: %w", err)
	}
	return credentials, err
}
