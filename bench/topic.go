package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/harness"
	"varve/wire/batch"
)

// What ListOffsets takes in place of a time.
const (
	logEnd        = -1
	earliestLocal = -4
	latestTiered  = -5
)

// topic is one partition on a broker, driven through Kafka's protocol alone.
type topic struct {
	broker, name string
	load         *load
	// from is the batch of the load at which produce and consume begin.
	from int
}

// createTopic returns once the partition has a leader that answers.
func createTopic(ctx context.Context, broker string, load *load, settings map[string]*string) (*topic, error) {
	t := &topic{broker: broker, name: "bench-" + rand.Text()[:8], load: load}
	if err := t.administer(func(admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, 1, 1, settings, t.name)
		return err
	}); err != nil {
		return nil, fmt.Errorf("creating a topic: %w", err)
	}
	return t, t.awaitOffset(ctx, "a leader", logEnd, 0)
}

func (t *topic) administer(do func(*kadm.Client) error) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(t.broker))
	if err != nil {
		return err
	}
	defer admin.Close()
	return do(admin)
}

func (t *topic) delete(ctx context.Context) error {
	return t.administer(func(admin *kadm.Client) error {
		_, err := admin.DeleteTopic(ctx, t.name)
		return err
	})
}

func (t *topic) set(ctx context.Context, name, value string) error {
	return t.administer(func(admin *kadm.Client) error {
		replies, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, t.name)
		for _, reply := range replies {
			err = errors.Join(err, reply.Err)
		}
		return err
	})
}

// archive has the last segment sealed at once, and returns when every record is in the bucket.
func (t *topic) archive(ctx context.Context) error {
	if err := t.set(ctx, "varve.archive.lag.ms", "1"); err != nil {
		return err
	}
	return t.awaitOffset(ctx, "the uploads", latestTiered, t.load.records()-1)
}

// evict returns when every record is in the bucket and nowhere else.
func (t *topic) evict(ctx context.Context) error {
	if err := t.archive(ctx); err != nil {
		return err
	}
	if err := t.set(ctx, "local.retention.ms", "1"); err != nil {
		return err
	}
	return t.awaitOffset(ctx, "local segments to go", earliestLocal, t.load.records())
}

func (t *topic) awaitOffset(ctx context.Context, what string, which, want int64) error {
	conn, err := harness.Dial(t.broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	request := &kmsg.ListOffsetsRequest{Version: 9, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: which}},
	}}}
	return await(ctx, what, func() (bool, error) {
		response, err := conn.Do(request)
		if err != nil {
			return false, err
		}
		partition := response.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
		if err := kerr.ErrorForCode(partition.ErrorCode); err != nil && !kerr.IsRetriable(err) {
			return false, fmt.Errorf("waiting for %s: %w", what, err)
		}
		return partition.ErrorCode == 0 && partition.Offset == want, nil
	})
}

// produce writes the load with acks=1.
func (t *topic) produce(ctx context.Context) error {
	const version = 9
	var frames [][]byte
	for i := range distinctBatches {
		records := t.load.batches[(t.from+i)%distinctBatches]
		frames = append(frames, harness.Frame(&kmsg.ProduceRequest{
			Version: version, Acks: 1, TimeoutMillis: int32(harness.Patience.Milliseconds()),
			Topics: []kmsg.ProduceRequestTopic{{Topic: t.name, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}},
		}, int32(i)))
	}
	conn, err := dial(t.broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.pipeline(ctx, frames, t.load.count-t.from, func(i int, reply []byte) error {
		response := kmsg.ProduceResponse{Version: version}
		if err := decode(reply, &response); err != nil {
			return err
		}
		partition := response.Topics[0].Partitions[0]
		if partition.ErrorCode == 0 && partition.BaseOffset != int64(t.from+i)*batchRecords {
			return fmt.Errorf("the batch was given offset %d", partition.BaseOffset)
		}
		return kerr.ErrorForCode(partition.ErrorCode)
	})
}

// consume reads the load back with a consumer's default fetch size, and compares every byte.
func (t *topic) consume(ctx context.Context) error {
	conn, err := dial(t.broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	request := t.fetchRequest()
	for next, empty := t.from, 0; next < t.load.count; empty++ {
		request.Topics[0].Partitions[0].FetchOffset = int64(next) * batchRecords
		data, err := fetch(ctx, conn, request)
		if err != nil {
			return fmt.Errorf("fetching batch %d: %w", next, err)
		}
		// A reply may end with part of a batch.
		for ; len(data) >= batch.HeaderSize && batch.Batch(data).Size() <= int64(len(data)); next++ {
			size := max(batch.Batch(data).Size(), batch.HeaderSize)
			if err := t.load.checkBatch(next, data[:size]); err != nil {
				return err
			}
			data, empty = data[size:], 0
		}
		if int64(empty)*int64(request.MaxWaitMillis) > harness.Patience.Milliseconds() {
			return fmt.Errorf("batch %d never came", next)
		}
	}
	return nil
}

// fetchRequest has a consumer's default size and wait.
func (t *topic) fetchRequest() *kmsg.FetchRequest {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = mib
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID, request.MaxWaitMillis, request.MinBytes = 12, -1, 500, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}

func fetch(ctx context.Context, conn *link, request *kmsg.FetchRequest) ([]byte, error) {
	if err := conn.send(ctx, harness.Frame(request, 0)); err != nil {
		return nil, err
	}
	reply, err := conn.readFrame()
	if err != nil {
		return nil, err
	}
	response := kmsg.FetchResponse{Version: request.Version}
	if err := errors.Join(decode(reply, &response), kerr.ErrorForCode(response.ErrorCode)); err != nil {
		return nil, err
	}
	partition := response.Topics[0].Partitions[0]
	return partition.RecordBatches, kerr.ErrorForCode(partition.ErrorCode)
}

// decode reads a reply of a flexible version. The response's bytes alias it.
func decode(reply []byte, response kmsg.Response) error {
	reader := kbin.Reader{Src: reply}
	reader.Int32()
	kmsg.SkipTags(&reader)
	return response.ReadFrom(reader.Src)
}
