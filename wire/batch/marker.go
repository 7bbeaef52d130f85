package batch

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// Marker is the end of a transaction in one partition.
type Marker struct {
	Commit           bool
	CoordinatorEpoch int32
}

// A marker's key is a version and a type; its value is a version and the coordinator's epoch.
const (
	markerKeySize   = 4
	markerValueSize = 6
	commitType      = 1
)

// Marker decodes a whole control batch.
func (b Batch) Marker() (Marker, error) {
	var marker Marker
	found := false
	err := b.Records(func(r Record) bool {
		if found = len(r.Key) >= markerKeySize && len(r.Value) >= markerValueSize; found {
			marker.Commit = binary.BigEndian.Uint16(r.Key[2:]) == commitType
			marker.CoordinatorEpoch = int32(binary.BigEndian.Uint32(r.Value[2:]))
		}
		return false
	})
	if err == nil && !found {
		err = kafka.Errorf(kerr.CorruptMessage, "control batch at offset %d holds no marker", b.Start())
	}
	return marker, err
}

// Encode returns the marker as a control record.
func (m Marker) Encode() (key, value []byte) {
	key, value = make([]byte, markerKeySize), make([]byte, markerValueSize)
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], commitType)
	}
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))
	return key, value
}

// BuildMarker returns the control batch that ends a producer's transaction.
func BuildMarker(producerID int64, producerEpoch int16, marker Marker, timestamp int64) Batch {
	key, value := marker.Encode()
	b := Build(Record{Timestamp: timestamp, Key: key, Value: value})
	b.setAttributes(controlFlag, controlFlag)
	b.SetTransaction(producerID, producerEpoch, -1)
	return b
}

// SetTransaction is [Batch.SetProducer] for a batch that belongs to that producer's open transaction.
func (b Batch) SetTransaction(id int64, epoch int16, firstSequence int32) {
	b.setAttributes(transactionalFlag, transactionalFlag)
	b.SetProducer(id, epoch, firstSequence)
}
