package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"time"

	"varve/wire/batch"
	"varve/wire/kafka"
)

const (
	valueBytes = 1024
	// batchRecords makes a batch just under the 1,000,000 bytes that clients and brokers allow by default.
	batchRecords = 960
	// distinctBatches is odd, so that no power-of-two slip in a file or a cache lands on equal bytes.
	distinctBatches = 17
)

// shape says what a load's batches hold, and over how many partitions they go.
type shape struct {
	valueBytes, batchRecords, partitions int
	// With a codec the values are JSON events, which shrink as real ones do. Without one they are random.
	codec batch.Codec
}

// load is the records of one round: a few batches, built once and sent in turn.
type load struct {
	shape
	values  []byte
	batches []batch.Batch
	count   int // batches for each partition
	// plainBytes is the size of a batch before compression.
	plainBytes int64
}

// newLoad returns at least size bytes of large batches for one partition.
func newLoad(size int64) *load {
	return shape{valueBytes: valueBytes, batchRecords: batchRecords, partitions: 1}.load(size)
}

// load returns at least size bytes, counted before compression and over all partitions.
func (s shape) load(size int64) *load {
	l := &load{shape: s, values: make([]byte, distinctBatches*s.batchRecords*s.valueBytes)}
	if random := rand.NewChaCha8([32]byte{}); s.codec == batch.None {
		_, _ = random.Read(l.values)
	} else {
		fillWithEvents(l.values, rand.New(random))
	}
	now := time.Now().UnixMilli()
	for b := range distinctBatches {
		records := make([]batch.Record, s.batchRecords)
		for r := range records {
			records[r] = batch.Record{Timestamp: now, Value: l.value(int64(b*s.batchRecords + r))}
		}
		plain := batch.Build(records...)
		compressed, err := plain.WithCodec(s.codec)
		if err != nil {
			panic(err) // the batch was built just above
		}
		l.batches, l.plainBytes = append(l.batches, compressed), plain.Size()
	}
	l.count = int((size-1)/(l.plainBytes*int64(s.partitions))) + 1
	return l
}

func fillWithEvents(values []byte, random *rand.Rand) {
	kinds := []string{"page_view", "add_to_cart", "search", "checkout", "sign_in"}
	var text []byte
	for len(text) < len(values) {
		text = fmt.Appendf(text, `{"event":%q,"user_id":%d,"session":"%016x","path":"/products/%d","duration_ms":%d,"currency":"EUR","status":200}`,
			kinds[random.IntN(len(kinds))], random.IntN(1_000_000), random.Uint64(), random.IntN(5000), random.IntN(900))
	}
	copy(values, text)
}

func (l *load) bytes() int64 { return int64(l.count*l.partitions) * l.plainBytes }

// records is how many each partition gets.
func (l *load) records() int64 { return int64(l.count * l.batchRecords) }

// value is what the first partition's record at offset holds.
func (l *load) value(offset int64) []byte {
	return l.values[int(offset)%(distinctBatches*l.batchRecords)*l.valueBytes:][:l.valueBytes]
}

// batch is a partition's i-th. Neighbouring partitions are out of step, so that a mix-up shows.
func (l *load) batch(partition int32, i int) batch.Batch {
	return l.batches[(int(partition)+i)%distinctBatches]
}

// checkBatch is an error unless got is the partition's i-th batch, in its place in the log.
func (l *load) checkBatch(partition int32, i int, got batch.Batch) error {
	return l.checkPlaced(i, got, l.batch(partition, i))
}

func (l *load) checkPlaced(i int, got, want batch.Batch) error {
	const placed = 16 // the offset, length and leader epoch, of which a broker sets two
	if i >= l.count || got.Start() != kafka.Offset(i*l.batchRecords) || !bytes.Equal(got[placed:], want[placed:]) {
		return fmt.Errorf("batch %d, at offset %d, is not what was produced", i, got.Start())
	}
	return nil
}
