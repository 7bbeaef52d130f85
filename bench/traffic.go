package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"varve/test/harness"
	"varve/wire/batch"
)

const (
	produceVersion = 9
	leaderAck      = 1
	allAcks        = -1
)

// eachLeader runs do for all of the topic's leaders at once, each with a connection of its own.
func (t *topic) eachLeader(ctx context.Context, do func(context.Context, *link, []int32) error) error {
	routes, err := t.routes()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, r := range routes {
		group.Go(func() error {
			conn, err := t.dial(r.broker)
			if err != nil {
				return err
			}
			defer conn.Close()
			return do(ctx, conn, r.partitions)
		})
	}
	return group.Wait()
}

// produce writes the load as fast as it is taken. Each request has a batch for every partition of its leader, and asks
// for acks=all if the topic is replicated and for acks=1 otherwise.
func (t *topic) produce(ctx context.Context) error {
	return t.eachLeader(ctx, func(ctx context.Context, conn *link, partitions []int32) error {
		return conn.pipeline(ctx, t.produceFrames(partitions), t.load.count-t.from, inFlight, t.checkAck)
	})
}

// produceFrames returns the requests that, sent in turn, carry the load to some partitions.
func (t *topic) produceFrames(partitions []int32) (frames [][]byte) {
	acks := int16(leaderAck)
	if t.replicas > 1 {
		acks = allAcks
	}
	for i := range distinctBatches {
		var batches []kmsg.ProduceRequestTopicPartition
		for _, index := range partitions {
			batches = append(batches, kmsg.ProduceRequestTopicPartition{Partition: index, Records: t.load.batch(index, t.from+i)})
		}
		frames = append(frames, t.produceFrame(acks, batches...))
	}
	return frames
}

func (t *topic) produceFrame(acks int16, batches ...kmsg.ProduceRequestTopicPartition) []byte {
	return harness.Frame(&kmsg.ProduceRequest{
		Version: produceVersion, Acks: acks, TimeoutMillis: int32(harness.Patience.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: t.name, Partitions: batches}},
	}, 0)
}

// checkAck is an error unless the reply to the i-th of [topic.produceFrames] puts every batch in its place.
func (t *topic) checkAck(i int, reply []byte) error {
	partitions, err := acknowledged(reply)
	for _, p := range partitions {
		if p.BaseOffset != int64((t.from+i)*t.load.batchRecords) {
			return fmt.Errorf("partition %d gave the batch offset %d", p.Partition, p.BaseOffset)
		}
	}
	return err
}

// acknowledged is an error unless every batch of a request was taken.
func acknowledged(reply []byte) ([]kmsg.ProduceResponseTopicPartition, error) {
	response := kmsg.ProduceResponse{Version: produceVersion}
	if err := decode(reply, &response); err != nil {
		return nil, err
	}
	for _, p := range response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			return nil, err
		}
	}
	return response.Topics[0].Partitions, nil
}

// consume reads the load back with a consumer's default fetch sizes, and compares every byte.
func (t *topic) consume(ctx context.Context) error { return t.read(ctx, t.load.checkBatch) }

// read gives each partition's batches to check, in order, until it has had as many as the load holds. There is a
// goroutine for each leader.
func (t *topic) read(ctx context.Context, check func(partition int32, i int, got batch.Batch) error) error {
	return t.eachLeader(ctx, func(ctx context.Context, conn *link, partitions []int32) error {
		request := t.fetchRequest()
		model := request.Topics[0].Partitions[0]
		next := make([]int, t.load.partitions)
		for progressed := time.Now(); ; {
			wanted := request.Topics[0].Partitions[:0]
			for _, index := range partitions {
				if i := t.from + next[index]; i < t.load.count {
					model.Partition, model.FetchOffset = index, int64(i*t.load.batchRecords)
					wanted = append(wanted, model)
				}
			}
			if request.Topics[0].Partitions = wanted; len(wanted) == 0 {
				return nil
			}
			if time.Since(progressed) > harness.Patience {
				return fmt.Errorf("offset %d of partition %d never came", wanted[0].FetchOffset, wanted[0].Partition)
			}
			fetched, err := fetchAll(ctx, conn, request)
			if err != nil {
				return fmt.Errorf("fetching: %w", err)
			}
			for _, p := range fetched {
				// A reply may end with part of a batch.
				for data := p.RecordBatches; len(data) >= batch.HeaderSize && batch.Batch(data).Size() <= int64(len(data)); next[p.Partition]++ {
					size := max(batch.Batch(data).Size(), batch.HeaderSize)
					if err := check(p.Partition, t.from+next[p.Partition], data[:size]); err != nil {
						return fmt.Errorf("partition %d: %w", p.Partition, err)
					}
					data, progressed = data[size:], time.Now()
				}
			}
		}
	})
}

// fetchRequest is for the first partition, and has a consumer's default sizes and wait.
func (t *topic) fetchRequest() *kmsg.FetchRequest {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = mib
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID, request.MaxWaitMillis, request.MinBytes, request.MaxBytes = 12, -1, 500, 1, 50*mib
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}

// fetch returns the records of a request's one partition.
func fetch(ctx context.Context, conn *link, request *kmsg.FetchRequest) ([]byte, error) {
	partitions, err := fetchAll(ctx, conn, request)
	if err != nil {
		return nil, err
	}
	return partitions[0].RecordBatches, nil
}

// fetchAll is an error if any partition has one. The records are valid until conn is next read.
func fetchAll(ctx context.Context, conn *link, request *kmsg.FetchRequest) ([]kmsg.FetchResponseTopicPartition, error) {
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
	for _, p := range response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			return nil, err
		}
	}
	return response.Topics[0].Partitions, nil
}

// decode reads a reply of a flexible version. The response's bytes alias it.
func decode(reply []byte, response kmsg.Response) error {
	reader := kbin.Reader{Src: reply}
	reader.Int32()
	kmsg.SkipTags(&reader)
	return response.ReadFrom(reader.Src)
}
