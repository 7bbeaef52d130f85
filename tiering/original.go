package tiering

import (
	"context"
	"fmt"
	"slices"

	"varve/tiering/layout"
	"varve/tiering/manifest"
	"varve/tiering/object"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// original is a segment object that a rewrite reads. It comes straight from the store, so that a pass does not push
// what consumers are reading out of the cache.
type original struct {
	*object.Footer
	rewrite *Rewrite
	name    string
	entry   manifest.Entry
}

func (r *Rewrite) open(ctx context.Context, e manifest.Entry) (*original, error) {
	o := &original{rewrite: r, name: layout.Segments.Name(r.id, e.Serial), entry: e}
	var err error
	o.Footer, err = download(ctx, r.archive.store, o.name, e.Footer, footerDecoder(e))
	r.moved += e.Footer.Len + objectCostBytes
	return o, err
}

// scan gives visit each verified batch that ends after from, until it wants no more.
func (o *original) scan(ctx context.Context, from kafka.Offset, visit func(batch.Batch) (more bool, err error)) error {
	chunks := slices.DeleteFunc(slices.Clone(o.Chunks), func(c object.Chunk) bool { return c.Index.End <= from })
	for len(chunks) > 0 {
		span, n := chunks[0].Span, 1
		for ; n < len(chunks) && span.Len+chunks[n].Len <= rewriteRequestBytes; n++ {
			span.Len += chunks[n].Len
		}
		stored, err := o.download(ctx, span)
		if err != nil {
			return err
		}
		for _, c := range chunks[:n] {
			more, err := scanChunk(&c, stored[c.Pos-span.Pos:][:c.Len], from, visit)
			if err != nil {
				return fmt.Errorf("read archive object %s: %w", o.name, err)
			}
			if !more {
				return nil
			}
		}
		chunks = chunks[n:]
	}
	return nil
}

// download tries more than once, because a store does not resume a body that breaks off, and a long pass would
// seldom reach its end if each such break ended it.
func (o *original) download(ctx context.Context, span object.Span) (stored []byte, err error) {
	for range downloadAttempts {
		o.rewrite.moved += span.Len
		stored, err = download(ctx, o.rewrite.archive.store, o.name, span, func(data []byte) ([]byte, error) {
			if int64(len(data)) != span.Len {
				return nil, fmt.Errorf("the store sent %d bytes for %d", len(data), span.Len)
			}
			return data, nil
		})
		if err == nil {
			break
		}
	}
	return stored, err
}

func scanChunk(c *object.Chunk, stored []byte, from kafka.Offset, visit func(batch.Batch) (bool, error)) (more bool, err error) {
	rest, err := c.Decode(stored)
	for more = true; more && err == nil && len(rest) > 0; {
		var b batch.Batch
		if b, rest, err = batch.Cut(rest); err == nil && b.End() > from {
			more, err = visit(b)
		}
	}
	return more, err
}
