package azure

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"

	"varve/objectstore"
)

// explain turns the SDK's error into one of objectstore's, or puts before it what an operator can do.
func (s *Store) explain(op objectstore.Op, name string, err error) error {
	reply, replied := errors.AsType[*azcore.ResponseError](err)
	if !replied {
		return op.Wrap(name, err)
	}
	// The SDK's own text is a dump of the reply, many lines long.
	err = fmt.Errorf("status %d %s", reply.StatusCode, reply.ErrorCode)
	switch code := bloberror.Code(reply.ErrorCode); {
	case code == bloberror.BlobNotFound:
		err = objectstore.ErrNotFound
	case op == objectstore.OpCreate && (code == bloberror.BlobAlreadyExists || code == bloberror.ConditionNotMet):
		err = objectstore.ErrExists
	case reply.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		err = objectstore.ErrRange
	case code == bloberror.BlobArchived || code == bloberror.BlobBeingRehydrated:
		err = fmt.Errorf("%w: rehydrate it, and keep lifecycle rules from archiving this prefix", objectstore.ErrFrozen)
	case code == bloberror.ContainerNotFound:
		err = fmt.Errorf("container %q does not exist: create it, or correct the store URL: %w", s.container, err)
	case code == bloberror.AuthenticationFailed || reply.StatusCode == http.StatusUnauthorized:
		err = fmt.Errorf("the store rejects the credentials: check AZURE_STORAGE_KEY or the identity, and this machine's clock: %w", err)
	case code == bloberror.AuthorizationFailure:
		err = fmt.Errorf("the account refuses this machine: check its network rules and AZURE_STORAGE_KEY: %w", err)
	case reply.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("access to container %q is denied: grant %s: %w", s.container, permission(op), err)
	}
	return op.Wrap(name, err)
}

func permission(op objectstore.Op) string {
	switch op {
	case objectstore.OpGet, objectstore.OpList:
		return "containers/blobs/read, as the role Storage Blob Data Reader does"
	case objectstore.OpDelete:
		return "containers/blobs/delete, as the role Storage Blob Data Contributor does"
	default:
		return "containers/blobs/write, as the role Storage Blob Data Contributor does"
	}
}
