package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"varve/test/harness"
	"varve/wire/batch"
	"varve/wire/kafka"
)

const (
	valueBytes = 1024
	// batchRecords makes a batch just under the 1,000,000 bytes that clients and brokers allow by default.
	batchRecords = 960
	// distinctBatches is odd, so that no power-of-two slip in a file or a cache lands on equal bytes.
	distinctBatches = 17
	// inFlight is the Java producer's default.
	inFlight = 5
)

// load is the records of one round: a few batches of random values, built once and sent in turn.
type load struct {
	values  []byte
	batches []batch.Batch
	count   int // batches in a round
}

// newLoad returns a load of at least size bytes.
func newLoad(size int64) *load {
	l := &load{values: make([]byte, distinctBatches*batchRecords*valueBytes)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(l.values)
	now := time.Now().UnixMilli()
	for b := range int64(distinctBatches) {
		records := make([]batch.Record, batchRecords)
		for r := range int64(batchRecords) {
			records[r] = batch.Record{Timestamp: now, Value: l.value(b*batchRecords + r)}
		}
		l.batches = append(l.batches, batch.Build(records...))
	}
	l.count = int((size-1)/l.batches[0].Size()) + 1
	return l
}

func (l *load) bytes() int64   { return int64(l.count) * l.batches[0].Size() }
func (l *load) records() int64 { return int64(l.count) * batchRecords }

// value is what the record at offset holds.
func (l *load) value(offset int64) []byte {
	return l.values[offset%(distinctBatches*batchRecords)*valueBytes:][:valueBytes]
}

// checkBatch is an error unless got is the round's i-th batch, in its place in the log.
func (l *load) checkBatch(i int, got batch.Batch) error {
	const placed = 16 // the offset, length and leader epoch, of which a broker sets two
	if i >= l.count || got.Start() != kafka.Offset(i*batchRecords) || !bytes.Equal(got[placed:], l.batches[i%distinctBatches][placed:]) {
		return fmt.Errorf("batch %d, at offset %d, is not what was produced", i, got.Start())
	}
	return nil
}

// link is a connection of size-prefixed frames that allocates nothing for each.
type link struct {
	net.Conn
	buffer []byte
}

func dial(address string) (*link, error) {
	conn, err := net.DialTimeout("tcp", address, harness.Patience)
	return &link{Conn: conn}, err
}

func (l *link) send(ctx context.Context, frame []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := l.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	_, err := l.Write(frame)
	return err
}

// read returns the next size bytes, which are valid until the next call.
func (l *link) read(size int) ([]byte, error) {
	l.buffer = slices.Grow(l.buffer[:0], size)[:size]
	_, err := io.ReadFull(l.Conn, l.buffer)
	return l.buffer, err
}

// readFrame returns a frame without its size, valid until the next call.
func (l *link) readFrame() ([]byte, error) {
	size, err := l.read(4)
	if err != nil {
		return nil, err
	}
	return l.read(int(binary.BigEndian.Uint32(size)))
}

// pipeline sends count of frames, in turn and [inFlight] at a time, and gives each reply to check.
func (l *link) pipeline(ctx context.Context, frames [][]byte, count int, check func(i int, reply []byte) error) error {
	for sent, answered := 0, 0; answered < count; answered++ {
		for ; sent < min(count, answered+inFlight); sent++ {
			if err := l.send(ctx, frames[sent%len(frames)]); err != nil {
				return err
			}
		}
		reply, err := l.readFrame()
		if err == nil {
			err = check(answered, reply)
		}
		if err != nil {
			return fmt.Errorf("request %d: %w", answered, err)
		}
	}
	return nil
}
