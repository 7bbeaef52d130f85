package object

import (
	"errors"
	"io"

	"varve/wire/segment"
)

// Size is the length of the whole object.
func (b *Built) Size() int64 { return b.batches.Size() + b.tail.Size() }

// ReadAt implements [io.ReaderAt] over the whole object. It fails rather than hand out other bytes than those that
// [Build] verified. A read costs least if it begins and ends at multiples of 32 KiB.
func (b *Built) ReadAt(p []byte, pos int64) (int, error) {
	split := int(min(max(b.batches.Size()-pos, 0), int64(len(p))))
	if split > 0 {
		if err := b.readChecked(p[:split], pos); err != nil {
			b.failure.CompareAndSwap(nil, &err)
			return 0, err
		}
	}
	if split == len(p) {
		return split, nil
	}
	n, err := b.tail.ReadAt(p[split:], pos+int64(split)-b.batches.Size())
	return split + n, err
}

func (b *Built) readChecked(p []byte, pos int64) error {
	end := pos + int64(len(p))
	from, sum := b.trail.before(pos)
	until, want := b.trail.after(end)
	at := from
	for _, piece := range [][]byte{make([]byte, pos-from), p, make([]byte, until-end)} {
		if len(piece) == 0 {
			continue
		}
		if n, err := b.batches.ReadAt(piece, at); n < len(piece) && errors.Is(err, io.EOF) {
			return b.changed(at)
		} else if n < len(piece) {
			return err
		}
		sum, at = extend(sum, piece), at+int64(len(piece))
	}
	if sum != want {
		return b.changed(from)
	}
	return nil
}

func (b *Built) changed(pos int64) error {
	if b.inScratch {
		return errors.New("a scratch file changed while it was being uploaded")
	}
	return &segment.DamageError{Pos: b.start + pos, Cause: errors.New("the file changed while it was being uploaded")}
}

// Failure returns the first error in reading the batches, which a store may have retried or turned into text. It is
// a [*segment.DamageError] if the sealed file has changed since [Build].
func (b *Built) Failure() error {
	if err := b.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// CRC32C implements [varve/objectstore.Summed], so that the sum which a store checks is that of the verified bytes.
func (b *Built) CRC32C(pos, length int64) (uint32, error) {
	var sums [2]uint32
	for i, end := range []int64{pos, pos + length} {
		known, sum := b.trail.before(end)
		rest := make([]byte, end-known)
		if _, err := io.ReadFull(io.NewSectionReader(b, known, end-known), rest); err != nil {
			return 0, err
		}
		sums[i] = extend(sum, rest)
	}
	return between(sums[0], sums[1], length), nil
}
