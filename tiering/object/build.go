package object

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// Built is an object ready for upload. It reads its batches from the sealed file, which must stay pinned.
type Built struct {
	// Extent covers the batches alone.
	Extent     segment.Extent
	LastEpoch  kafka.LeaderEpoch
	FooterSpan Span

	footer    Footer
	producers []byte
	// batches has the chunks as they are stored, and tail all that follows them.
	batches *io.SectionReader
	tail    *bytes.Reader
	// start is where the batches lie in the sealed file. inScratch says that they are read from a copy instead.
	start     int64
	inScratch bool
	// trail is that of batches, as they were verified.
	trail   trail
	failure atomic.Pointer[error]
}

// File is scratch space.
type File interface {
	io.ReaderAt
	io.WriterAt
}

// Build verifies and indexes the batches of s, cutting chunks of at most chunkBytes or of one larger batch.
// Damage to the file is a [*segment.DamageError].
func Build(s segment.Sealed, chunkBytes int64) (*Built, error) {
	footer := Footer{Epochs: s.Epochs.Before(s.End), Aborts: s.Aborts}
	if s.Len <= 0 || len(footer.Epochs) == 0 {
		return nil, errors.New("a sealed segment needs a batch and its leader epoch")
	}
	var verified trail
	var err error
	if footer.Chunks, err = cutChunks(s, chunkBytes, &verified); err != nil {
		return nil, err
	}
	b := &Built{
		Extent:    segment.Extent{Start: s.Start, End: s.End, Size: s.Len, MaxTimestamp: kafka.NoTimestamp},
		LastEpoch: footer.Epochs.Last(),
		footer:    footer,
		producers: producersFormat().Encode(s.Producers.AppendTo),
		start:     s.Pos,
		trail:     verified,
		batches:   io.NewSectionReader(s.File, s.Pos, s.Len),
	}
	for _, c := range footer.Chunks {
		b.Extent.MaxTimestamp = max(b.Extent.MaxTimestamp, c.Index.MaxTimestamp)
	}
	b.finish()
	return b, nil
}

func (b *Built) finish() {
	b.footer.Producers = Span{b.batches.Size(), int64(len(b.producers))}
	encoded := b.footer.encode()
	b.FooterSpan = Span{b.footer.Producers.Pos + b.footer.Producers.Len, int64(len(encoded))}
	b.tail = bytes.NewReader(binary.BigEndian.AppendUint32(slices.Concat(b.producers, encoded), uint32(len(encoded))))
}

// Compress returns the same object with zstd chunks, which it writes to scratch. That never takes more than the
// batches do. Damage to the sealed file is a [*segment.DamageError].
func (b *Built) Compress(scratch File) (*Built, error) {
	out := &Built{Extent: b.Extent, LastEpoch: b.LastEpoch, footer: b.footer, producers: b.producers, inScratch: true}
	out.footer.Chunks = slices.Clone(b.footer.Chunks)
	var plain, frame []byte
	var pos int64
	for i := range out.footer.Chunks {
		c := &out.footer.Chunks[i]
		plain = slices.Grow(plain[:0], int(c.Len))[:c.Len]
		_, err := io.ReadFull(io.NewSectionReader(b.batches, c.Pos, c.Len), plain)
		if err != nil {
			return nil, err
		}
		if batch.Checksum(plain) != c.Checksum {
			return nil, b.changed(c.Pos)
		}
		stored := plain
		if c.Len <= maxCompressedChunkBytes {
			if frame, err = batch.AppendFrame(frame[:0], plain); err != nil {
				return nil, err
			}
			if len(frame) < len(plain)-len(plain)/leastSaving {
				stored, c.Codec, c.Checksum = frame, Zstd, batch.Checksum(frame)
			}
		}
		if _, err := scratch.WriteAt(stored, pos); err != nil {
			return nil, err
		}
		out.trail.add(stored)
		c.Span = Span{pos, int64(len(stored))}
		pos += c.Len
	}
	out.batches = io.NewSectionReader(scratch, 0, pos)
	out.finish()
	return out, nil
}

func cutChunks(s segment.Sealed, chunkBytes int64, verified *trail) ([]Chunk, error) {
	scanner := segment.NewScanner(s.File, s.Pos+s.Len)
	defer scanner.Close()
	scanner.Sweep()
	var chunks []Chunk
	var sumBefore uint32
	open := Chunk{Index: segment.NewIndex(s.Start)}
	closeChunk := func() {
		open.Checksum, sumBefore = between(sumBefore, verified.sum, open.Len), verified.sum
		chunks = append(chunks, open)
		open = Chunk{Span: Span{Pos: open.Pos + open.Len}, Index: segment.NewIndex(open.Index.End)}
	}
	for scanner.MoveTo(s.Pos); scanner.Next(); {
		b := scanner.Whole()
		if b == nil {
			break
		}
		// A batch's own checksum leaves out its first offset.
		first, last := scanner.Pos() == s.Pos, scanner.End() == s.Pos+s.Len
		if due := open.Index.End; b.End() <= due || (!first && b.Start() < due) || (last && b.End() != s.End) {
			return nil, &segment.DamageError{Pos: scanner.Pos(), Cause: fmt.Errorf(
				"batch [%d, %d) is out of place after offset %d in segment [%d, %d)", b.Start(), b.End(), due, s.Start, s.End)}
		}
		if !first && open.Len+b.Size() > chunkBytes {
			closeChunk()
		}
		open.Index.Add(b)
		open.HasEmpty = open.HasEmpty || b.Count() == 0
		open.Len = open.Index.Size
		verified.add(b)
	}
	closeChunk()
	return chunks, scanner.Err()
}
