package remote

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"

	"golang.org/x/sync/errgroup"

	"varve/objectstore"
)

// Copy writes all of body to w without moving it. A body that is shorter than it says is an error.
func Copy(w io.Writer, body *io.SectionReader) error {
	rest := &io.LimitedReader{R: io.NewSectionReader(body, 0, body.Size()), N: body.Size()}
	if _, err := io.CopyBuffer(w, rest, copyBuffer(rest)); err != nil || rest.N > 0 {
		return fmt.Errorf("passing on %d bytes of body: %w", body.Size(), cmp.Or(err, io.ErrUnexpectedEOF))
	}
	return nil
}

// CRC32C returns the checksum of body without moving it.
func CRC32C(body *io.SectionReader) (uint32, error) {
	outer, pos, length := body.Outer()
	if summed, ok := outer.(objectstore.Summed); ok {
		return summed.CRC32C(pos, length)
	}
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	err := Copy(sum, body)
	return sum.Sum32(), err
}

// InParts calls upload for each part of body, a few at a time, and returns the receipts in order.
func InParts[Receipt any](ctx context.Context, body io.ReaderAt, size int64,
	upload func(ctx context.Context, i int, part *io.SectionReader) (Receipt, error),
) ([]Receipt, error) {
	partSize := max(min((size+partsAtOnce-1)/partsAtOnce, maxPartBytes), minPartBytes, (size+maxParts-1)/maxParts)
	partSize = (partSize + copyBytes - 1) / copyBytes * copyBytes
	receipts := make([]Receipt, (size+partSize-1)/partSize)
	return receipts, each(ctx, len(receipts), partsAtOnce, func(ctx context.Context, i int) (err error) {
		pos := int64(i) * partSize
		receipts[i], err = upload(ctx, i, io.NewSectionReader(body, pos, min(partSize, size-pos)))
		return err
	})
}

// DeleteEach is [objectstore.Store.Delete] for a store that takes one name to a request.
func DeleteEach(ctx context.Context, names []string, remove func(ctx context.Context, name string) error) error {
	if err := objectstore.OpDelete.Check(ctx, names...); err != nil {
		return err
	}
	return each(ctx, len(names), deletesAtOnce, func(ctx context.Context, i int) error { return remove(ctx, names[i]) })
}

// each stops at the first error.
func each(ctx context.Context, n, atOnce int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i)
		})
	}
	return group.Wait()
}
