package batch

import (
	"encoding/binary"
	"slices"

	"varve/wire/kafka"
)

// deleteHorizonFlag says that the base timestamp is when the batch's tombstones, or its marker, may go (KIP-534).
const deleteHorizonFlag = 0x40

// DeleteHorizon returns the time from which compaction may remove the batch's tombstones or marker, if it has one.
func (b Batch) DeleteHorizon() (int64, bool) {
	return b.int64(atBaseTimestamp), b.int16(atAttributes)&deleteHorizonFlag != 0
}

// Filter returns a copy of a whole, uncompressed batch with only the records that keep accepts. It spans the same
// offsets and sequence numbers.
func (b Batch) Filter(keep func(Record) bool) (Batch, error) {
	return b.rebuild(b.int64(atBaseTimestamp), keep)
}

// WithDeleteHorizon returns a copy of a whole, uncompressed batch that has this horizon. Its records keep their times.
func (b Batch) WithDeleteHorizon(horizon int64) (Batch, error) {
	stamped, err := b.rebuild(horizon, func(Record) bool { return true })
	if err != nil {
		return nil, err
	}
	stamped.setAttributes(deleteHorizonFlag, deleteHorizonFlag)
	stamped.finish()
	return stamped, nil
}

func (b Batch) rebuild(baseTime int64, keep func(Record) bool) (Batch, error) {
	out := append(make(Batch, 0, len(b)), b[:HeaderSize]...)
	records, shift := cursor{data: b[HeaderSize:]}, b.int64(atBaseTimestamp)-baseTime
	count, maxTime := 0, kafka.NoTimestamp
	var head []byte
	err := b.Records(func(r Record) bool {
		fields := cursor{data: records.bytes()}
		if keep(r) {
			head = append(head[:0], fields.take(1)...)
			head = binary.AppendVarint(head, fields.varint()+shift)
			out = append(append(binary.AppendVarint(out, int64(len(head)+len(fields.data))), head...), fields.data...)
			count, maxTime = count+1, max(maxTime, r.Timestamp)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	out.describe(count, baseTime, maxTime)
	return out, nil
}

// Emptied returns a batch without records that spans the same offsets and sequence numbers. It has no time and is
// part of no transaction, so it needs no marker. Of b it needs only the header.
func (b Batch) Emptied() Batch {
	empty := slices.Clone(b[:HeaderSize])
	empty.setAttributes(-1, 0)
	empty.describe(0, kafka.NoTimestamp, kafka.NoTimestamp)
	return empty
}

func (b Batch) describe(count int, baseTime, maxTime int64) {
	binary.BigEndian.PutUint32(b[atCount:], uint32(count))
	binary.BigEndian.PutUint64(b[atBaseTimestamp:], uint64(baseTime))
	binary.BigEndian.PutUint64(b[atMaxTimestamp:], uint64(maxTime))
	b.finish()
}
