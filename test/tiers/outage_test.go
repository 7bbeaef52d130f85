package tiers

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"varve/objectstore/s3/s3test"
	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

// archived returns a partition whose records are in an S3 bucket and nowhere else.
func archived(t *testing.T, blocks int) (*history, *s3test.Server) {
	bucket := fixture.Bucket(t)
	h := newHistory(t, fixture.Start(t, harness.Options{Store: bucket.URL()}), "cold", fixture.Evicting())
	h.writeBlocks(t, blocks, 0)
	h.AwaitEviction(t)
	return h, bucket
}

func TestANodeStartsAndServesWithTheBucketDown(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]s3test.Outage{"refusing": s3test.Refuse, "hanging": s3test.Hang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bucket := fixture.Bucket(t)
			bucket.SetOutage(outage)
			h := newHistory(t, fixture.Start(t, harness.Options{Store: bucket.URL()}), "outage", fixture.Evicting())
			h.writeBlocks(t, 3, 0)
			h.restart(t)
			h.writeBlocks(t, 2, 0)
			h.requireContent(t)
			require.Zero(t, h.Offset(t, fixture.EarliestLocal), "what is not archived must stay")

			bucket.SetOutage(s3test.Up)
			h.AwaitEviction(t)
			require.Equal(t, h.end-1, h.Offset(t, fixture.LatestTiered))

			// Now there is an archive, which a start must not need either.
			bucket.SetOutage(outage)
			h.crash(t)
			tail := h.end
			h.writeBlocks(t, 2, 0)
			h.requireFetch(t, tail, 1<<20)
			require.Zero(t, h.Offset(t, fixture.Earliest))
			cold := h.Fetch(t, 0, 1<<20)
			require.Empty(t, cold.RecordBatches)
			require.Contains(t, []error{nil, kerr.KafkaStorageError}, kerr.ErrorForCode(cold.ErrorCode), "a consumer must simply try again")

			bucket.SetOutage(s3test.Up)
			h.AwaitEviction(t)
			h.requireContent(t)
		})
	}
}

func TestTwentyDefaultConsumersShareEachDownloadFromASlowBucket(t *testing.T) {
	t.Parallel()
	const consumers, blocks = 20, 6
	h, bucket := archived(t, blocks)
	h.restart(t)
	bucket.ResetCounts()
	bucket.SetDelay(2 * time.Second)

	ctx := fixture.Context(t)
	var group errgroup.Group
	got := make([][]*kgo.Record, consumers)
	for i := range got {
		consumer := fixture.Client(t, h.node, kgo.ConsumeTopics(h.Topic))
		group.Go(func() error {
			for len(got[i]) < blocks {
				fetches := consumer.PollFetches(ctx)
				if err := fetches.Err(); err != nil {
					return err
				}
				got[i] = append(got[i], fetches.Records()...)
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())

	for offset, b := range h.batches {
		require.NoError(t, b.Records(func(want batch.Record) bool {
			for i, records := range got {
				require.Equal(t, batch.Checksum(want.Value), batch.Checksum(records[offset].Value), "consumer %d at offset %d", i, offset)
			}
			return true
		}))
	}
	for download, times := range bucket.Downloads() {
		allowed := 1
		if strings.HasPrefix(download.Name, "manifests/") { // the new leader reads the root too, for a commit of its own
			allowed++
		}
		require.LessOrEqual(t, times, allowed, "the downloads of %+v", download)
	}
	require.InEpsilon(t, blocks*blockBytes, bucket.Counts().BytesDownloaded, 0.2, "the bytes downloaded")
}

// The bucket never answers and the fetch may wait for an hour, so a reply can only be one that did not wait.
func TestAColdPartitionDoesNotDelayAHotOne(t *testing.T) {
	t.Parallel()
	cold, bucket := archived(t, 2)
	hot := newHistory(t, cold.node, "hot", nil)
	bucket.SetOutage(s3test.Hang)
	bucket.ResetCounts()

	fetchBoth := func(hotOffset int64) harness.Pending {
		request := cold.FetchRequest(0, 1<<20)
		request.Topics = append(request.Topics, hot.FetchRequest(hotOffset, 1<<20).Topics...)
		request.MaxWaitMillis = int32(time.Hour.Milliseconds())
		pending, err := cold.Conn.Send(request)
		require.NoError(t, err)
		return pending
	}
	requireBatches := func(pending harness.Pending, want map[string]batch.Batch) {
		response, err := cold.Conn.Receive(pending)
		require.NoError(t, err)
		topics := response.(*kmsg.FetchResponse).Topics
		require.Len(t, topics, 2)
		for _, topic := range topics {
			got := topic.Partitions[0]
			require.NoError(t, kerr.ErrorForCode(got.ErrorCode), topic.Topic)
			require.Equal(t, batch.Checksum(want[topic.Topic]), batch.Checksum(got.RecordBatches[:min(len(got.RecordBatches), len(cold.batches[0]))]),
				"%d bytes of %s", len(got.RecordBatches), topic.Topic)
		}
	}

	waiting := fetchBoth(0)
	fixture.Eventually(t, func(t require.TestingT) { require.Positive(t, bucket.Counts().Gets) })
	hot.writeBlocks(t, 1, 0)
	requireBatches(waiting, map[string]batch.Batch{"hot": hot.batches[0]})
	requireBatches(fetchBoth(0), map[string]batch.Batch{"hot": hot.batches[0]})

	waiting = fetchBoth(hot.end)
	bucket.SetOutage(s3test.Up)
	requireBatches(waiting, map[string]batch.Batch{"cold": cold.batches[0]})
}
