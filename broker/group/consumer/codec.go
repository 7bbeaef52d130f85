package consumer

import (
	"bytes"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Every structure in a value ends with its tagged fields. None has more than one that we know, and its tag is 0.

func appendNoTags(dst []byte) []byte { return append(dst, 0) }

func appendTagged(dst, field []byte) []byte {
	const count, tag = 1, 0
	return append(kbin.AppendUvarint(append(dst, count, tag), uint32(len(field))), field...)
}

func appendList[T any](dst []byte, list []T, appendOne func([]byte, T) []byte) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(list))
	for _, item := range list {
		dst = appendOne(dst, item)
	}
	return dst
}

func appendMillis(dst []byte, d time.Duration) []byte {
	return kbin.AppendInt32(dst, int32(d.Milliseconds()))
}

type reader struct {
	kbin.Reader
	malformed bool
}

func (r *reader) ok() bool { return r.Ok() && !r.malformed }

// tags gives the field with tag 0, if there is one, to read, and passes over the others. read may be nil.
func (r *reader) tags(read func(field *reader)) {
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		tag := r.Uvarint()
		field := reader{Reader: kbin.Reader{Src: r.Span(int(r.Uvarint()))}}
		if tag == 0 && read != nil {
			read(&field)
			r.malformed = r.malformed || !field.ok()
		}
	}
}

func readList[T any](r *reader, readOne func() T) (list []T) {
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		list = append(list, readOne())
	}
	return list
}

func (r *reader) millis() time.Duration { return time.Duration(r.Int32()) * time.Millisecond }

func (r *reader) names() []string { return sortedSet(readList(r, r.CompactString)) }

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// byTopic cuts partitions that are in order into the runs of each topic.
func byTopic(partitions []Partition) iter.Seq[[]Partition] {
	return func(yield func([]Partition) bool) {
		for start, end := 0, 1; end <= len(partitions); end++ {
			if end < len(partitions) && partitions[end].Topic == partitions[start].Topic {
				continue
			}
			if !yield(partitions[start:end]) {
				return
			}
			start = end
		}
	}
}

func indexes(run []Partition) []int32 {
	list := make([]int32, len(run))
	for i, p := range run {
		list[i] = p.Index
	}
	return list
}

func appendRun(dst []byte, run []Partition) []byte {
	return appendList(kbin.AppendUuid(dst, run[0].Topic), indexes(run), kbin.AppendInt32)
}

func (r *reader) run() []Partition {
	topic := r.Uuid()
	return readList(r, func() Partition { return Partition{Topic: topic, Index: r.Int32()} })
}

// appendEpoch writes the layout that both kinds of epoch have.
func appendEpoch(dst []byte, epoch int32, tagged int64) []byte {
	if dst = kbin.AppendInt32(dst, epoch); tagged == 0 {
		return appendNoTags(dst)
	}
	return appendTagged(dst, kbin.AppendInt64(nil, tagged))
}

func (r *reader) epoch() (epoch int32, tagged int64) {
	epoch = r.Int32()
	r.tags(func(field *reader) { tagged = field.Int64() })
	return epoch, tagged
}

func (v *groupEpoch) appendTo(dst []byte) []byte  { return appendEpoch(dst, v.epoch, v.hash) }
func (v *groupEpoch) readFrom(r *reader)          { v.epoch, v.hash = r.epoch() }
func (v *targetEpoch) appendTo(dst []byte) []byte { return appendEpoch(dst, v.epoch, v.at) }
func (v *targetEpoch) readFrom(r *reader)         { v.epoch, v.at = r.epoch() }

func (v *profile) appendTo(dst []byte) []byte {
	dst = kbin.AppendCompactNullableString(dst, v.instance)
	dst = kbin.AppendCompactNullableString(dst, v.rack)
	dst = kbin.AppendCompactString(dst, v.clientID)
	dst = kbin.AppendCompactString(dst, v.clientHost)
	dst = appendList(dst, v.topics, kbin.AppendCompactString)
	dst = kbin.AppendCompactString(dst, v.pattern)
	dst = appendMillis(dst, v.rebalanceTimeout)
	dst = kbin.AppendCompactNullableString(dst, v.assignor)
	// The field begins with whether it is null. Kafka takes a missing one for a classic member with no protocols.
	if v.classic == nil {
		return appendTagged(dst, []byte{0})
	}
	field := appendList(appendMillis([]byte{1}, v.classic.sessionTimeout), v.classic.protocols, func(dst []byte, p Protocol) []byte {
		return appendNoTags(kbin.AppendCompactBytes(kbin.AppendCompactString(dst, p.Name), p.Metadata))
	})
	return appendTagged(dst, appendNoTags(field))
}

func (v *profile) readFrom(r *reader) {
	v.instance, v.rack = r.CompactNullableString(), r.CompactNullableString()
	v.clientID, v.clientHost, v.topics = r.CompactString(), r.CompactString(), r.names()
	if pattern := r.CompactNullableString(); pattern != nil {
		v.pattern = *pattern
	}
	v.rebalanceTimeout, v.assignor = r.millis(), r.CompactNullableString()
	r.tags(func(field *reader) {
		if field.Uvarint() == 0 {
			return
		}
		v.classic = &classicProfile{field.millis(), readList(field, func() Protocol {
			p := Protocol{field.CompactString(), bytes.Clone(field.CompactBytes())}
			field.tags(nil)
			return p
		})}
		field.tags(nil)
		field.malformed = field.malformed || len(v.classic.protocols) == 0
	})
}

func (v *target) appendTo(dst []byte) []byte {
	return appendNoTags(appendList(dst, slices.Collect(byTopic(v.partitions)), func(dst []byte, run []Partition) []byte {
		return appendNoTags(appendRun(dst, run))
	}))
}

func (v *target) readFrom(r *reader) {
	v.partitions = slices.Concat(readList(r, func() []Partition {
		run := r.run()
		r.tags(nil)
		return run
	})...)
	slices.SortFunc(v.partitions, Partition.Compare)
	r.tags(nil)
}

func (v *holding) appendTo(dst []byte) []byte {
	dst = kbin.AppendInt8(kbin.AppendInt32(kbin.AppendInt32(dst, v.epoch), v.previousEpoch), int8(v.progress))
	return appendNoTags(v.revoking.appendTo(v.assigned.appendTo(dst)))
}

func (v *holding) readFrom(r *reader) {
	v.epoch, v.previousEpoch, v.progress = r.Int32(), r.Int32(), progress(r.Int8())
	v.assigned, v.revoking = r.grants(max(v.epoch, 0)), r.grants(max(v.epoch, 0))
	r.tags(nil)
	r.malformed = r.malformed || v.progress < reconciled || v.progress > awaiting
}

func (g grants) appendTo(dst []byte) []byte {
	return appendList(dst, slices.Collect(byTopic(g.inOrder())), func(dst []byte, run []Partition) []byte {
		return appendTagged(appendRun(dst, run), appendList(nil, run, func(dst []byte, p Partition) []byte { return kbin.AppendInt32(dst, g[p]) }))
	})
}

// grants gives the fallback to partitions that were stored without their epochs, as Kafka did before KIP-1251.
func (r *reader) grants(fallback int32) grants {
	g := grants{}
	for n := r.CompactArrayLen(); n > 0 && r.Ok(); n-- {
		var epochs []int32
		run := r.run()
		r.tags(func(field *reader) { epochs = readList(field, field.Int32) })
		for i, p := range run {
			if g[p] = fallback; len(epochs) == len(run) {
				g[p] = epochs[i]
			}
		}
	}
	return g
}

func (v *match) appendTo(dst []byte) []byte {
	return appendNoTags(kbin.AppendInt64(kbin.AppendInt64(appendList(dst, v.topics, kbin.AppendCompactString), v.version), v.at))
}

func (v *match) readFrom(r *reader) {
	v.topics, v.version, v.at = r.names(), r.Int64(), r.Int64()
	r.tags(nil)
}
