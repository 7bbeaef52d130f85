package settings

import (
	"errors"
	"slices"

	"varve/wire/batch"
)

// compression holds compression.type and the level of each codec.
type compression struct {
	// keep is compression.type=producer.
	keep   bool
	codec  batch.Codec
	levels [batch.Zstd + 1]int
}

// Compression returns what clients' batches are stored with, or false if they stay as their producers made them.
func (t *Topic) Compression() (batch.Compression, bool) {
	c := &t.compression
	return batch.Compression{Codec: c.codec, Level: c.levels[c.codec]}, !c.keep
}

func (c *compression) table() []setting {
	const producer = "producer"
	codecs := []string{batch.None: "uncompressed", batch.Gzip: "gzip", batch.Snappy: "snappy", batch.LZ4: "lz4", batch.Zstd: "zstd"}
	gzipLevel := number(&c.levels[batch.Gzip], -1, 9)
	inRange := gzipLevel.set
	gzipLevel.valid = "1 to 9, or -1"
	gzipLevel.set = func(text string) (string, error) {
		if level, err := inRange(text); level != "0" {
			return level, err
		}
		return "", errors.New("the value must be between 1 and 9, or -1")
	}
	return []setting{
		{name: "compression.type", broker: "compression.type", fallback: producer,
			value: oneOf(func(name string) { c.keep, c.codec = name == producer, batch.Codec(max(slices.Index(codecs, name), 0)) },
				append([]string{producer}, codecs...)...),
			doc: "The codec that new batches are stored with. The leader converts those that come with another; with producer it converts none."},
		{name: "compression.gzip.level", broker: "compression.gzip.level", fallback: "-1", value: gzipLevel,
			doc: "How hard the leader tries when it converts a batch to gzip."},
		{name: "compression.lz4.level", broker: "compression.lz4.level", fallback: "9", value: number(&c.levels[batch.LZ4], 1, 17),
			doc: "The same for LZ4. As in Kafka, 9 is the fast compressor, and every other level a slow one."},
		{name: "compression.zstd.level", broker: "compression.zstd.level", fallback: "3", value: number(&c.levels[batch.Zstd], -131072, 22),
			doc: "The same for zstd. The encoder has four steps: up to 2, 3 to 5, 6 to 9, and from 10. 0 means 3."},
	}
}
