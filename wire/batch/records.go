package batch

import (
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// Record is one record of a batch. A nil Key or Value is Kafka's null.
type Record struct {
	Offset     kafka.Offset
	Timestamp  int64
	Key, Value []byte
}

// Records calls visit for each record of a whole batch, in order, until it returns false.
// The record's slices are valid only during the call.
func (b Batch) Records(visit func(Record) bool) error { return b.records(MaxDecompressedBytes, visit) }

func (b Batch) records(maxDecompressed int, visit func(Record) bool) error {
	body := []byte(b[HeaderSize:])
	if b.Codec() != None {
		d := decompressors.Get().(*decompressor)
		defer d.release()
		var err error
		if body, err = d.decompress(b.Codec(), body, maxDecompressed); err != nil {
			return err
		}
	}
	start, baseTime, appendTime := b.Start(), b.int64(atBaseTimestamp), b.HasLogAppendTime()
	records := cursor{data: body}
	for n := range b.Count() {
		var record Record
		if !records.plainRecord(&record) && !records.anyRecord(&record) {
			return kafka.Errorf(kerr.InvalidRecord, "record %d of %d is malformed", n, b.Count())
		}
		if record.Timestamp, record.Offset = baseTime+record.Timestamp, start+record.Offset; appendTime {
			record.Timestamp = b.MaxTimestamp()
		}
		if !visit(record) {
			return nil
		}
	}
	if len(records.data) != 0 {
		return kafka.Errorf(kerr.InvalidRecord, "%d bytes follow the last of the batch's %d records", len(records.data), b.Count())
	}
	return nil
}

// cursor consumes the fields of a record. After a failure every method returns a zero value.
type cursor struct {
	data   []byte
	failed bool
}

func (c *cursor) fail() { c.data, c.failed = nil, true }

// anyRecord reads a record, whose time and offset are then relative to its batch's. It reports whether it is well formed.
func (c *cursor) anyRecord(record *Record) bool {
	fields := cursor{data: c.bytes()}
	fields.take(1) // attributes, of which none is defined
	record.Timestamp, record.Offset = fields.varint(), kafka.Offset(fields.varint32())
	record.Key, record.Value = fields.bytes(), fields.bytes()
	fields.skipHeaders()
	return !c.failed && !fields.failed && len(fields.data) == 0
}

// plainRecord is anyRecord, with no call for each field, for the usual record: small, and without headers. It leaves
// any other unread.
func (c *cursor) plainRecord(record *Record) bool {
	data := c.data
	size, at := shortVarint(data, 0)
	end := at + size
	time, at := shortVarint(data, at+1)
	offset, at := shortVarint(data, at)
	keySize, keyAt := shortVarint(data, at)
	valueSize, valueAt := shortVarint(data, keyAt+max(keySize, 0))
	at = valueAt + max(valueSize, 0)
	if at+1 != end || end > len(data) || data[at] != 0 || min(keySize, valueSize) < -1 {
		return false
	}
	record.Timestamp, record.Offset, c.data = int64(time), kafka.Offset(offset), data[end:]
	if keySize >= 0 {
		record.Key = data[keyAt:][:keySize:keySize]
	}
	if valueSize >= 0 {
		record.Value = data[valueAt:at:at]
	}
	return true
}

// nowhere lies beyond the end of any batch.
const nowhere = math.MaxInt / 2

// shortVarint reads a varint of one or two bytes, as nearly all are. For any other, next is nowhere.
func shortVarint(data []byte, at int) (value, next int) {
	if at+1 >= len(data) || data[at]&data[at+1] >= 0x80 {
		return 0, nowhere
	}
	zigzag := int(data[at])
	if at++; zigzag >= 0x80 {
		zigzag += int(data[at])<<7 - 0x80
		at++
	}
	return zigzag>>1 ^ -(zigzag & 1), at
}

func (c *cursor) varint() int64 { return c.varintOf(binary.MaxVarintLen64) }

// varint32 is as strict as Java's reader, so that no accepted record can stop a consumer.
func (c *cursor) varint32() int64 {
	if value, next := shortVarint(c.data, 0); next != nowhere {
		c.data = c.data[next:]
		return int64(value)
	}
	value := c.varintOf(binary.MaxVarintLen32)
	if value < math.MinInt32 || value > math.MaxInt32 {
		c.fail()
		return 0
	}
	return value
}

func (c *cursor) varintOf(maxBytes int) int64 {
	value, n := binary.Varint(c.data)
	if n <= 0 || n > maxBytes {
		c.fail()
		return 0
	}
	c.data = c.data[n:]
	return value
}

func (c *cursor) take(n int64) []byte {
	if n < 0 || n > int64(len(c.data)) {
		c.fail()
		return nil
	}
	taken := c.data[:n:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) bytes() []byte {
	n := c.varint32()
	if n == -1 {
		return nil
	}
	return c.take(n)
}

func (c *cursor) skipHeaders() {
	count := c.varint32()
	if count < 0 {
		c.fail()
	}
	for ; count > 0 && !c.failed; count-- {
		c.take(c.varint32()) // a header's key cannot be null
		c.bytes()
	}
}

// Build returns an uncompressed batch of at least one record, numbered from 0 whatever their Offset fields say.
func Build(records ...Record) Batch {
	b := make(Batch, HeaderSize)
	b[atMagic] = magic
	baseTime, maxTime := records[0].Timestamp, kafka.NoTimestamp
	var fields []byte
	for i, record := range records {
		maxTime = max(maxTime, record.Timestamp)
		fields = append(fields[:0], 0)
		fields = binary.AppendVarint(fields, record.Timestamp-baseTime)
		fields = binary.AppendVarint(fields, int64(i))
		fields = appendBytes(appendBytes(fields, record.Key), record.Value)
		fields = append(fields, 0) // no headers
		b = appendBytes(b, fields)
	}
	b.Place(0, kafka.NoEpoch)
	binary.BigEndian.PutUint32(b[atLastOffsetDelta:], uint32(len(records)-1))
	binary.BigEndian.PutUint64(b[atBaseTimestamp:], uint64(baseTime))
	binary.BigEndian.PutUint64(b[atMaxTimestamp:], uint64(maxTime))
	binary.BigEndian.PutUint32(b[atCount:], uint32(len(records)))
	b.SetProducer(NoProducer, -1, -1)
	return b
}

func appendBytes(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}
