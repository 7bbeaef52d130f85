// Package object is the format of a segment object: batches in checksummed chunks, the producers' state, a footer
// that says what lies where, and the footer's size. Reading one object never needs another.
package object

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"varve/wire/segment"
)

// uncompressed is the codec of a chunk that holds batches exactly as they go on the wire.
const uncompressed = 0

func footerFormat() segment.Format {
	return segment.Format{Name: "segment footer", Magic: [4]byte{'V', 'S', 'E', 'G'}, Version: 1}
}

func producersFormat() segment.Format {
	return segment.Format{Name: "producer snapshot", Magic: [4]byte{'V', 'S', 'P', 'R'}, Version: 1}
}

// Span is a range of an object's bytes.
type Span struct{ Pos, Len int64 }

// Chunk is a run of whole batches, the unit that is downloaded, verified and cached.
type Chunk struct {
	Span
	Checksum uint32
	// Index counts positions from the chunk's first byte.
	Index segment.Index
}

// Footer describes an object.
type Footer struct {
	// Chunks lie end to end from position 0, in the order of their offsets.
	Chunks    []Chunk
	Producers Span
	Epochs    segment.Epochs
	// Aborts lists every aborted transaction that overlaps the object. A transaction that is open in the producers'
	// state and not listed here has committed.
	Aborts segment.Aborts
}

// Footprint is about how many bytes of memory the footer holds.
func (f *Footer) Footprint() int64 {
	size := int64(128 + 16*len(f.Epochs) + 24*len(f.Aborts))
	for i := range f.Chunks {
		size += 24 + f.Chunks[i].Index.Footprint()
	}
	return size
}

func (f *Footer) encode() []byte {
	return footerFormat().Encode(func(dst []byte) []byte {
		dst = segment.AppendNumbers(dst, int64(len(f.Chunks)))
		for _, c := range f.Chunks {
			dst = c.Index.AppendTo(segment.AppendNumbers(dst, uncompressed, c.Len, int64(c.Checksum)))
		}
		return f.Aborts.AppendTo(f.Epochs.AppendTo(segment.AppendNumbers(dst, f.Producers.Len)))
	})
}

// DecodeFooter reads the bytes at [Built.FooterSpan].
func DecodeFooter(data []byte) (*Footer, error) {
	var f Footer
	var pos int64
	var fault error
	err := footerFormat().Decode(data, func(r *kbin.Reader) {
		f.Chunks = segment.DecodeList(r, func() Chunk {
			codec := r.Varlong()
			c := Chunk{Span: Span{pos, r.Varlong()}, Checksum: uint32(r.Varlong()), Index: segment.DecodeIndex(r)}
			if codec != uncompressed {
				fault = fmt.Errorf("a chunk has codec %d: %w", codec, segment.ErrNewerFormat)
			} else if c.Len <= 0 || c.Len != c.Index.Size || c.Index.End <= c.Index.Start {
				fault = errors.New("segment footer describes an impossible chunk")
			}
			pos += c.Len
			return c
		})
		f.Producers, f.Epochs, f.Aborts = Span{pos, r.Varlong()}, segment.DecodeEpochs(r), segment.DecodeAborts(r)
	})
	if err = errors.Join(err, fault); err != nil {
		return nil, err
	}
	return &f, nil
}

// DecodeProducers reads the bytes at [Footer.Producers].
func DecodeProducers(data []byte) (producers segment.Producers, err error) {
	err = producersFormat().Decode(data, func(r *kbin.Reader) { producers = segment.DecodeProducers(r) })
	return producers, err
}
