package inspect

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"varve/objectstore"
	"varve/tiering"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

const testDelay = time.Minute

// leader archives one partition with the code that a cluster runs. The record at offset n has the value "vn" and the
// time 1000+n.
type leader struct {
	t       *testing.T
	id      kafka.PartitionID
	writer  *tiering.Writer
	pointer segment.Pointer
	now     time.Time
}

func newLeader(t *testing.T, store objectstore.Store, generation int32, id kafka.PartitionID, from segment.Pointer) *leader {
	archive, err := tiering.New(tiering.Config{Store: store, DeleteDelay: testDelay, Meter: noop.Meter{},
		Owner: tiering.Owner{Generation: generation, ClusterID: fmt.Sprint("cluster", generation)}})
	require.NoError(t, err)
	require.NoError(t, archive.Claim(t.Context()))
	l := &leader{t: t, id: id, pointer: from, now: time.UnixMilli(1_000_000)}
	l.writer = archive.Writer(id, 0, func(context.Context, segment.Pointer, segment.Pointer) error { return nil })
	return l
}

// upload archives one object of so many batches, each of two records.
func (l *leader) upload(batches int) {
	var list []batch.Batch
	for n := range int64(batches) {
		list = append(list, batch.Build(record(int64(l.pointer.End)+2*n), record(int64(l.pointer.End)+2*n+1)))
	}
	l.uploadBatches(nil, list...)
}

func record(offset int64) batch.Record {
	return batch.Record{Timestamp: 1000 + offset, Value: fmt.Append(nil, "v", offset)}
}

func (l *leader) uploadBatches(aborts segment.Aborts, batches ...batch.Batch) {
	var data []byte
	end := l.pointer.End
	for _, b := range batches {
		b.Place(end, 0)
		data, end = append(data, b...), b.End()
	}
	var err error
	l.pointer, err = l.writer.Append(l.t.Context(), l.pointer, segment.Sealed{
		Range: segment.Range{File: bytes.NewReader(data), Len: int64(len(data))},
		Start: l.pointer.End, End: end, Epochs: segment.Epochs{{}}, Aborts: aborts,
	}, l.now)
	require.NoError(l.t, err)
}

func partition(index int32) kafka.PartitionID {
	return kafka.PartitionID{Topic: kafka.TopicID{1}, Index: index}
}

func put(t *testing.T, store objectstore.Store, name string, data []byte) {
	require.NoError(t, store.Put(t.Context(), name, bytes.NewReader(data), int64(len(data))))
}
