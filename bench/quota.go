package main

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	tenantID   = "tenant"
	tenantRate = 5 * mib
	// tenantClients share the quota, each with a connection of its own.
	tenantClients = 4
	// tenantPartitions makes the tenant's replay a wide one.
	tenantPartitions = 16
	quotaWindow      = 10 * time.Second
	// neighbourRate is what the neighbour is offered, and what a node with a core to spare takes with ease.
	neighbourRate = 50 * mib
)

// measureQuota holds a tenant of ordinary clients to a rate in three ways, each beside a neighbour without a quota.
func measureQuota(ctx context.Context, l *lab) ([]row, error) {
	node, bucket, err := l.startTieredNode()
	if err != nil {
		return nil, err
	}
	q := &quotaLab{broker: node.Broker(), window: quotaWindow}
	if l.quick {
		q.window = time.Second
	}
	stock := shape{valueBytes: valueBytes, batchRecords: batchRecords, partitions: tenantPartitions}.load(int64(3 * tenantRate * q.window.Seconds()))
	var hot, cold, written, history *topic
	for t, load := range map[**topic]*load{&hot: stock, &cold: stock, &written: newLoad(1), &history: newLoad(int64(neighbourRate * q.window.Seconds()))} {
		var settings map[string]*string
		if t == &hot || t == &written {
			settings = map[string]*string{"remote.storage.enable": new("false")}
		}
		if *t, err = createTopic(ctx, q.broker, load, settings); err == nil {
			err = (*t).produce(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := together(ctx, cold.evict, history.evict); err != nil {
		return nil, err
	}
	bucket.SetDelay(bucketDelay)
	bucket.SetRate(bucketRate)
	replay := func(ctx context.Context) (float64, error) {
		began := time.Now()
		err := history.consume(ctx)
		return float64(history.load.bytes()) / mib / time.Since(began).Seconds(), err
	}

	writingAlone, err := q.write(ctx)
	if err != nil {
		return nil, err
	}
	replayAlone, err := replay(ctx)
	if err == nil {
		err = restartCold(node)
	}
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, c := range []struct {
		what, key string
		tenant    func(context.Context, int, *atomic.Int64) error
		neighbour func(context.Context) (float64, error)
		alone     float64
	}{
		{"cold reads", "cold_read_byte_rate", q.consumer(cold), replay, replayAlone},
		{"produce", "producer_byte_rate", q.producer(written), q.write, writingAlone},
		{"fetch", "consumer_byte_rate", q.consumer(hot), q.write, writingAlone},
	} {
		if err := q.hold(ctx, hot, c.key); err != nil {
			return nil, err
		}
		rate, beside, err := q.run(ctx, c.tenant, c.neighbour)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.what, err)
		}
		rows = append(rows,
			row{name: "tenant held to 5 MiB/s of " + c.what, unit: "MiB/s", samples: samples{rate / mib}},
			row{c.what + ": tenant's distance from its quota", "%", samples{100 * math.Abs(rate/tenantRate-1)}, atMost(10)},
			row{name: c.what + ": neighbour beside the tenant", unit: "MiB/s", samples: samples{beside}},
			row{c.what + ": neighbour, over a run without the tenant", "x", samples{beside / c.alone}, atLeast(0.9)})
	}
	return append(rows,
		row{name: "neighbour's p99 write, alone", unit: "ms", samples: q.p99[:1]},
		row{name: "neighbour's p99 write, beside a tenant that writes", unit: "ms", samples: q.p99[1:2]},
		row{name: "neighbour's p99 write, beside a tenant that fetches", unit: "ms", samples: q.p99[2:]}), nil
}

type quotaLab struct {
	broker string
	window time.Duration
	// p99 is the neighbour's latency in each call of write.
	p99 samples
}

// write offers the neighbour's rate for half a window, and returns the MiB a second that were acknowledged.
func (q *quotaLab) write(ctx context.Context) (float64, error) {
	t, err := createTopic(ctx, q.broker, newLoad(int64(neighbourRate*q.window.Seconds()/2)), map[string]*string{"remote.storage.enable": new("false")})
	if err != nil {
		return 0, err
	}
	acks, began := newHistogram(), time.Now().Add(paceLead)
	err = t.producePaced(ctx, neighbourRate, acks)
	q.p99 = append(q.p99, acks.at(99))
	return float64(t.load.bytes()) / mib / time.Since(began).Seconds(), err
}

func (q *quotaLab) hold(ctx context.Context, t *topic, key string) error {
	return t.administer(func(admin *kadm.Client) error {
		altered, err := admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new(tenantID)}}, Ops: []kadm.AlterClientQuotaOp{{Key: key, Value: tenantRate}},
		}})
		if err != nil {
			return err
		}
		return altered[0].Err
	})
}

// run returns the tenant's bytes a second over a window from its start, and the neighbour's figure from within it.
func (q *quotaLab) run(ctx context.Context, tenant func(context.Context, int, *atomic.Int64) error,
	neighbour func(context.Context) (float64, error)) (rate, beside float64, err error) {
	var moved atomic.Int64
	var group errgroup.Group
	window, cancel := context.WithTimeout(ctx, q.window)
	defer cancel()
	for i := range tenantClients {
		group.Go(func() error { return tenant(window, i, &moved) })
	}
	group.Go(func() (err error) {
		sleepUntil(time.Now().Add(q.window / 10))
		beside, err = neighbour(ctx)
		return err
	})
	<-window.Done()
	rate = float64(moved.Load()) / q.window.Seconds()
	err = group.Wait()
	return rate, beside, err
}

func (q *quotaLab) producer(t *topic) func(context.Context, int, *atomic.Int64) error {
	return func(ctx context.Context, _ int, moved *atomic.Int64) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(q.broker), kgo.ClientID(tenantID), kgo.ProducerBatchCompression(kgo.NoCompression()))
		if err != nil {
			return err
		}
		defer client.Close()
		defer context.AfterFunc(ctx, client.Close)()
		for value := make([]byte, 990_000); ; moved.Add(int64(len(value))) {
			if err := client.ProduceSync(ctx, &kgo.Record{Topic: t.name, Value: value}).FirstErr(); ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
}

// consumer gives each of the tenant's clients its part of the partitions.
func (q *quotaLab) consumer(t *topic) func(context.Context, int, *atomic.Int64) error {
	return func(ctx context.Context, nth int, moved *atomic.Int64) error {
		from := map[int32]kgo.Offset{}
		for index := nth; index < t.load.partitions; index += tenantClients {
			from[int32(index)] = kgo.NewOffset().At(0)
		}
		client, err := kgo.NewClient(kgo.SeedBrokers(q.broker), kgo.ClientID(tenantID), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: from}))
		if err != nil {
			return err
		}
		defer client.Close()
		for {
			fetches := client.PollFetches(ctx)
			if ctx.Err() != nil {
				return nil
			} else if err := fetches.Err(); err != nil {
				return err
			}
			moved.Add(int64(fetches.NumRecords() * t.load.valueBytes))
		}
	}
}
