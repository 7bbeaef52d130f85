package tiering

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"os"

	"varve/tiering/manifest"
	"varve/tiering/object"
	"varve/wire/batch"
	"varve/wire/segment"
)

// draft is one object in the making from neighbouring old ones, and the commit that will put it in their place.
type draft struct {
	old []manifest.Entry
	// entry lacks its serial while built is set. Without built, it is a new entry for the one old object.
	entry manifest.Entry
	built *object.Built
	// note, if set, makes the other changes to the root.
	note func(*manifest.Root)

	rewrite *Rewrite
	file    *os.File
	out     *bufio.Writer
	release func()
	// taken and size are the bytes of the batches that came in and went out. before and after digest their headers,
	// in which any change to a batch shows.
	taken, size   int64
	before, after hash.Hash
	last          *original
	epochs        segment.Epochs
}

func (r *Rewrite) newDraft() (*draft, error) {
	file, err := r.archive.scratchFile()
	if err != nil {
		return nil, err
	}
	return &draft{rewrite: r, file: file, out: bufio.NewWriterSize(file, draftBufferBytes), before: sha256.New(), after: sha256.New()}, nil
}

// take gives add each batch of the next old object.
func (d *draft) take(ctx context.Context, o *original, add func(batch.Batch) error) error {
	d.old, d.last, d.taken = append(d.old, o.entry), o, d.taken+o.entry.Size
	for _, e := range o.Epochs {
		if e.Epoch > d.epochs.Last() {
			d.epochs = append(d.epochs, e)
		}
	}
	return o.scan(ctx, o.entry.Start, func(b batch.Batch) (bool, error) {
		d.before.Write(b[:batch.HeaderSize])
		return true, add(b)
	})
}

// write adds a batch to the new object. An error comes out of finish.
func (d *draft) write(b batch.Batch) {
	d.size += b.Size()
	d.after.Write(b[:batch.HeaderSize])
	_, _ = d.out.Write(b)
}

// finish builds the object, unless it would be the one old object again. aborts are those whose marker is in it.
func (d *draft) finish(ctx context.Context, aborts segment.Aborts) error {
	if len(d.old) == 1 && bytes.Equal(d.before.Sum(nil), d.after.Sum(nil)) {
		d.entry = d.old[0]
		return nil
	}
	if err := d.out.Flush(); err != nil {
		return fmt.Errorf("write a scratch file: %w", err)
	}
	d.entry = manifest.Summarize(d.old)
	a, last := d.rewrite.archive, d.last
	producers, err := download(ctx, a.store, last.name, last.Producers, object.DecodeProducers)
	if err != nil {
		return err
	}
	d.built, d.release, err = a.build(segment.Sealed{
		Range: segment.Range{File: d.file, Len: d.size}, Start: d.entry.Start, End: d.entry.End,
		Epochs: d.epochs, Producers: producers, Aborts: append(aborts, last.Aborts.Overlapping(d.entry.End, d.entry.End)...),
	}, d.rewrite.policy.Zstd)
	if err != nil {
		// The cause stays text: a *segment.DamageError would tell the caller that its own log is damaged.
		return errors.New("build an object from a scratch file: " + err.Error())
	}
	d.entry.Extent, d.entry.Footer = d.built.Extent, d.built.FooterSpan
	return nil
}

func (d *draft) close() {
	if d.release != nil {
		d.release()
	}
	if d.file != nil {
		d.file.Close()
	}
}
