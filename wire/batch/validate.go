package batch

import (
	"encoding/binary"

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
	case b.HasLogAppendTime():
		return kafka.Errorf(kerr.InvalidTimestamp, "producers may not set the timestamp type to LogAppendTime")
	case b.ProducerID() > NoProducer && (b.FirstSequence() < 0 || b.ProducerEpoch() < 0):
		return kafka.Errorf(kerr.InvalidRecord, "batch of producer %d has epoch %d and sequence %d; neither may be negative",
			b.ProducerID(), b.ProducerEpoch(), b.FirstSequence())
	}
	return nil
}

func checkRecords(b Batch, rules *Rules) (maxTime int64, err error) {
	maxTime = kafka.NoTimestamp
	var want kafka.Offset
	var refusal error
	err = b.records(min(rules.MaxDecompressedBytes, MaxDecompressedBytes), func(r Record) bool {
		switch {
		case r.Offset != want:
			refusal = kafka.Errorf(kerr.InvalidRecord, "record %d has offset delta %d", want, r.Offset)
		case rules.RequireKey && r.Key == nil:
			refusal = kafka.Errorf(kerr.InvalidRecord, "record %d has no key, which a compacted topic needs", want)
		case !rules.allowTime(r.Timestamp):
			refusal = kafka.Errorf(kerr.InvalidTimestamp,
				"record %d has timestamp %d, further from the broker's %d than message.timestamp.before.max.ms or message.timestamp.after.max.ms allows",
				want, r.Timestamp, rules.Now)
		}
		maxTime = max(maxTime, r.Timestamp)
		want++
		return refusal == nil
	})
	if err != nil {
		return 0, err
	}
	return maxTime, refusal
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
