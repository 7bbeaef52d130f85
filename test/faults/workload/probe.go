package workload

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/faults/history"
	"varve/wire/batch"
)

const probeInterval = 150 * time.Millisecond

// probe takes one broker at its word: where that says it leads, it asks for an end offset and writes a record, and
// retries neither. So it keeps using a deposed leader that other clients leave, and sees refusals that they hide.
func (w *Workload) probe(ctx context.Context, address string) {
	client := w.client(kgo.SeedBrokers(address))
	defer client.Close()
	broker := client.SeedBrokers()[0]
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &w.Ledger.Name}}
	for sleep(ctx, probeInterval) {
		metadata, err := request.RequestWith(ctx, broker)
		if err != nil {
			continue
		}
		itself := map[int32]bool{}
		for _, b := range metadata.Brokers {
			itself[b.NodeID] = strings.HasPrefix(address, b.Host+":")
		}
		for _, partition := range metadata.Topics[0].Partitions {
			if itself[partition.Leader] {
				w.askEnd(ctx, broker, partition)
				w.writeOnce(broker, "the probe of "+address, metadata.Topics[0].TopicID, partition.Partition)
			}
		}
	}
}

func (w *Workload) askEnd(ctx context.Context, broker *kgo.Broker, of kmsg.MetadataResponseTopicPartition) {
	const latest = -1
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch, partition.Timestamp = of.Partition, of.LeaderEpoch, latest
	request := kmsg.NewPtrListOffsetsRequest()
	request.TimeoutMillis = int32(attemptTimeout.Milliseconds())
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: w.Ledger.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	request.IsolationLevel = rand.N[int8](2)
	began := w.recorder.Now()
	response, err := request.RequestWith(ctx, broker)
	if err != nil || response.Topics[0].Partitions[0].ErrorCode != 0 {
		return
	}
	end := history.End{Span: w.recorder.Since(began), Partition: history.Partition{Topic: w.Ledger.Name, Index: of.Partition},
		LeaderEpoch: of.LeaderEpoch, Offset: response.Topics[0].Partitions[0].Offset, Stable: request.IsolationLevel == 1}
	w.count(map[bool]work{false: endOffsets, true: stableOffsets}[end.Stable])
	w.recorder.With(func(h *history.History) { h.Ends = append(h.Ends, end) })
}

func (w *Workload) writeOnce(broker *kgo.Broker, name string, topicID [16]byte, partition int32) {
	record, conclude := w.send(history.Send{Producer: name, Partition: history.Partition{Topic: w.Ledger.Name, Index: partition}})
	records := batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: record.Value})
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, int32(attemptTimeout.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: w.Ledger.Name, TopicID: topicID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}}}}
	response, err := request.RequestWith(w.open, broker)
	if err != nil {
		return
	}
	// NOT_LEADER_OR_FOLLOWER is no refusal: it is also the answer of a leader that was deposed after it had appended.
	switch answer := response.Topics[0].Partitions[0]; answer.ErrorCode {
	case 0:
		conclude(history.Succeeded, answer.BaseOffset)
	case kerr.NotEnoughReplicas.Code:
		conclude(history.Failed, 0)
	}
}
