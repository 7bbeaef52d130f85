// Package inspect reads an archive with no cluster to ask: it finds each partition's current root from the commit
// records, reads records, and checks that all is there. It never writes or deletes.
package inspect

import (
	"context"
	"fmt"
	"io"
	"iter"

	"varve/objectstore"
	"varve/tiering/object"
)

// Source is the half of an [objectstore.Store] that read-only credentials allow.
type Source interface {
	Get(ctx context.Context, name string, pos, length int64) (io.ReadCloser, error)
	List(ctx context.Context, prefix, after string) iter.Seq2[objectstore.Object, error]
}

// Bucket is read-only access to an archive. It keeps no state, and is safe for concurrent use.
type Bucket struct{ source Source }

// New returns access to the archive in source. It makes no request.
func New(source Source) *Bucket { return &Bucket{source} }

// contentError says that the store delivered an object, and that its bytes cannot be used.
type contentError struct {
	name  string
	cause error
}

func (e *contentError) Error() string { return fmt.Sprintf("archive object %s: %v", e.name, e.cause) }
func (e *contentError) Unwrap() error { return e.cause }

// whole is the span of all of an object.
func whole() object.Span { return object.Span{Len: objectstore.ToEnd} }

// fetch reads a span of an object into memory and decodes it. Every error names the object.
func fetch[T any](ctx context.Context, b *Bucket, name string, span object.Span, decode func([]byte) (T, error)) (value T, err error) {
	body, err := b.source.Get(ctx, name, span.Pos, span.Len)
	if err != nil {
		return value, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxMetadataBytes+1))
	if err != nil {
		return value, err
	}
	if len(data) > maxMetadataBytes {
		return value, &contentError{name, fmt.Errorf("its description exceeds %d bytes", maxMetadataBytes)}
	}
	if value, err = decode(data); err != nil {
		return value, &contentError{name, err}
	}
	return value, nil
}
