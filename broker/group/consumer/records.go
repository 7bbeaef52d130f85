package consumer

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// kind is the number that a record's key begins with.
type kind int16

const (
	groupEpochKind  kind = 3  // ConsumerGroupMetadata
	profileKind     kind = 5  // ConsumerGroupMemberMetadata
	targetEpochKind kind = 6  // ConsumerGroupTargetAssignmentMetadata
	targetKind      kind = 7  // ConsumerGroupTargetAssignmentMember
	holdingKind     kind = 8  // ConsumerGroupCurrentMemberAssignment
	matchKind       kind = 16 // ConsumerGroupRegularExpression
)

// valueVersion is the only version that Kafka has of any of these values.
const valueVersion = 0

// ErrOtherKind is what [Decode] returns for a record that is not a consumer group's.
var ErrOtherKind = errors.New("not a record of a consumer group")

// Record sets or removes one part of a group.
type Record struct {
	Group string
	kind  kind
	name  string // a member id or a regular expression, for the kinds that have one
	value value  // nil in a tombstone
}

func (k kind) isNamed() bool { return k != groupEpochKind && k != targetEpochKind }

// newValue returns nil for an unknown kind.
func (k kind) newValue() value {
	switch k {
	case groupEpochKind:
		return new(groupEpoch)
	case profileKind:
		return new(profile)
	case targetEpochKind:
		return new(targetEpoch)
	case targetKind:
		return new(target)
	case holdingKind:
		return new(holding)
	case matchKind:
		return new(match)
	}
	return nil
}

// Member returns the id of the member whose profile or holding the record changes, if it is such a record.
func (r Record) Member() (id string, ok bool) {
	return r.name, r.kind == profileKind || r.kind == holdingKind
}

// IsHolding reports whether the record changes what a member owns.
func (r Record) IsHolding() bool { return r.kind == holdingKind }

// NewTargets returns the group epoch for which the record completes an assignment, if it is such a record.
func (r Record) NewTargets() (epoch int32, ok bool) {
	if v, ok := r.value.(*targetEpoch); ok {
		return v.epoch, true
	}
	return 0, false
}

// Encode returns the record in Kafka's format. A tombstone's value is nil.
func (r Record) Encode() (key, value []byte) {
	key = kbin.AppendString(kbin.AppendInt16(nil, int16(r.kind)), r.Group)
	if r.kind.isNamed() {
		key = kbin.AppendString(key, r.name)
	}
	if r.value == nil {
		return key, nil
	}
	return key, r.value.appendTo(kbin.AppendInt16(nil, valueVersion))
}

// Decode is the inverse of [Record.Encode]. The result aliases nothing.
func Decode(key, value []byte) (Record, error) {
	k := kbin.Reader{Src: key}
	r := Record{kind: kind(k.Int16())}
	empty := r.kind.newValue()
	if empty == nil {
		return r, ErrOtherKind
	}
	if r.Group = k.String(); r.kind.isNamed() {
		r.name = k.String()
	}
	if err := k.Complete(); err != nil {
		return r, fmt.Errorf("key of version %d: %w", r.kind, err)
	}
	if value == nil {
		return r, nil
	}
	v := reader{Reader: kbin.Reader{Src: value}}
	if version := v.Int16(); version != valueVersion {
		return r, fmt.Errorf("value version %d is from a newer release", version)
	}
	r.value = empty
	if r.value.readFrom(&v); !v.ok() {
		return r, fmt.Errorf("group %q: a value for key version %d is malformed", r.Group, r.kind)
	}
	return r, nil
}
