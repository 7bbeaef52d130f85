package object

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"varve/wire/kafka"
	"varve/wire/segment"
)

// recheckBytes is how much [Built.Recheck] reads at once: enough to spare system calls, and within a core's cache.
const recheckBytes = 128 << 10

// Built is an object ready for upload. It reads its batches from the sealed file, which must stay pinned.
type Built struct {
	// Extent covers the batches alone.
	Extent     segment.Extent
	LastEpoch  kafka.LeaderEpoch
	FooterSpan Span

	chunks  []Chunk
	start   int64 // of the batches in their file
	batches *io.SectionReader
	tail    *bytes.Reader
}

// Build verifies and indexes the batches of s, cutting chunks of at most chunkBytes or of one larger batch.
// Damage to the file is a [*segment.DamageError].
func Build(s segment.Sealed, chunkBytes int64) (*Built, error) {
	footer := Footer{Epochs: s.Epochs.Before(s.End), Aborts: s.Aborts}
	if s.Len <= 0 || len(footer.Epochs) == 0 {
		return nil, errors.New("a sealed segment needs a batch and its leader epoch")
	}
	var err error
	if footer.Chunks, err = cutChunks(s, chunkBytes); err != nil {
		return nil, err
	}
	b := &Built{
		Extent:    segment.Extent{Start: s.Start, End: s.End, Size: s.Len, MaxTimestamp: kafka.NoTimestamp},
		LastEpoch: footer.Epochs.Last(),
		chunks:    footer.Chunks,
		start:     s.Pos,
		batches:   io.NewSectionReader(s.File, s.Pos, s.Len),
	}
	for _, c := range footer.Chunks {
		b.Extent.MaxTimestamp = max(b.Extent.MaxTimestamp, c.Index.MaxTimestamp)
	}
	producers := producersFormat().Encode(s.Producers.AppendTo)
	footer.Producers = Span{s.Len, int64(len(producers))}
	encoded := footer.encode()
	b.FooterSpan = Span{s.Len + footer.Producers.Len, int64(len(encoded))}
	b.tail = bytes.NewReader(binary.BigEndian.AppendUint32(append(producers, encoded...), uint32(len(encoded))))
	return b, nil
}

func cutChunks(s segment.Sealed, chunkBytes int64) ([]Chunk, error) {
	scanner := segment.NewScanner(s.File, s.Pos+s.Len)
	defer scanner.Close()
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	var chunks []Chunk
	open := Chunk{Index: segment.NewIndex(s.Start)}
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
			chunks = append(chunks, open)
			open = Chunk{Span: Span{Pos: open.Pos + open.Len}, Index: segment.NewIndex(open.Index.End)}
		}
		open.Index.Add(b)
		open.Len, open.Checksum = open.Index.Size, crc32.Update(open.Checksum, castagnoli, b)
	}
	return append(chunks, open), scanner.Err()
}

// Recheck reads the batches again, and returns a [*segment.DamageError] if they have changed since [Build]. A store
// reads the file for itself, so only this, after the upload, shows that it was given what was verified.
func (b *Built) Recheck() error {
	sum, buffer := crc32.New(crc32.MakeTable(crc32.Castagnoli)), make([]byte, min(b.batches.Size(), recheckBytes))
	for _, c := range b.chunks {
		sum.Reset()
		if _, err := io.CopyBuffer(sum, io.NewSectionReader(b.batches, c.Pos, c.Len), buffer); err != nil {
			return err
		}
		if sum.Sum32() != c.Checksum {
			return &segment.DamageError{Pos: b.start + c.Pos, Cause: errors.New("the file changed while it was being uploaded")}
		}
	}
	return nil
}

// Size is the length of the whole object.
func (b *Built) Size() int64 { return b.batches.Size() + b.tail.Size() }

// ReadAt implements [io.ReaderAt] over the whole object.
func (b *Built) ReadAt(p []byte, pos int64) (int, error) {
	split := int(min(max(b.batches.Size()-pos, 0), int64(len(p))))
	if n, err := b.batches.ReadAt(p[:split], pos); n < split || split == len(p) {
		if n == len(p) {
			err = nil
		}
		return n, err
	}
	n, err := b.tail.ReadAt(p[split:], pos+int64(split)-b.batches.Size())
	return split + n, err
}
