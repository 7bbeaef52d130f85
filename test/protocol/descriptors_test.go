package protocol

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestMorePartitionsThanDescriptors(t *testing.T) {
	t.Parallel()
	const partitions, descriptors, topic = 800, 512, "many"
	node := fixture.Start(t, harness.Options{Wrapper: harness.LimitDescriptors(descriptors)})
	fixture.CreateTopic(t, node, topic, partitions, nil)
	value := func(partition int32, round int) []byte { return fmt.Appendf(nil, "<%d in round %d>", partition, round) }

	for round := range 2 {
		if round > 0 {
			node.Kill()
			require.NoError(t, node.Start())
		}
		request := kmsg.NewPtrFetchRequest()
		request.Topics = []kmsg.FetchRequestTopic{{Topic: topic}}
		var records []*kgo.Record
		for partition := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: value(partition, round)})
			wanted := kmsg.NewFetchRequestTopicPartition()
			wanted.Partition, wanted.PartitionMaxBytes = partition, 1<<20
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, wanted)
		}
		producer := fixture.Client(t, node, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
		require.NoError(t, producer.ProduceSync(fixture.Context(t), records...).FirstErr())

		// This gets one try: a client's retries would hide a partition that was refused for want of a descriptor.
		answers := fixture.Do[*kmsg.FetchResponse](t, fixture.Dial(t, node), 12, request).Topics[0].Partitions
		require.Len(t, answers, partitions)
		for _, answer := range answers {
			require.Zero(t, answer.ErrorCode, "partition %d", answer.Partition)
			for written := range round + 1 {
				require.Contains(t, string(answer.RecordBatches), string(value(answer.Partition, written)))
			}
		}
	}
	require.NotContains(t, node.Log(), "too many open files")
}
