package tiers

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

const (
	crowdCacheBytes = 64 << 20
	// crowdHeapBytes is a quarter of the data, and half of what one chunk for each partition would take.
	crowdHeapBytes = 96 << 20

	coldPartitions = 200
	// A cold partition has two chunks of four batches. Together they are six times the cache.
	coldBatches, coldBatchRecords, coldValueBytes = 8, 25, 10_000
	coldRecords                                   = coldBatches * coldBatchRecords

	crowdConsumers = 10
	// dawdle is how long the slow consumers work on each fetch.
	dawdle = 150 * time.Millisecond
)

// crowd is what the consumers of many cold partitions and one hot one share.
type crowd struct {
	node   *harness.Node
	random []byte
	// served counts the bytes of cold values that consumers have checked. What one drops unread does not count.
	served atomic.Int64
}

// crowdReader is a consumer's place, which outlives its client.
type crowdReader struct {
	*crowd
	next    map[int32]int64
	left    int
	nextHot int64
	// A slow one takes a chunk in four fetches, and dawdles after each.
	slow bool
}

func TestManyColdPartitionsShareASmallCache(t *testing.T) {
	t.Parallel()
	bucket := fixture.Bucket(t)
	c := &crowd{random: make([]byte, 1<<20), node: fixture.Start(t, harness.Options{
		Store: bucket.URL(), Settings: harness.Settings{"varve.cache.bytes": strconv.Itoa(crowdCacheBytes)},
	})}
	_, _ = rand.NewChaCha8([32]byte{}).Read(c.random)
	c.archive(t)
	fixture.CreateTopic(t, c.node, "hot", 1, nil)
	require.NoError(t, c.node.Restart(), "the heap must hold nothing of the uploads")
	hot := fixture.Open(t, c.node, "hot", 0)
	bucket.ResetCounts()
	bucket.SetDelay(20 * time.Millisecond)

	readers := make([]*crowdReader, crowdConsumers)
	for i := range readers {
		readers[i] = &crowdReader{crowd: c, next: map[int32]int64{}, slow: i%2 == 1}
		for partition := i; partition < coldPartitions; partition += crowdConsumers {
			readers[i].next[int32(partition)] = 0
			readers[i].left += coldRecords
		}
	}
	began, replayed := time.Now(), make(chan error, 1)
	go func() { replayed <- replayWithDropouts(t.Context(), readers) }()

	var hotEnd, disk int64
	var heap float64
	for running, tick := true, time.Tick(100*time.Millisecond); running; hotEnd++ {
		require.Equal(t, hotEnd, hot.Append(t, batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: fmt.Append(nil, hotEnd)})))
		inUse, err := c.node.Metric("go_memstats_heap_inuse_bytes")
		require.NoError(t, err)
		heap, disk = max(heap, inUse), max(disk, total(harness.Files(filepath.Join(c.node.DataDir, "cache"))))
		select {
		case err := <-replayed:
			require.NoError(t, err)
			running = false
		case <-tick:
		}
	}
	downloaded, served := bucket.Counts().BytesDownloaded, c.served.Load()
	t.Logf("in %.1f s: served %d MiB, downloaded %.2f times that; cache at most %.1f MiB, heap at most %.1f MiB; %d hot records",
		time.Since(began).Seconds(), served>>20, float64(downloaded)/float64(served), float64(disk)/(1<<20), heap/(1<<20), hotEnd)

	for _, r := range readers {
		require.Positive(t, r.nextHot, "the hot partition must advance during the replay")
		require.NoError(t, r.consume(t.Context(), func() bool { return r.nextHot == hotEnd }))
	}
	require.EqualValues(t, coldPartitions*coldRecords*coldValueBytes, served)
	require.GreaterOrEqual(t, downloaded, served, "all of it must come from the bucket")
	require.LessOrEqual(t, downloaded, 2*served)
	require.Greater(t, disk, int64(crowdCacheBytes*9/10), "the cache must fill")
	require.LessOrEqual(t, disk, int64(crowdCacheBytes))
	require.Less(t, heap, float64(crowdHeapBytes))
}

func (c *crowd) value(partition int32, offset int64) []byte {
	return c.random[int64(partition)*coldRecords+offset:][:coldValueBytes]
}

// archive fills the cold partitions, and returns when each is one object in the bucket and nothing on disk.
func (c *crowd) archive(t *testing.T) {
	fixture.CreateTopic(t, c.node, "cold", coldPartitions, nil)
	p := fixture.Open(t, c.node, "cold", 0)
	records := make([]batch.Record, coldBatchRecords)
	for p.Index = range coldPartitions {
		fixture.Eventually(t, func(t require.TestingT) { p.Offset(t, fixture.Latest) })
		for offset := int64(0); offset < coldRecords; offset += coldBatchRecords {
			for i := range records {
				records[i] = batch.Record{Timestamp: time.Now().UnixMilli(), Value: c.value(p.Index, offset+int64(i))}
			}
			require.Equal(t, offset, p.Append(t, batch.Build(records...)))
		}
	}
	fixture.AlterTopic(t, c.node, "cold", fixture.Evicting())
	for p.Index = range coldPartitions {
		p.AwaitEviction(t)
	}
}

// replayWithDropouts has three consumers leave a third of the way through. Nobody reads their partitions until all the
// others have finished.
func replayWithDropouts(ctx context.Context, readers []*crowdReader) error {
	const dropouts = 3
	var first, second errgroup.Group
	for i, r := range readers {
		leaveAt := 0
		if i < dropouts {
			leaveAt = r.left * 2 / 3
		}
		first.Go(func() error { return r.consume(ctx, func() bool { return r.left <= leaveAt }) })
	}
	if err := first.Wait(); err != nil {
		return err
	}
	for _, r := range readers[:dropouts] {
		second.Go(func() error { return r.consume(ctx, func() bool { return r.left == 0 }) })
	}
	return second.Wait()
}

// consume goes on with a new client, and checks every record, until done.
func (r *crowdReader) consume(ctx context.Context, done func() bool) error {
	from := map[string]map[int32]kgo.Offset{"hot": {0: kgo.NewOffset().At(r.nextHot)}, "cold": {}}
	for partition, offset := range r.next {
		from["cold"][partition] = kgo.NewOffset().At(offset)
	}
	options := []kgo.Opt{kgo.SeedBrokers(r.node.Broker()), kgo.ConsumePartitions(from)}
	if r.slow {
		options = append(options, kgo.FetchMaxPartitionBytes(256<<10))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	// Hot records keep coming, so only cold ones show that the replay is alive.
	for deadline := time.Now().Add(harness.Patience); !done(); {
		poll, cancel := context.WithDeadline(ctx, deadline)
		fetches, before := client.PollFetches(poll), r.left
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("at offsets %v, and %d of the hot partition: %w", r.next, r.nextHot, err)
		}
		for record := range fetches.RecordsAll() {
			if !r.accept(record) {
				return fmt.Errorf("the record at %d of %s/%d is not the one that is due", record.Offset, record.Topic, record.Partition)
			}
		}
		if r.left < before {
			deadline = time.Now().Add(harness.Patience)
			if r.slow {
				<-time.After(dawdle)
			}
		}
	}
	return nil
}

func (r *crowdReader) accept(record *kgo.Record) bool {
	if record.Topic == "hot" {
		r.nextHot++
		return record.Offset == r.nextHot-1 && string(record.Value) == strconv.FormatInt(record.Offset, 10)
	}
	due := r.next[record.Partition]
	r.next[record.Partition], r.left = due+1, r.left-1
	r.served.Add(int64(len(record.Value)))
	return record.Offset == due && bytes.Equal(record.Value, r.value(record.Partition, due))
}
