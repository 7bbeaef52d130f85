package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// At franz-go's defaults it waits 20 s for a silent broker, and up to 5 s before it asks who leads now. That would
// measure the client.
const (
	// A broker may take produceTimeout over a write, and counts as silent once any reply is replyTimeout overdue.
	produceTimeout = time.Second
	replyTimeout   = 500 * time.Millisecond
	// retryPause is the pause before a retry, and the least between two requests for metadata.
	retryPause = 100 * time.Millisecond
	// deliveryTimeout is when the client gives a write up. Without it no write could ever fail. Kafka at its defaults
	// needs the Java client's own, patientDelivery.
	deliveryTimeout = 10 * time.Second
	patientDelivery = 2 * time.Minute
)

// producer keeps writing to every partition of a topic with acks=all, and notes when each write is acknowledged.
type producer struct {
	client *kgo.Client
	// stop ends the writing, and returns once no more will be sent.
	stop func()

	mu       sync.Mutex
	streams  []stream
	longest  time.Duration
	failures []error
}

// stream is the writes to one partition, of which one at a time is under way.
type stream struct {
	ledger ledger
	busy   bool
	// sent and acknowledged are the times of the last write that succeeded.
	sent, acknowledged time.Time
}

// startProducer writes at each interval to every partition whose last write has been answered.
func (l *lab) startProducer(ctx context.Context, brokers []string, topic string, partitions int, interval, delivery time.Duration) (*producer, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProduceRequestTimeout(produceTimeout), kgo.RequestTimeoutOverhead(replyTimeout),
		kgo.MetadataMinAge(retryPause), kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }),
		kgo.RecordDeliveryTimeout(delivery))
	if err != nil {
		return nil, err
	}
	l.later(client.Close)
	p := &producer{client: client, streams: make([]stream, partitions)}
	writing, cancel := context.WithCancel(ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		for tick := time.Tick(interval); writing.Err() == nil; <-tick {
			for partition := range p.streams {
				p.write(ctx, partition)
			}
		}
	})
	p.stop = func() {
		cancel()
		loop.Wait()
	}
	l.later(p.stop)
	return p, nil
}

func (p *producer) write(ctx context.Context, partition int) {
	p.mu.Lock()
	s := &p.streams[partition]
	busy, number := s.busy, len(s.ledger)
	s.busy = true
	p.mu.Unlock()
	if busy {
		return
	}
	sent := time.Now()
	record := &kgo.Record{Partition: int32(partition), Value: fmt.Appendf(nil, ledgerValue, partition, number)}
	p.client.Produce(ctx, record, func(record *kgo.Record, err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if s.busy = false; err != nil {
			s.ledger, p.failures = append(s.ledger, unacknowledged), append(p.failures, err)
			return
		}
		if !s.acknowledged.IsZero() {
			p.longest = max(p.longest, time.Since(s.acknowledged))
		}
		s.ledger, s.sent, s.acknowledged = append(s.ledger, record.Offset), sent, time.Now()
	})
}

// longestPause waits until every partition has acknowledged a write that was sent after the call. It returns the
// most seconds between two acknowledgements of one partition since the last call.
func (p *producer) longestPause(ctx context.Context) (float64, error) {
	var longest time.Duration
	called := time.Now()
	err := await(ctx, "every partition to take a write", func() (bool, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if slices.ContainsFunc(p.streams, func(s stream) bool { return !s.sent.After(called) }) {
			return false, nil
		}
		longest, p.longest = p.longest, 0
		return true, nil
	})
	return longest.Seconds(), err
}

// failed returns the error of every write that the client has given up so far.
func (p *producer) failed() []error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.failures)
}

// finish stops writing, and returns each partition's ledger once every write has been answered.
func (p *producer) finish(ctx context.Context) ([]ledger, error) {
	p.stop()
	var ledgers []ledger
	err := await(ctx, "the last writes", func() (bool, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if slices.ContainsFunc(p.streams, func(s stream) bool { return s.busy }) {
			return false, nil
		}
		for _, s := range p.streams {
			ledgers = append(ledgers, s.ledger)
		}
		return true, nil
	})
	return ledgers, err
}
