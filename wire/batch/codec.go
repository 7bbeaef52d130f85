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
	// maxPooledBytes keeps one rare large batch from pinning its buffer in the pool.
	maxPooledBytes = 4 << 20
)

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
	plain  bytes.Buffer
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

func (d *decompressor) release() {
	d.source.Reset(nil)
	if d.plain.Cap() <= maxPooledBytes {
		decompressors.Put(d)
	}
}

// decompress returns bytes that are valid until release.
func (d *decompressor) decompress(codec Codec, compressed []byte, limit int) ([]byte, error) {
	d.limit = limit
	d.plain.Reset()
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
	if errors.Is(err, errTooLarge) || errors.Is(err, zstd.ErrDecoderSizeExceeded) || d.plain.Len() > limit {
		return nil, kafka.Errorf(kerr.MessageTooLarge, "batch decompresses to more than the limit of %d bytes", limit)
	}
	if err != nil {
		return nil, kafka.Errorf(kerr.CorruptMessage, "batch does not decompress: %v", err)
	}
	return d.plain.Bytes(), nil
}

func (d *decompressor) drain(r io.Reader) error {
	_, err := d.plain.ReadFrom(io.LimitReader(r, int64(d.limit)+1))
	return err
}

func (d *decompressor) unzstd(compressed []byte) (err error) {
	if d.zstd == nil {
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxDecompressedBytes))
		if err != nil {
			return err
		}
	}
	plain, err := d.zstd.DecodeAll(compressed, d.plain.AvailableBuffer())
	d.plain = *bytes.NewBuffer(plain)
	return err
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
	if size > d.limit-d.plain.Len() {
		return errTooLarge
	}
	d.plain.Grow(size)
	plain, err := snappy.DecodeStrict(d.plain.AvailableBuffer()[:size], block)
	d.plain.Write(plain)
	return err
}
