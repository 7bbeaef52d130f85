package workload

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/faults/history"
)

const (
	// A producer sends a burst to one partition at each interval.
	burstRecords  = 4
	burstInterval = 60 * time.Millisecond
	// maxBuffered bounds what a producer has to catch up on after a fault.
	maxBuffered = 1000
	// maxBatchBytes lets a batch fit in a small segment.
	maxBatchBytes = 4096
	// payloadRepeats makes a record 96 bytes.
	payloadRepeats = 12
)

func payloadOf(value history.Value) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, uint64(value)), payloadRepeats)
}

// valueOf returns a value that is never sent if the payload is not intact.
func valueOf(payload []byte) history.Value {
	var value history.Value
	if _, err := binary.Decode(payload, binary.BigEndian, &value); err != nil || !bytes.Equal(payload, payloadOf(value)) {
		return -1
	}
	return value
}

// send notes a write of unknown outcome, and returns its payload and the means to say more.
func (w *Workload) send(producer string, partition int32) (payload []byte, conclude func(history.Outcome, int64)) {
	value, index := history.Value(w.values.Add(1)), 0
	w.recorder.With(func(h *history.History) {
		index = len(h.Sends)
		h.Sends = append(h.Sends, history.Send{Producer: producer, Partition: partition, Value: value, Began: w.recorder.Now()})
	})
	return payloadOf(value), func(outcome history.Outcome, offset int64) {
		w.recorder.With(func(h *history.History) { h.Sends[index].Outcome, h.Sends[index].Offset = outcome, offset })
	}
}

// lifetime is how long a client lasts. Their successors need producer ids and join groups in the midst of faults.
func lifetime(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 5*time.Second+rand.N(20*time.Second))
}

// produce is the life of one idempotent producer. It retries for ever, so every record must succeed in the end.
func (w *Workload) produce(ctx context.Context, name string) {
	client := w.client(kgo.DefaultProduceTopic(w.Topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(maxBatchBytes), kgo.StopProducerOnDataLossDetected())
	defer client.Close()
	ctx, cancel := lifetime(ctx)
	defer cancel()
	for sleep(ctx, burstInterval) {
		partition := rand.Int32N(w.Partitions)
		for range min(burstRecords, maxBuffered-client.BufferedProduceRecords()) {
			payload, conclude := w.send(name, partition)
			client.Produce(w.open, &kgo.Record{Partition: partition, Value: payload}, func(record *kgo.Record, err error) {
				if err == nil {
					conclude(history.Succeeded, record.Offset)
				} else if w.open.Err() == nil {
					w.complain(name, partition, err)
				}
			})
		}
	}
	_ = client.Flush(w.open) // it fails only once the workload is closed
}
