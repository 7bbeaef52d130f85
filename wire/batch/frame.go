package batch

import (
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// frameDecoder writes no further than the capacity that it is given, whatever a frame claims.
var frameDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

// AppendFrame compresses a run of batches as one zstd frame.
func AppendFrame(dst, batches []byte) ([]byte, error) {
	return Compression{Codec: Zstd}.appendCompressed(dst, batches)
}

// ExpandFrame undoes [AppendFrame] for a run that is known to be size bytes long, and allocates no more than that.
func ExpandFrame(frame []byte, size int64) ([]byte, error) {
	decoder, err := frameDecoder()
	if err != nil {
		return nil, err
	}
	batches, err := decoder.DecodeAll(frame, make([]byte, 0, size))
	if err != nil {
		return nil, fmt.Errorf("the bytes do not decompress to %d: %w", size, err)
	}
	if int64(len(batches)) != size {
		return nil, fmt.Errorf("the bytes decompress to %d, not %d", len(batches), size)
	}
	return batches, nil
}
