package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"varve/objectstore"
	"varve/objectstore/s3/s3test"
	"varve/test/harness"
)

// The bucket during a replay: about what one connection to a cloud's store gives on a bad day.
const (
	bucketDelay = 50 * time.Millisecond
	bucketRate  = 20 * mib
	// referenceBytes is long enough that the first-byte delay costs the single connection only 3%.
	referenceBytes = 32 * mib
)

// measureReplay times a default consumer on a partition that is only in a slow bucket.
func measureReplay(ctx context.Context, l *lab) ([]row, error) {
	node, bucket, err := l.startTieredNode()
	if err != nil {
		return nil, err
	}
	topic, err := createTopic(ctx, node.Broker(), l.load, nil)
	if err != nil {
		return nil, err
	}
	if err := topic.produce(ctx); err != nil {
		return nil, err
	}
	if err := topic.evict(ctx); err != nil {
		return nil, err
	}
	bucket.SetDelay(bucketDelay)
	bucket.SetRate(bucketRate)

	var single, replay, first, downloaded, requests, cpu samples
	served := float64(l.load.bytes())
	for range min(l.rounds, slowRounds) {
		rate, err := oneConnection(ctx, bucket)
		if err != nil {
			return nil, err
		}
		if err := restartCold(node); err != nil {
			return nil, err
		}
		before, err := settledCPU(ctx, node.PID())
		if err != nil {
			return nil, err
		}
		bucket.ResetCounts()
		toFirst, toLast, err := topic.replay(ctx)
		if err != nil {
			return nil, err
		}
		after, err := settledCPU(ctx, node.PID())
		if err != nil {
			return nil, err
		}
		counts := bucket.Counts()
		if counts.BytesDownloaded < l.load.records()*valueBytes {
			return nil, fmt.Errorf("only %d bytes were downloaded, so the cache was not cold", counts.BytesDownloaded)
		}
		single, replay = append(single, rate), append(replay, served/mib/toLast.Seconds())
		first, cpu = append(first, toFirst.Seconds()), append(cpu, (after-before).Seconds()*gib/served)
		downloaded = append(downloaded, float64(counts.BytesDownloaded)/served)
		requests = append(requests, float64(counts.Requests)*gib/served)
	}
	return []row{
		{name: "one connection to the slow bucket", unit: "MiB/s", samples: single},
		{name: "cold replay", unit: "MiB/s", samples: replay},
		{"cold replay, over one connection", "x", replay.over(single), atLeast(6)},
		{"cold replay: downloaded over served", "x", downloaded, atMost(1.2)},
		{name: "cold replay: first record", unit: "s", samples: first},
		{name: "cold replay: requests to the bucket", unit: "a GiB", samples: requests},
		{name: "cold replay: CPU", unit: "s/GiB", samples: cpu},
	}, nil
}

// restartCold leaves the node with nothing of the archive in memory or on disk.
func restartCold(node *harness.Node) error {
	if err := node.Stop(); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(node.DataDir, "cache")); err != nil {
		return err
	}
	return node.Start()
}

// oneConnection returns the MiB a second of a single GET from the largest object.
func oneConnection(ctx context.Context, bucket *s3test.Server) (float64, error) {
	objects, err := bucket.Objects()
	if err != nil {
		return 0, err
	}
	largest := slices.MaxFunc(objects, func(a, b objectstore.Object) int { return cmp.Compare(a.Size, b.Size) })
	path := url.URL{Path: "/" + s3test.Bucket + "/" + largest.Name}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, bucket.Endpoint()+path.EscapedPath(), nil)
	if err != nil {
		return 0, err
	}
	size := min(largest.Size, referenceBytes)
	request.Header.Set("Range", fmt.Sprintf("bytes=0-%d", size-1))
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if _, err := io.CopyN(io.Discard, response.Body, size); err != nil {
		return 0, fmt.Errorf("reading %s: %s: %w", largest.Name, response.Status, err)
	}
	return float64(size) / mib / time.Since(began).Seconds(), nil
}

// replay reads and checks every record with franz-go at its defaults. The times include connecting.
func (t *topic) replay(ctx context.Context) (toFirst, toLast time.Duration, err error) {
	began := time.Now()
	client, err := kgo.NewClient(kgo.SeedBrokers(t.broker), kgo.ConsumeTopics(t.name))
	if err != nil {
		return 0, 0, err
	}
	defer client.Close()
	for next := int64(0); next < t.load.records(); {
		poll, cancel := context.WithTimeout(ctx, harness.Patience)
		fetches := client.PollFetches(poll)
		cancel()
		if err := fetches.Err(); err != nil {
			return 0, 0, fmt.Errorf("at offset %d: %w", next, err)
		}
		for record := range fetches.RecordsAll() {
			if record.Offset != next || !bytes.Equal(record.Value, t.load.value(next)) {
				return 0, 0, fmt.Errorf("record %d, at offset %d, is not what was produced", next, record.Offset)
			}
			if next++; next == 1 {
				toFirst = time.Since(began)
			}
		}
	}
	return toFirst, time.Since(began), nil
}
