package metadata

import "context"

type refusalKey struct{}

// WithRefusal returns a context under which every [Store.Commit] changes nothing and fails with err, whichever
// operation it is part of. A nil err lifts an earlier refusal.
func WithRefusal(ctx context.Context, err error) context.Context {
	return context.WithValue(ctx, refusalKey{}, err)
}

func refusal(ctx context.Context) error {
	err, _ := ctx.Value(refusalKey{}).(error)
	return err
}
