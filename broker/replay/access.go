package replay

import (
	"context"
	"fmt"

	"varve/metadata/model"
)

// adoptAccess makes the node's users, ACLs and quotas those of the catalog. While the bucket has no catalog the node has
// no users, whatever an earlier run left, and keeps the ACLs that guard that run's topics.
func (f *Follower) adoptAccess(ctx context.Context) error {
	if f.following && f.accessFrom == f.catalogName {
		return nil
	}
	want := f.catalog.Access
	if f.catalogName == "" {
		want.ACLs = f.Image().Access().ACLs
	}
	for done := false; !done; {
		if err := f.Update(ctx, func(image *model.Image) (model.Txn, error) {
			txn := model.MirrorAccess(image, want)
			done = txn.Empty()
			return txn, nil
		}); err != nil {
			return fmt.Errorf("cannot take over the bucket's users, ACLs and quotas: %w", err)
		}
	}
	f.accessFrom = f.catalogName
	return nil
}
