//go:build outside

package differential

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/wire/batch"
)

// Requests are built with both a topic's name and its id, and the version decides which is sent.

// patientMillis is a timeout that does not run out.
const patientMillis = 120_000

// untiered makes a topic of Varve what every topic of this Kafka is.
const untiered = "remote.storage.enable=false"

type topic struct {
	name string
	id   [16]byte
}

// missingTopic was never created.
func (c *client) missingTopic() topic { return topic{c.name("missing"), [16]byte{1, 2, 3}} }

// newTopic takes settings as "name=value".
func newTopic(name string, partitions int32, settings ...string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return t
}

func createTopics(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: patientMillis}
}

// createTopic sets the scene: the reply is not compared, and the topic is ready for use.
func (c *client) createTopic(suffix string, partitions int32, settings ...string) topic {
	created := c.peek(createTopics(newTopic(c.name(suffix), partitions, settings...))).(*kmsg.CreateTopicsResponse)
	require.Equal(c.t, []int16{0}, errorCodes(created), "%s: creating %s", c.broker.name, suffix)
	normaliser{client: c}.reply(created) // gives the id its alias
	t := topic{created.Topics[0].Topic, created.Topics[0].TopicID}
	c.awaitMetadata()
	for index := range partitions {
		c.awaitOffset(t, index, fixture.Latest, 0)
	}
	return t
}

func (c *client) peekOffset(t topic, index int32, timestamp int64) int64 {
	return c.peek(t.listOffsets(index, timestamp)).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0].Offset
}

func (c *client) awaitOffset(t topic, index int32, timestamp, want int64) {
	c.await("an offset of "+t.name, func() bool { return c.peekOffset(t, index, timestamp) == want })
}

// records builds a batch from "key=value", "value" and, for a tombstone, "key=". They are 10 ms apart from past+at on.
func (c *client) records(at int64, texts ...string) batch.Batch {
	var records []batch.Record
	for i, text := range texts {
		r := batch.Record{Timestamp: c.past + at + 10*int64(i), Value: []byte(text)}
		if key, value, keyed := strings.Cut(text, "="); keyed {
			if r.Key, r.Value = []byte(key), []byte(value); value == "" {
				r.Value = nil
			}
		}
		records = append(records, r)
	}
	return batch.Build(records...)
}

func (c *client) compressed(b batch.Batch, codec batch.Codec) batch.Batch {
	b, err := b.WithCodec(codec)
	require.NoError(c.t, err)
	return b
}

func (t topic) produce(index int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: patientMillis, Topics: []kmsg.ProduceRequestTopic{
		{Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: index, Records: records}}},
	}}
}

// from is one partition of a Fetch.
func (t topic) from(index int32, offset int64, changes ...func(*kmsg.FetchRequestTopicPartition)) kmsg.FetchRequestTopic {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = index, offset, 4<<20
	for _, change := range changes {
		change(&p)
	}
	return kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}
}

// fetch does not wait for records.
func fetch(topics ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Topics = topics
	return request
}

func fetchCommitted(topics ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
	return with(fetch(topics...), func(r *kmsg.FetchRequest) { r.IsolationLevel = 1 })
}

func (t topic) listOffsets(index int32, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: patientMillis, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: index, Timestamp: timestamp, CurrentLeaderEpoch: -1}}},
	}}
}

func (t topic) listCommitted(index int32, timestamp int64) *kmsg.ListOffsetsRequest {
	return with(t.listOffsets(index, timestamp), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 })
}

func (t topic) endOfEpoch(index, current, epoch int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: t.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: index, CurrentLeaderEpoch: current, LeaderEpoch: epoch}}},
	}}
}

func (t topic) deleteRecords(index int32, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: patientMillis, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: index, Offset: offset}}},
	}}
}

func (t topic) describeProducers(indexes ...int32) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: t.name, Partitions: indexes}}}
}

func metadata(names ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

func deleteTopics(names ...string) *kmsg.DeleteTopicsRequest {
	request := &kmsg.DeleteTopicsRequest{TopicNames: names, TimeoutMillis: patientMillis}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return request
}

func describeConfigs(kind kmsg.ConfigResourceType, name string, settings ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: settings}}}
}

type change = kmsg.IncrementalAlterConfigsRequestResourceConfig

func set(name, value string) change { return change{Name: name, Value: &value} }

func alterConfigs(kind kmsg.ConfigResourceType, name string, changes ...change) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: changes}}}
}

// with returns a request, or a part of one, after a change.
func with[T any](request T, change func(T)) T {
	change(request)
	return request
}

func twice[T any](items []T) []T { return slices.Concat(items, items) }
