package commitlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"

	"varve/wire/kafka"
	"varve/wire/segment"
)

var (
	originFormat  = segment.Format{Name: "log origin", Magic: [4]byte{'V', 'L', 'O', 'R'}, Version: 1}
	summaryFormat = segment.Format{Name: "segment summary", Magic: [4]byte{'V', 'L', 'S', 'M'}, Version: 1}
	indexFormat   = segment.Format{Name: "segment index", Magic: [4]byte{'V', 'L', 'I', 'X'}, Version: 1}
)

// Origin is all that a log needs to know of the batches before its first.
type Origin struct {
	Offset    kafka.Offset
	Epochs    segment.Epochs
	Producers segment.Producers
}

// Encode returns the origin as it is sent to a follower.
func (o Origin) Encode() []byte {
	return originFormat.Encode(func(dst []byte) []byte {
		return o.Producers.AppendTo(o.Epochs.AppendTo(segment.AppendNumbers(dst, int64(o.Offset))))
	})
}

// DecodeOrigin reads what [Origin.Encode] wrote.
func DecodeOrigin(data []byte) (o Origin, err error) {
	err = originFormat.Decode(data, func(r *kbin.Reader) {
		o = Origin{kafka.Offset(r.Varlong()), segment.DecodeEpochs(r), segment.DecodeProducers(r)}
	})
	return o, err
}

// summary describes a flushed prefix of a segment, and the log's state at its end. In its file it follows its own
// length and precedes the index, so that start-up need not read the index.
type summary struct {
	segment.Extent
	sealedAt  int64
	epochs    segment.Epochs
	producers segment.Producers
	// aborts are those whose marker is in the segment.
	aborts segment.Aborts
}

const summaryLengthSize = 4

// errBadSummary marks a summary that cannot be used. All that it holds can be had again from the batches.
var errBadSummary = errors.New("unusable summary")

func (s *summary) encode(index *segment.Index) []byte {
	head := summaryFormat.Encode(func(dst []byte) []byte {
		dst = segment.AppendNumbers(s.AppendTo(dst), s.sealedAt)
		return s.aborts.AppendTo(s.producers.AppendTo(s.epochs.AppendTo(dst)))
	})
	data := append(binary.BigEndian.AppendUint32(nil, uint32(len(head))), head...)
	return append(data, indexFormat.Encode(index.AppendTo)...)
}

func (l *Log) readSummary(name string) (*summary, error) {
	s := new(summary)
	return s, l.readSummaryPart(name, summaryFormat, func(r *kbin.Reader) {
		*s = summary{segment.DecodeExtent(r), r.Varlong(), segment.DecodeEpochs(r), segment.DecodeProducers(r), segment.DecodeAborts(r)}
	})
}

func (l *Log) readIndex(of stem) (index segment.Index, err error) {
	err = l.readSummaryPart(l.fileName(of, summarySuffix), indexFormat, func(r *kbin.Reader) { index = segment.DecodeIndex(r) })
	return index, err
}

func (l *Log) readSummaryPart(name string, format segment.Format, read func(*kbin.Reader)) error {
	file, err := l.folder.fs.Open(name, false)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return err
	}
	var length [summaryLengthSize]byte
	if _, err := file.ReadAt(length[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	from, until := int64(summaryLengthSize), summaryLengthSize+int64(binary.BigEndian.Uint32(length[:]))
	if until > size {
		return fmt.Errorf("%s: %w: it is cut short", name, errBadSummary)
	}
	if format == indexFormat {
		from, until = until, size
	}
	data, err := segment.Range{File: file, Pos: from, Len: until - from}.Bytes()
	if err != nil {
		return err
	}
	if err = format.Decode(data, read); err == nil {
		return nil
	}
	if !errors.Is(err, segment.ErrNewerFormat) {
		err = fmt.Errorf("%w: %w", errBadSummary, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
