// Package batch reads, validates and builds Kafka's version 2 record batches, and holds the four codecs.
// A batch is kept as the bytes that go on the wire; nothing here copies it into a struct.
package batch

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// HeaderSize is the number of bytes before a batch's first record.
const HeaderSize = 61

// NoProducer is the producer id of a batch that is not deduplicated.
const NoProducer = -1

// Where each header field starts.
const (
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atCRC             = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atBaseTimestamp   = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atBaseSequence    = 53
	atCount           = 57
)

const (
	magic = 2

	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C of data, which is the checksum of every format in Varve.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Batch is one record batch. The accessors need only its first [HeaderSize] bytes.
type Batch []byte

func (b Batch) int16(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

// Start is the batch's first offset.
func (b Batch) Start() kafka.Offset { return kafka.Offset(b.int64(0)) }

// End is the offset after the batch's last.
func (b Batch) End() kafka.Offset { return b.Start() + kafka.Offset(b.int32(atLastOffsetDelta)) + 1 }

// Size is the length of the whole batch, as its header states it.
func (b Batch) Size() int64 { return int64(b.int32(atLength)) + atLeaderEpoch }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() kafka.LeaderEpoch { return kafka.LeaderEpoch(b.int32(atLeaderEpoch)) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.int16(atAttributes) & codecMask) }

// HasLogAppendTime reports whether every record bears the broker's time, [Batch.MaxTimestamp].
func (b Batch) HasLogAppendTime() bool { return b.int16(atAttributes)&logAppendTimeFlag != 0 }

// IsTransactional reports whether the batch belongs to a transaction.
func (b Batch) IsTransactional() bool { return b.int16(atAttributes)&transactionalFlag != 0 }

// IsControl reports whether the batch holds a marker in place of users' records.
func (b Batch) IsControl() bool { return b.int16(atAttributes)&controlFlag != 0 }

// MaxTimestamp is the latest time of any record, in milliseconds since 1970.
func (b Batch) MaxTimestamp() int64 { return b.int64(atMaxTimestamp) }

// ProducerID is the idempotent producer that wrote the batch, or [NoProducer].
func (b Batch) ProducerID() int64 { return b.int64(atProducerID) }

// ProducerEpoch is the incarnation of that producer.
func (b Batch) ProducerEpoch() int16 { return b.int16(atProducerEpoch) }

// Producer is the producer's id together with its epoch.
func (b Batch) Producer() kafka.Producer {
	return kafka.Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()}
}

// FirstSequence is the producer's sequence number for the first record.
func (b Batch) FirstSequence() int32 { return b.int32(atBaseSequence) }

// LastSequence is the sequence number of the last record. Sequences wrap to 0 after the int32 maximum.
func (b Batch) LastSequence() int32 {
	return (b.FirstSequence() + b.int32(atLastOffsetDelta)) & math.MaxInt32
}

// Count is the number of records, which compaction can leave below the offset span.
func (b Batch) Count() int32 { return b.int32(atCount) }

// Place gives the batch its first offset and leader epoch. Neither is under the checksum.
func (b Batch) Place(start kafka.Offset, epoch kafka.LeaderEpoch) {
	binary.BigEndian.PutUint64(b, uint64(start))
	binary.BigEndian.PutUint32(b[atLeaderEpoch:], uint32(epoch))
}

// SetProducer names the idempotent producer of a whole batch, and renews the checksum.
func (b Batch) SetProducer(id int64, epoch int16, firstSequence int32) {
	binary.BigEndian.PutUint64(b[atProducerID:], uint64(id))
	binary.BigEndian.PutUint16(b[atProducerEpoch:], uint16(epoch))
	binary.BigEndian.PutUint32(b[atBaseSequence:], uint32(firstSequence))
	b.finish()
}

func (b Batch) setAttributes(mask, value int16) {
	binary.BigEndian.PutUint16(b[atAttributes:], uint16(b.int16(atAttributes)&^mask|value))
}

// finish makes the length and the checksum agree with the bytes.
func (b Batch) finish() {
	binary.BigEndian.PutUint32(b[atLength:], uint32(len(b)-atLeaderEpoch))
	binary.BigEndian.PutUint32(b[atCRC:], Checksum(b[atAttributes:]))
}

// CheckHeader reports whether data starts with something that can be a batch's header.
func CheckHeader(data []byte) error {
	b := Batch(data)
	switch {
	case len(b) > atMagic && b[atMagic] < magic:
		return kafka.Errorf(kerr.InvalidRecord, "batch has the old format version %d; only version %d is supported", b[atMagic], magic)
	case len(b) > atMagic && b[atMagic] > magic:
		return kafka.Errorf(kerr.CorruptMessage, "batch has the unknown format version %d", b[atMagic])
	case len(b) < HeaderSize:
		return kafka.Errorf(kerr.InvalidRecord, "batch of %d bytes is shorter than its header", len(b))
	case b.Size() < HeaderSize:
		return kafka.Errorf(kerr.CorruptMessage, "batch claims %d bytes, less than its header", b.Size())
	case b.End() <= b.Start():
		return kafka.Errorf(kerr.InvalidRecord, "batch has the empty offset range [%d, %d)", b.Start(), b.End())
	}
	return nil
}

// Cut splits off the first batch of data, having checked its header, length and checksum. Both results alias data.
func Cut(data []byte) (first Batch, rest []byte, err error) {
	if err := CheckHeader(data); err != nil {
		return nil, nil, err
	}
	size := Batch(data).Size()
	if size > int64(len(data)) {
		return nil, nil, kafka.Errorf(kerr.InvalidRecord, "batch claims %d bytes but only %d follow", size, len(data))
	}
	first = data[:size:size]
	if stated, actual := uint32(first.int32(atCRC)), Checksum(first[atAttributes:]); stated != actual {
		return nil, nil, kafka.Errorf(kerr.CorruptMessage, "batch has checksum %08x but its header states %08x", actual, stated)
	}
	return first, data[size:], nil
}
