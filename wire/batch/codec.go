package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// Codec is a batch's compression, numbered as on the wire.
type Codec int8

// The codecs.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

const (
	// MaxDecompressedBytes bounds the records of one batch. A larger one is refused with MESSAGE_TOO_LARGE.
	MaxDecompressedBytes = 64 << 20
	// The buffer for a batch's records starts at firstBufferBytes and grows by bufferGrowth. The steps are large, so that
	// a batch that reaches the limit has left little garbage on the way.
	firstBufferBytes = 128 << 10
	bufferGrowth     = 8
	// UsualDecompressedBytes is the largest of those steps that ordinary batches reach. A larger buffer is not pooled.
	UsualDecompressedBytes = firstBufferBytes * bufferGrowth * bufferGrowth
)

// zstdBlockBytes is the most that one block of a zstd frame holds.
const zstdBlockBytes = 128 << 10

var errTooLarge = errors.New("too large")

// xerialMagic opens the framing that Java clients put around snappy blocks. Two version numbers follow it.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMagic) + 8
)

var decompressors = sync.Pool{New: func() any { return new(decompressor) }}

// decompressor holds the buffers that decompression reuses from batch to batch.
type decompressor struct {
	limit  int
	source bytes.Reader
	plain  []byte
	// probe tells whether anything follows a full buffer.
	probe [1]byte
	gzip  gzip.Reader
	lz4   *lz4.Reader
	zstd  *zstd.Decoder
}

func (d *decompressor) release() {
	d.source.Reset(nil)
	if cap(d.plain) <= UsualDecompressedBytes {
		decompressors.Put(d)
	}
}

// decompress returns bytes that are valid until release.
func (d *decompressor) decompress(codec Codec, compressed []byte, limit int) ([]byte, error) {
	d.limit, d.plain = limit, d.plain[:0]
	d.source.Reset(compressed)
	var err error
	switch codec {
	case Gzip:
		if err = d.gzip.Reset(&d.source); err == nil {
			err = d.drain(&d.gzip)
		}
	case Snappy:
		err = d.unsnappy(compressed)
	case LZ4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(&d.source)
		err = d.drain(d.lz4)
	case Zstd:
		err = d.unzstd(compressed)
	default:
		return nil, kafka.Errorf(kerr.CorruptMessage, "batch names the unknown codec %d", codec)
	}
	if errors.Is(err, errTooLarge) || len(d.plain) > limit {
		return nil, kafka.Errorf(kerr.MessageTooLarge, "batch decompresses to more than the limit of %d bytes", limit)
	}
	if err != nil {
		return nil, kafka.Errorf(kerr.CorruptMessage, "batch does not decompress: %v", err)
	}
	return d.plain, nil
}

// reserve makes the buffer hold size bytes in all.
func (d *decompressor) reserve(size int) error {
	if size > d.limit {
		return errTooLarge
	}
	if size > cap(d.plain) {
		step := firstBufferBytes
		for step < size {
			step *= bufferGrowth
		}
		d.plain = append(make([]byte, 0, min(step, d.limit)), d.plain...)
	}
	return nil
}

func (d *decompressor) drain(r io.Reader) (err error) {
	for err == nil {
		var n int
		if len(d.plain) < cap(d.plain) {
			n, err = r.Read(d.plain[len(d.plain):cap(d.plain)])
			d.plain = d.plain[:len(d.plain)+n]
		} else if n, err = r.Read(d.probe[:]); n > 0 {
			if full := d.reserve(len(d.plain) + n); full != nil {
				return full
			}
			d.plain = append(d.plain, d.probe[0])
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped one is a stream that was cut short
		return nil
	}
	return err
}

// unzstd starts again with a larger buffer when one is too small, because a frame need not state its size.
func (d *decompressor) unzstd(compressed []byte) (err error) {
	if d.zstd == nil {
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxDecompressedBytes), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
	}
	for size := 1; ; size = cap(d.plain) + 1 {
		if err := d.reserve(size); err != nil {
			return err
		}
		plain, err := d.zstd.DecodeAll(compressed, d.plain)
		if err == nil {
			d.plain = plain
			return nil
		}
		// The decoder has no error of its own for running out of room within a block.
		if !errors.Is(err, zstd.ErrDecoderSizeExceeded) && len(plain)+zstdBlockBytes < cap(d.plain) {
			return err
		}
	}
}

// unsnappy takes a bare block, as librdkafka sends, or Java's framed blocks.
func (d *decompressor) unsnappy(compressed []byte) error {
	if len(compressed) < xerialHeaderSize || string(compressed[:len(xerialMagic)]) != xerialMagic {
		return d.unsnappyBlock(compressed)
	}
	for rest := compressed[xerialHeaderSize:]; len(rest) > 0; {
		if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(rest))
		if err := d.unsnappyBlock(rest[4:end]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	return nil
}

func (d *decompressor) unsnappyBlock(block []byte) error {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return err
	}
	at := len(d.plain)
	if err := d.reserve(at + size); err != nil {
		return err
	}
	d.plain = d.plain[:at+size]
	_, err = snappy.DecodeStrict(d.plain[at:], block)
	return err
}
