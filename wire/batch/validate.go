package batch

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// Rules are what a topic demands of a client's batch. Times are in milliseconds.
type Rules struct {
	MaxBytes int
	// MaxDecompressedBytes can only lower the package's own limit.
	MaxDecompressedBytes int
	RequireKey           bool
	// Now is the broker's time. A record may be at most MaxAge older and MaxLead newer.
	Now, MaxAge, MaxLead int64
	// LogAppendTime replaces the records' times with Now.
	LogAppendTime bool
}

// Validate checks that data is exactly one well-formed batch that a client may write, and corrects its maximum
// timestamp in place. It allocates nothing for an uncompressed batch. Its errors carry Kafka's codes.
func Validate(data []byte, rules Rules) (Batch, error) {
	if len(data) == 0 {
		return nil, kafka.Errorf(kerr.InvalidRecord, "a produce request needs one batch for each partition, and this has none")
	}
	b, rest, err := Cut(data)
	if err != nil {
		return nil, err
	}
	if err := checkClientHeader(b, len(rest), rules.MaxBytes); err != nil {
		return nil, err
	}
	if b.HasLogAppendTime() && !rules.LogAppendTime { // as in a batch that was copied whole from another topic
		b.setAttributes(logAppendTimeFlag, 0)
		b.finish()
	}
	maxTime, err := checkRecords(b, &rules)
	if err != nil {
		return nil, err
	}
	if rules.LogAppendTime {
		maxTime = rules.Now
		b.setAttributes(logAppendTimeFlag, logAppendTimeFlag)
	}
	if rules.LogAppendTime || maxTime != b.MaxTimestamp() {
		binary.BigEndian.PutUint64(b[atMaxTimestamp:], uint64(maxTime))
		b.finish()
	}
	return b, nil
}

func checkClientHeader(b Batch, trailing, maxBytes int) error {
	switch {
	case trailing != 0:
		return kafka.Errorf(kerr.InvalidRecord, "%d bytes follow the batch; a produce request takes one batch for each partition", trailing)
	case len(b) > maxBytes:
		return kafka.Errorf(kerr.MessageTooLarge, "batch of %d bytes exceeds max.message.bytes, which is %d", len(b), maxBytes)
	case b.Start() != 0:
		return kafka.Errorf(kerr.InvalidRecord, "batch starts at offset %d; a producer must send 0", b.Start())
	case kafka.Offset(b.Count()) != b.End():
		return kafka.Errorf(kerr.InvalidRecord, "batch spans %d offsets but counts %d records", b.End(), b.Count())
	case b.IsControl():
		return kafka.Errorf(kerr.InvalidRecord, "clients may not write control batches")
	case b.IsTransactional() && b.ProducerID() <= NoProducer:
		return kafka.Errorf(kerr.InvalidRecord, "batch is transactional but names no producer")
	case b.ProducerID() > NoProducer && (b.FirstSequence() < 0 || b.ProducerEpoch() < 0):
		return kafka.Errorf(kerr.InvalidRecord, "batch of producer %d has epoch %d and sequence %d; neither may be negative",
			b.ProducerID(), b.ProducerEpoch(), b.FirstSequence())
	}
	return nil
}

// maxFaults bounds the records that one refusal names, and so the size of a reply.
const maxFaults = 100

// Fault is what is wrong with one record.
type Fault struct {
	// Index counts from the batch's first record.
	Index int32
	Err   error
}

// Faults is the error for a batch that is refused because of some of its records. It is never empty.
type Faults []Fault

func (f Faults) Error() string { return f.Unwrap().Error() }

// Unwrap returns the fault that gives the batch its code. As in Kafka, a bad time outranks the rest.
func (f Faults) Unwrap() error {
	return f[max(0, slices.IndexFunc(f, func(fault Fault) bool { return errors.Is(fault.Err, kerr.InvalidTimestamp) }))].Err
}

func checkRecords(b Batch, rules *Rules) (maxTime int64, err error) {
	maxTime = kafka.NoTimestamp
	var index kafka.Offset
	var faults Faults
	err = b.records(min(rules.MaxDecompressedBytes, MaxDecompressedBytes), func(r Record) bool {
		if refusal := rules.checkRecord(b, r, index); refusal != nil {
			faults = append(faults, Fault{int32(index), refusal})
		}
		maxTime = max(maxTime, r.Timestamp)
		index++
		return len(faults) < maxFaults
	})
	if err == nil && faults != nil {
		err = faults
	}
	return maxTime, err
}

func (r *Rules) checkRecord(b Batch, record Record, index kafka.Offset) error {
	switch {
	case record.Offset != index:
		return kafka.Errorf(kerr.InvalidRecord, "record %d has offset delta %d", index, record.Offset)
	case r.RequireKey && record.Key == nil:
		return kafka.Errorf(kerr.InvalidRecord, "record %d has no key, which a compacted topic needs", index)
	case b.HasLogAppendTime():
		return kafka.Errorf(kerr.InvalidTimestamp, "record %d claims the broker's time, which only the broker may give", index)
	case !r.allowTime(record.Timestamp):
		return kafka.Errorf(kerr.InvalidTimestamp,
			"record %d has timestamp %d, further from the broker's %d than message.timestamp.before.max.ms or message.timestamp.after.max.ms allows",
			index, record.Timestamp, r.Now)
	}
	return nil
}

func (r *Rules) allowTime(timestamp int64) bool {
	if r.LogAppendTime || timestamp == kafka.NoTimestamp {
		return true
	}
	if timestamp > r.Now {
		return timestamp-r.Now <= r.MaxLead
	}
	return timestamp >= r.Now-r.MaxAge
}
