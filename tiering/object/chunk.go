package object

import (
	"errors"
	"fmt"

	"varve/wire/batch"
	"varve/wire/segment"
)

// Codec says how a chunk is stored.
type Codec int64

const (
	// Uncompressed is batches exactly as they go on the wire.
	Uncompressed Codec = iota
	// Zstd is those bytes as one zstd frame, which is shorter than they are.
	Zstd
)

// Chunk is a run of whole batches, the unit that is downloaded, verified and cached.
type Chunk struct {
	// Span and Checksum are those of the stored bytes.
	Span
	Checksum uint32
	Codec    Codec
	// HasEmpty says that compaction has left one of the batches without records.
	HasEmpty bool
	// Index describes the batches, and counts positions from the first.
	Index segment.Index
}

// Decode verifies the bytes at the chunk's span and returns its batches, which may be the same slice.
func (c *Chunk) Decode(stored []byte) ([]byte, error) {
	if int64(len(stored)) != c.Len || batch.Checksum(stored) != c.Checksum {
		return nil, fmt.Errorf("the %d bytes at position %d fail their checksum", c.Len, c.Pos)
	}
	if c.Codec == Uncompressed {
		return stored, nil
	}
	batches, err := batch.ExpandFrame(stored, c.Index.Size)
	if err != nil {
		return nil, fmt.Errorf("the chunk at position %d: %w", c.Pos, err)
	}
	return batches, nil
}

func (c *Chunk) check() error {
	possible := c.Len == c.Index.Size
	if c.Codec == Zstd {
		possible = c.Len < c.Index.Size && c.Index.Size <= maxCompressedChunkBytes
	} else if c.Codec != Uncompressed {
		return fmt.Errorf("a chunk has codec %d: %w", c.Codec, segment.ErrNewerFormat)
	}
	if !possible || c.Len <= 0 || c.Pos+c.Len < c.Pos || c.Index.End <= c.Index.Start {
		return errors.New("segment footer describes an impossible chunk")
	}
	return nil
}
