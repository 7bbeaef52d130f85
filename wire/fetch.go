package wire

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
	"varve/wire/segment"
)

// FirstFetchByID is the version of Fetch from which topics are named by id.
const FirstFetchByID = 13

// FetchResponse is a Fetch reply of version 4 or later whose records are still in their files.
type FetchResponse struct {
	ThrottleMillis int32
	ErrorCode      int16
	SessionID      int32
	// Neighbours of one topic are sent under one entry for it.
	Partitions []FetchPartition
	// Brokers locates the leaders that Partitions name.
	Brokers []kmsg.FetchResponseBroker
}

// FetchKey is a partition as a Fetch request names it: by Topic or by TopicID, as the version dictates.
type FetchKey struct {
	Topic   string
	TopicID kafka.TopicID
	Index   int32
}

// FetchPartition is one partition's part of a reply.
type FetchPartition struct {
	FetchKey
	ErrorCode                           int16
	HighWatermark, LastStable, LogStart kafka.Offset
	PreferredReplica                    kafka.NodeID
	Records                             segment.Range
	// Aborts is sent only if Committed says that the reader wants to skip them.
	Aborts    segment.Aborts
	Committed bool
	// These are sent if they are not nil, at the versions that have them.
	Diverging *kmsg.FetchResponseTopicPartitionDivergingEpoch
	Leader    *kmsg.FetchResponseTopicPartitionCurrentLeader
	Restart   []byte
	// These are sent under [CompactedTag] unless both are 0.
	Thinned, Agreed kafka.Offset
}

// usualFetchFields is about how many bytes a partition takes in a reply, apart from its records.
const usualFetchFields = 48

// FetchReply adds the answer to a Fetch request, and takes over the release of its ranges.
func (w *Writer) FetchReply(h Header, response *FetchResponse) {
	// Grown range by range, the buffer of a reply with thousands of small ones would leave four times its size in garbage.
	copied := 0
	for i := range response.Partitions {
		if size := response.Partitions[i].Records.Len; size < minSendfileBytes {
			copied += int(size)
		}
	}
	w.buffer = slices.Grow(w.buffer, copied+len(response.Partitions)*usualFetchFields)
	start := w.begin(h)
	e := fetchEncoder{w, h}
	e.int32(response.ThrottleMillis)
	if h.Version >= 7 {
		w.buffer = kbin.AppendInt16(w.buffer, response.ErrorCode)
		e.int32(response.SessionID)
	}
	topics := splitByTopic(response.Partitions)
	e.length(len(topics))
	for _, partitions := range topics {
		e.topic(partitions)
	}
	var tags kmsg.Tags
	if h.Version >= 16 && len(response.Brokers) > 0 {
		tags.Set(0, encodeBrokers(response.Brokers))
	}
	e.tags(tags)
	w.end(start)
}

func splitByTopic(partitions []FetchPartition) (topics [][]FetchPartition) {
	first := 0
	for i := range partitions {
		last := i == len(partitions)-1
		if last || partitions[i+1].Topic != partitions[i].Topic || partitions[i+1].TopicID != partitions[i].TopicID {
			topics, first = append(topics, partitions[first:i+1]), i+1
		}
	}
	return topics
}

type fetchEncoder struct {
	*Writer
	Header
}

func (e fetchEncoder) topic(partitions []FetchPartition) {
	switch first := &partitions[0]; {
	case e.Version >= FirstFetchByID:
		e.buffer = kbin.AppendUuid(e.buffer, first.TopicID)
	case e.Flexible:
		e.buffer = kbin.AppendCompactString(e.buffer, first.Topic)
	default:
		e.buffer = kbin.AppendString(e.buffer, first.Topic)
	}
	e.length(len(partitions))
	for i := range partitions {
		e.partition(&partitions[i])
	}
	e.tags(kmsg.Tags{})
}

func (e fetchEncoder) partition(p *FetchPartition) {
	e.int32(p.Index)
	e.buffer = kbin.AppendInt16(e.buffer, p.ErrorCode)
	e.int64(int64(p.HighWatermark))
	e.int64(int64(p.LastStable))
	if e.Version >= 5 {
		e.int64(int64(p.LogStart))
	}
	if p.Committed {
		e.length(len(p.Aborts))
		for _, abort := range p.Aborts {
			e.int64(abort.ProducerID)
			e.int64(int64(abort.First))
			e.tags(kmsg.Tags{})
		}
	} else {
		e.length(-1)
	}
	if e.Version >= 11 {
		e.int32(int32(p.PreferredReplica))
	}
	e.length(int(p.Records.Len))
	e.addRange(p.Records)

	var tags kmsg.Tags
	if d := p.Diverging; d != nil {
		tags.Set(0, append(kbin.AppendInt64(kbin.AppendInt32(nil, d.Epoch), d.EndOffset), 0))
	}
	if l := p.Leader; l != nil {
		tags.Set(1, append(kbin.AppendInt32(kbin.AppendInt32(nil, l.LeaderID), l.LeaderEpoch), 0))
	}
	if p.Restart != nil {
		tags.Set(RestartTag, p.Restart)
	}
	SetOffsets(&tags, CompactedTag, p.Thinned, p.Agreed)
	e.tags(tags)
}

func encodeBrokers(brokers []kmsg.FetchResponseBroker) []byte {
	data := kbin.AppendCompactArrayLen(nil, len(brokers))
	for _, b := range brokers {
		data = kbin.AppendCompactString(kbin.AppendInt32(data, b.NodeID), b.Host)
		data = append(kbin.AppendCompactNullableString(kbin.AppendInt32(data, b.Port), b.Rack), 0)
	}
	return data
}

func (e fetchEncoder) int32(n int32) { e.buffer = kbin.AppendInt32(e.buffer, n) }
func (e fetchEncoder) int64(n int64) { e.buffer = kbin.AppendInt64(e.buffer, n) }

// length encodes the length of an array or of bytes; -1 is null.
func (e fetchEncoder) length(n int) {
	if e.Flexible {
		e.buffer = kbin.AppendUvarint(e.buffer, uint32(n+1))
	} else {
		e.int32(int32(n))
	}
}

func (e fetchEncoder) tags(tags kmsg.Tags) {
	if e.Flexible {
		e.buffer = tags.AppendEach(kbin.AppendUvarint(e.buffer, uint32(tags.Len())))
	}
}

// NextSessionEpoch returns the epoch that follows one in a fetch session. It wraps to 1, because 0 opens a session.
func NextSessionEpoch(epoch int32) int32 { return epoch%math.MaxInt32 + 1 }
