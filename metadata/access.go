package metadata

import (
	"context"

	"varve/metadata/model"
)

// ChangeAccess commits what build makes of the cluster's newest image, for an operator's change to users, ACLs or quotas.
func (s *Store) ChangeAccess(ctx context.Context, build func(*model.Image) (model.Txn, error)) error {
	return s.administer(ctx, build)
}
