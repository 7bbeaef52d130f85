package segment

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"varve/wire/batch"
)

// ErrNewerFormat marks data that a later release wrote. It is not damage, and must never be repaired.
var ErrNewerFormat = errors.New("written by a newer release of Varve")

// Format is the envelope of a stored structure: four bytes of magic, a version byte, the body, and a CRC-32C of
// all that precedes it.
type Format struct {
	// Name says in errors what the structure is.
	Name    string
	Magic   [4]byte
	Version byte
}

const (
	envelopeHead = 5
	envelopeTail = 4
)

// Encode wraps the body that appendBody adds.
func (f Format) Encode(appendBody func(dst []byte) []byte) []byte {
	data := appendBody(append(f.Magic[:], f.Version))
	return binary.BigEndian.AppendUint32(data, batch.Checksum(data))
}

// Decode checks the envelope and has readBody consume all of the body.
func (f Format) Decode(data []byte, readBody func(r *kbin.Reader)) error {
	end := len(data) - envelopeTail
	if end < envelopeHead || [4]byte(data) != f.Magic {
		return fmt.Errorf("not a %s", f.Name)
	}
	if binary.BigEndian.Uint32(data[end:]) != batch.Checksum(data[:end]) {
		return fmt.Errorf("%s fails its checksum", f.Name)
	}
	if version := data[len(f.Magic)]; version > f.Version {
		return fmt.Errorf("%s has format version %d, and this release reads up to %d: %w", f.Name, version, f.Version, ErrNewerFormat)
	}
	r := kbin.Reader{Src: data[envelopeHead:end]}
	readBody(&r)
	if !r.Ok() || len(r.Src) != 0 {
		return fmt.Errorf("%s is malformed", f.Name)
	}
	return nil
}

// Reject makes [Format.Decode] report as malformed a body whose numbers cannot be true.
func Reject(r *kbin.Reader) { r.Span(-1) }

// AppendNumbers encodes each number as a zigzag varint, for [kbin.Reader.Varlong] to read.
func AppendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = kbin.AppendVarlong(dst, n)
	}
	return dst
}

// DecodeList reads a count and that many items. It allocates for the items that are there, not for the count.
func DecodeList[T any](r *kbin.Reader, readItem func() T) []T {
	var items []T
	for n := uint64(r.Varlong()); n > 0 && r.Ok(); n-- {
		items = append(items, readItem())
	}
	return items
}
