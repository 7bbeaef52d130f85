package workload

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/faults/history"
)

const (
	// A producer sends a burst to one partition at each interval.
	burstRecords  = 4
	burstInterval = 80 * time.Millisecond
	// maxBuffered bounds what a producer has to catch up on after a fault.
	maxBuffered = 1000
	// maxBatchBytes lets a batch fit in a small segment.
	maxBatchBytes = 4096
	// payloadRepeats makes a record 96 bytes.
	payloadRepeats = 12
	// keyPeriod is how often a new key comes into use, and hotKeys how many of the newest take most writes.
	keyPeriod = 500 * time.Millisecond
	hotKeys   = 4
)

func payloadOf(value history.Value) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, uint64(value)), payloadRepeats)
}

// valueOf returns a value that is never sent if the payload is not intact. A tombstone has it in a header.
func valueOf(record *kgo.Record) history.Value {
	payload := record.Value
	if payload == nil && len(record.Headers) == 1 {
		payload = record.Headers[0].Value
	}
	var value history.Value
	if _, err := binary.Decode(payload, binary.BigEndian, &value); err != nil || !bytes.Equal(payload, payloadOf(value)) {
		return -1
	}
	return value
}

// send gives a write its value and notes it as of unknown outcome. It returns its record and the means to say more.
func (w *Workload) send(send history.Send) (record *kgo.Record, conclude func(history.Outcome, int64)) {
	var index int
	w.recorder.With(func(h *history.History) {
		index = len(h.Sends)
		send.Value, send.Began = history.Value(index+1), w.recorder.Now()
		h.Sends = append(h.Sends, send)
	})
	record = &kgo.Record{Topic: send.Partition.Topic, Partition: send.Partition.Index, Value: payloadOf(send.Value)}
	if send.Key != "" {
		record.Key = []byte(send.Key)
	}
	if send.Tombstone {
		record.Value, record.Headers = nil, []kgo.RecordHeader{{Key: "value", Value: record.Value}}
	}
	return record, func(outcome history.Outcome, offset int64) {
		w.recorder.With(func(h *history.History) { h.Sends[index].Outcome, h.Sends[index].Offset = outcome, offset })
	}
}

// keyed makes a send an update or a deletion. Keys fall out of use, so that their last record matters for long, and
// one write in five is to any old key, so that a replica can be away between a value and its tombstone.
func (w *Workload) keyed(send history.Send) history.Send {
	newest := int(w.recorder.Now()/keyPeriod) + hotKeys
	key := newest - rand.N(hotKeys)
	if rand.N(5) == 0 {
		key = rand.N(newest)
	}
	send.Key, send.Tombstone = strconv.Itoa(key), rand.N(3) == 0
	return send
}

// lifetime is how long a client lasts. Their successors need producer ids and join groups in the midst of faults.
// The first ones are brief, so that a short run has successors too.
func lifetime(ctx context.Context, round int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 2*time.Second+rand.N(time.Duration(min(1+4*round, 20))*time.Second))
}

func producerOptions() []kgo.Opt {
	return []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(maxBatchBytes), kgo.StopProducerOnDataLossDetected()}
}

// produce is the life of one idempotent producer. It retries for ever, so every record must succeed in the end.
func (w *Workload) produce(ctx context.Context, name string, topics ...Topic) {
	client := w.client(producerOptions()...)
	defer client.Close()
	for partitions := partitionsOf(topics...); sleep(ctx, burstInterval); {
		send := history.Send{Producer: name, Partition: anyOf(partitions)}
		for range min(burstRecords, maxBuffered-client.BufferedProduceRecords()) {
			if send.Partition.Topic != w.Ledger.Name {
				send = w.keyed(send)
			}
			record, conclude := w.send(send)
			client.Produce(w.open, record, func(record *kgo.Record, err error) {
				if err == nil {
					conclude(history.Succeeded, record.Offset)
				} else if w.open.Err() == nil {
					w.complain(name, partitionOf(record), err)
				}
			})
		}
	}
	_ = client.Flush(w.open) // it fails only once the workload is closed
}

func partitionOf(record *kgo.Record) history.Partition {
	return history.Partition{Topic: record.Topic, Index: record.Partition}
}

func anyOf[T any](choices []T) T { return choices[rand.N(len(choices))] }
