package gcs

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/api/googleapi"

	"varve/objectstore"
)

// explain turns the SDK's error into one of objectstore's, or puts before it what an operator can do.
func (s *Store) explain(op objectstore.Op, name string, err error) error {
	reply, replied := errors.AsType[*googleapi.Error](err)
	if !replied {
		return op.Wrap(name, err)
	}
	switch reply.Code {
	case http.StatusNotFound:
		// For a read or a delete, only the text tells a missing bucket from a missing object.
		if (op == objectstore.OpGet || op == objectstore.OpDelete) && !strings.Contains(reply.Message+reply.Body, "bucket does not exist") {
			err = objectstore.ErrNotFound
		} else {
			err = fmt.Errorf("bucket %q does not exist: create it, or correct the store URL: %w", s.bucket.BucketName(), reply)
		}
	case http.StatusPreconditionFailed:
		if op == objectstore.OpCreate {
			err = objectstore.ErrExists
		}
	case http.StatusRequestedRangeNotSatisfiable:
		err = objectstore.ErrRange
	case http.StatusUnauthorized:
		err = fmt.Errorf("the store rejects the credentials: check the service account or GOOGLE_APPLICATION_CREDENTIALS: %w", err)
	case http.StatusForbidden:
		err = fmt.Errorf("access to bucket %q is denied: grant %s: %w", s.bucket.BucketName(), permissions(op), err)
	}
	return op.Wrap(name, err)
}

func permissions(op objectstore.Op) string {
	switch op {
	case objectstore.OpGet:
		return "storage.objects.get"
	case objectstore.OpList:
		return "storage.objects.list"
	case objectstore.OpDelete:
		return "storage.objects.delete"
	default:
		return "storage.objects.create, and storage.objects.delete, which repeating a write needs"
	}
}
