package batch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// Compression is a codec and how hard it tries, on the scale that Kafka's settings use for that codec.
type Compression struct {
	Codec Codec
	// Level is 0 for the codec's default.
	Level int
}

// Kafka's default levels. At this one of LZ4's, and at no other, Kafka uses the fast compressor.
const (
	defaultLZ4Level  = 9
	defaultZstdLevel = 3
)

// WithCodec is [Batch.WithCompression] at the codec's default level.
func (b Batch) WithCodec(codec Codec) (Batch, error) {
	return b.WithCompression(Compression{Codec: codec})
}

// WithCompression returns a whole batch with its records compressed by that codec: b itself if they already are, at
// whatever level, else a copy. The copy has the same offsets, times, producer and sequence numbers.
func (b Batch) WithCompression(c Compression) (Batch, error) {
	if b.Codec() == c.Codec {
		return b, nil
	}
	plain := []byte(b[HeaderSize:])
	if b.Codec() != None {
		d := decompressors.Get().(*decompressor)
		defer d.release()
		var err error
		if plain, err = d.decompress(b.Codec(), plain, MaxDecompressedBytes); err != nil {
			return nil, err
		}
	}
	data, err := c.appendCompressed(slices.Clone(b[:HeaderSize]), plain)
	if err != nil {
		return nil, fmt.Errorf("compress a batch: %w", err)
	}
	recoded := Batch(data)
	recoded.setAttributes(codecMask, int16(c.Codec))
	recoded.finish()
	return recoded, nil
}

// Recompress is [Batch.WithCompression] for a client's valid batch, whose copy must keep to the limits as well.
func (b Batch) Recompress(c Compression, maxBytes int) (Batch, error) {
	if b.Codec() == None && c.Codec != None && len(b)-HeaderSize > MaxDecompressedBytes {
		return nil, kafka.Errorf(kerr.MessageTooLarge,
			"compression.type would make a batch that decompresses to more than the limit of %d bytes", MaxDecompressedBytes)
	}
	recoded, err := b.WithCompression(c)
	if err == nil && len(recoded) > maxBytes {
		return nil, kafka.Errorf(kerr.MessageTooLarge,
			"batch has %d bytes under the topic's compression.type, and max.message.bytes is %d", len(recoded), maxBytes)
	}
	return recoded, err
}

// compressor is what the writers of gzip, LZ4 and zstd have in common.
type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// compressors has a *sync.Pool for each Compression, because a writer's tables take up to megabytes.
var compressors sync.Map

func (c Compression) appendCompressed(dst, plain []byte) (_ []byte, err error) {
	switch c.Codec {
	case None:
		return append(dst, plain...), nil
	case Snappy:
		return append(dst, snappy.Encode(nil, plain)...), nil
	}
	found, _ := compressors.LoadOrStore(c, new(sync.Pool))
	pool := found.(*sync.Pool)
	stream, _ := pool.Get().(compressor)
	if stream == nil {
		if stream, err = c.newCompressor(); err != nil {
			return nil, err
		}
	}
	defer pool.Put(stream)
	if encoder, ok := stream.(*zstd.Encoder); ok {
		return encoder.EncodeAll(plain, dst), nil // which states the size, so that readers need no larger a window
	}
	out := bytes.NewBuffer(dst)
	stream.Reset(out)
	_, err = stream.Write(plain)
	err = errors.Join(err, stream.Close())
	return out.Bytes(), err
}

// newCompressor leaves out the codec's own checksum, as the Java client does: the batch has one.
func (c Compression) newCompressor() (compressor, error) {
	switch c.Codec {
	case Gzip:
		return gzip.NewWriterLevel(nil, cmp.Or(c.Level, gzip.DefaultCompression))
	case LZ4:
		depth := lz4.Fast
		if c.Level != 0 && c.Level != defaultLZ4Level {
			depth = lz4.Level1 << ((c.Level - 1) / 2) // Kafka's 17 levels on the library's 9
		}
		frames := lz4.NewWriter(nil)
		return frames, frames.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.CompressionLevelOption(depth), lz4.ChecksumOption(false))
	case Zstd:
		level := zstd.EncoderLevelFromZstd(cmp.Or(c.Level, defaultZstdLevel))
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	}
	return nil, fmt.Errorf("unknown codec %d", c.Codec)
}
