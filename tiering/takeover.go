package tiering

import (
	"context"
)

// Superseded returns [ErrSuperseded] once [Archive.Check] has found a successor. It makes no request.
func (a *Archive) Superseded() error { return a.superseded() }

// DeleteBefore deletes the objects with a prefix that sort before until and are wanted, under the rules of ownership.
// It is for what others keep in the bucket.
func (a *Archive) DeleteBefore(ctx context.Context, prefix, until string, wanted func(name string) bool) error {
	d := deleter{archive: a}
	for found, err := range a.store.List(ctx, prefix, "") {
		if err == nil && found.Name < until && wanted(found.Name) {
			err = d.add(ctx, found.Name)
		}
		if err != nil {
			return err
		}
	}
	return d.flush(ctx)
}
