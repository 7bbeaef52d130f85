package wire

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"varve/wire/kafka"
)

// FirstProduceByID is the version of Produce from which topics are named by id.
const FirstProduceByID = 13

// minPartitionBytes is an index, null records and no tags.
const minPartitionBytes = 6

// ProduceRequest is a Produce request of version 3 or later. It is parsed by hand, because it is the one request
// that may be large, and kmsg would allocate many times its size for a crafted one.
type ProduceRequest struct {
	// TransactionalID is empty if the request has none.
	TransactionalID string
	Acks            int16
	Timeout         time.Duration
	Topics          []ProduceTopic
}

// ProduceTopic has a Name or an ID, as the version dictates.
type ProduceTopic struct {
	Name       string
	ID         kafka.TopicID
	Partitions []ProducePartition
}

// ProducePartition is one partition's share of a request. Records aliases the frame.
type ProducePartition struct {
	Index   int32
	Records []byte
}

// ParseProduce parses a Produce frame. It reuses the memory of spare, an earlier result that is no longer needed.
func ParseProduce(frame Frame, spare ProduceRequest) (ProduceRequest, error) {
	r := fieldReader{Reader: kbin.Reader{Src: frame.Body}, flexible: frame.Flexible}
	request := ProduceRequest{TransactionalID: string(r.text()), Acks: r.Int16(), Timeout: time.Duration(r.Int32()) * time.Millisecond}
	request.Topics = spare.Topics[:0]
	partitions := 0
	for t := r.count(); t > 0 && r.Ok(); t-- {
		var topic, earlier ProduceTopic
		if len(request.Topics) < len(spare.Topics) {
			earlier = spare.Topics[len(request.Topics)]
		}
		if frame.Version >= FirstProduceByID {
			topic.ID = r.Uuid()
		} else if name := r.text(); len(name) > kafka.MaxTopicNameBytes {
			return ProduceRequest{}, fmt.Errorf("produce request names a topic of more than %d bytes", kafka.MaxTopicNameBytes)
		} else if topic.Name = earlier.Name; topic.Name != string(name) {
			topic.Name = string(name)
		}
		count := r.count()
		if partitions += max(count, 1); partitions > maxProducePartitions {
			return ProduceRequest{}, fmt.Errorf("produce request names more than %d partitions", maxProducePartitions)
		}
		if count > len(r.Src)/minPartitionBytes {
			return ProduceRequest{}, fmt.Errorf("malformed Produce v%d request", frame.Version)
		}
		topic.Partitions = slices.Grow(earlier.Partitions[:0], count)[:count]
		for i := range topic.Partitions {
			topic.Partitions[i] = ProducePartition{Index: r.Int32(), Records: r.bytes()}
			r.skipTags()
		}
		r.skipTags()
		request.Topics = append(request.Topics, topic)
	}
	if r.skipTags(); !r.Ok() {
		return ProduceRequest{}, fmt.Errorf("malformed Produce v%d request", frame.Version)
	}
	return request, nil
}

// Items counts the request's topics and partitions.
func (r *ProduceRequest) Items() int64 {
	items := len(r.Topics)
	for i := range r.Topics {
		items += len(r.Topics[i].Partitions)
	}
	return int64(items)
}

// fieldReader reads the fields whose encoding depends on whether a version is flexible.
type fieldReader struct {
	kbin.Reader
	flexible bool
}

func (r *fieldReader) count() int {
	if r.flexible {
		return max(int(r.CompactArrayLen()), 0)
	}
	return max(int(r.ArrayLen()), 0)
}

func (r *fieldReader) text() []byte {
	if r.flexible {
		return r.CompactNullableBytes()
	}
	return r.Span(max(int(r.Int16()), 0))
}

func (r *fieldReader) bytes() []byte {
	if r.flexible {
		return r.CompactNullableBytes()
	}
	return r.NullableBytes()
}

// skipTags does without kmsg's, which would move the reader to the heap.
func (r *fieldReader) skipTags() {
	if !r.flexible {
		return
	}
	for tags := r.Uvarint(); tags > 0 && r.Ok(); tags-- {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
}
