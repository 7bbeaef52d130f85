package tiers

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
	"varve/wire/kafka"
)

var seed = flag.Uint64("seed", 1, "the seed of the workload that must read the same from every tier")

const (
	rounds          = 4
	batchesPerRound = 80
	probesPerRound  = 25
	// rememberedBatches is how many of a producer's latest batches a broker must know again.
	rememberedBatches = 5
)

// Every configuration gets the same writes and is held to the same model, so all of them read alike.
func TestOneWorkloadReadsTheSameEverywhere(t *testing.T) {
	t.Parallel()
	local := harness.Settings{"remote.storage.enable": "false"}
	straddling := harness.Settings{"local.retention.bytes": segmentBytes}

	for name, c := range map[string]struct {
		node, topic    harness.Settings
		evict, restart bool
	}{
		"local":                {topic: local},
		"local with restarts":  {topic: local, restart: true},
		"tiered":               {topic: fixture.Evicting(), evict: true},
		"tiered with restarts": {topic: fixture.Evicting(), evict: true, restart: true},
		"tiny cache":           {node: harness.Settings{"varve.cache.bytes": "1"}, topic: fixture.Evicting(), evict: true},
		"moving between tiers": {topic: straddling, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			t.Logf("-seed %d", *seed)
			w := newWorkload(t, newHistory(t, fixture.Start(t, harness.Options{Settings: c.node}), "workload", c.topic))
			for round := range rounds {
				w.writeRound(t)
				if c.evict {
					w.AwaitEviction(t)
				}
				if round > 0 {
					w.deleteRecords(t)
				}
				if c.restart {
					[]func(*testing.T){w.crash, w.restart}[round%2](t)
				}
				w.requireContent(t)
				w.requireSeeks(t)
				w.requireTimes(t)
				w.requireEpochs(t)
				w.requireDeduplication(t)
			}
			if c.restart {
				require.Greater(t, w.batches[len(w.batches)-1].LeaderEpoch(), w.batches[0].LeaderEpoch(), "restarts must bring new epochs")
			}
		})
	}
}

type workload struct {
	*history
	random    *rand.Rand
	clock     int64
	producers []*producer
}

type producer struct {
	id       int64
	epoch    int16
	sequence int32
	latest   []sent
}

type sent struct {
	batch  batch.Batch
	offset int64
}

func newWorkload(t *testing.T, h *history) *workload {
	w := &workload{history: h, random: rand.New(rand.NewPCG(*seed, 0)), clock: time.Now().Add(-6 * time.Hour).UnixMilli()}
	for range 3 {
		fixture.Eventually(t, func(t require.TestingT) {
			given := fixture.Do[*kmsg.InitProducerIDResponse](t, h.Conn, 4, kmsg.NewPtrInitProducerIDRequest())
			require.NoError(t, kerr.ErrorForCode(given.ErrorCode))
			w.producers = append(w.producers, &producer{id: given.ProducerID, epoch: given.ProducerEpoch})
		})
	}
	return w
}

func (w *workload) writeRound(t *testing.T) {
	// The first producer falls silent after one round, so that only old state can recognise its retries.
	active := w.producers[min(len(w.batches), 1):]
	for range batchesPerRound {
		b := w.newBatch(t)
		if w.random.IntN(3) == 0 {
			w.write(t, b)
			continue
		}
		p := active[w.random.IntN(len(active))]
		b.SetProducer(p.id, p.epoch, p.sequence)
		p.sequence += b.Count()
		p.latest = append(p.latest[max(0, len(p.latest)+1-rememberedBatches):], sent{b, w.end})
		w.write(t, b)
		if w.random.IntN(4) == 0 {
			retry := p.latest[w.random.IntN(len(p.latest))]
			require.Equal(t, retry.offset, w.Append(t, retry.batch), "the offset of a retry")
		}
	}
}

// newBatch has any codec, from one record to hundreds, and times that drift forward, repeat, and jump both ways.
func (w *workload) newBatch(t *testing.T) batch.Batch {
	shapes := []struct{ records, valueBytes int }{{1, 10}, {5, 100}, {40, 1000}, {600, 200}, {3, 200_000}}
	shape := shapes[w.random.IntN(len(shapes))]
	records := make([]batch.Record, 1+w.random.IntN(shape.records))
	for i := range records {
		w.clock += w.random.Int64N(3)
		r := batch.Record{Timestamp: w.clock - w.random.Int64N(20)}
		if w.random.IntN(500) == 0 {
			r.Timestamp += w.random.Int64N(6000) - 3000
		}
		if w.random.IntN(2) == 0 {
			r.Key = fmt.Append(nil, w.random.IntN(100))
		}
		for range w.random.IntN(shape.valueBytes) {
			r.Value = append(r.Value, byte(w.random.IntN(64)))
		}
		records[i] = r
	}
	b, err := batch.Build(records...).WithCodec(batch.Codec(w.random.IntN(5)))
	require.NoError(t, err)
	return b
}

// deleteRecords moves the start forward, most often into the middle of a batch.
func (w *workload) deleteRecords(t *testing.T) {
	w.start += w.random.Int64N((w.end - w.start) / 4)
	var offsets kadm.Offsets
	offsets.AddOffset(w.Topic, 0, w.start, -1)
	deleted, err := fixture.Admin(t, w.node).DeleteRecords(fixture.Context(t), offsets)
	require.NoError(t, err)
	require.NoError(t, deleted.Error())
	require.Equal(t, w.start, deleted[w.Topic][0].LowWatermark)
}

func (w *workload) requireSeeks(t *testing.T) {
	for range probesPerRound {
		w.requireFetch(t, w.start+w.random.Int64N(w.end-w.start), 1<<w.random.IntN(22))
	}
}

// found is the answer to a look-up by time.
type found struct {
	Offset, Timestamp int64
	Epoch             int32
}

func (w *workload) requireTimes(t *testing.T) {
	var records []found
	for _, b := range w.from(w.start) {
		require.NoError(t, b.Records(func(r batch.Record) bool {
			if int64(r.Offset) >= w.start {
				records = append(records, found{int64(r.Offset), r.Timestamp, int32(b.LeaderEpoch())})
			}
			return true
		}))
	}
	find := func(timestamp int64) found {
		answer := w.Find(t, timestamp)
		return found{answer.Offset, answer.Timestamp, answer.LeaderEpoch}
	}
	newest := slices.MaxFunc(records, func(a, b found) int { return int(a.Timestamp - b.Timestamp) })
	require.Equal(t, newest, find(fixture.MaxTimestamp), "the record with the latest time")
	require.Equal(t, found{-1, -1, -1}, find(newest.Timestamp+1), "a time after every record")

	times := []int64{0, newest.Timestamp}
	for range probesPerRound {
		times = append(times, records[w.random.IntN(len(records))].Timestamp-w.random.Int64N(2))
	}
	for _, timestamp := range times {
		want := records[slices.IndexFunc(records, func(r found) bool { return r.Timestamp >= timestamp })]
		require.Equal(t, want, find(timestamp), "the first record at or after %d, in a log from %d", timestamp, w.start)
	}
}

func (w *workload) requireEpochs(t *testing.T) {
	ends := map[kafka.LeaderEpoch]int64{w.epoch: w.end}
	for _, b := range w.from(w.start) {
		ends[b.LeaderEpoch()] = int64(b.End())
	}
	for _, epoch := range slices.Sorted(maps.Keys(ends)) {
		partition := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		partition.LeaderEpoch = int32(epoch)
		request := kmsg.NewPtrOffsetForLeaderEpochRequest()
		request.ReplicaID = -1
		request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: w.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{partition}},
		}
		answer := fixture.Do[*kmsg.OffsetForLeaderEpochResponse](t, w.Conn, 4, request).Topics[0].Partitions[0]
		require.NoError(t, kerr.ErrorForCode(answer.ErrorCode))
		require.Equal(t, []int64{int64(epoch), ends[epoch]}, []int64{int64(answer.LeaderEpoch), answer.EndOffset}, "an epoch and its end")
	}
	require.EqualValues(t, w.from(w.start)[0].LeaderEpoch(), w.Find(t, fixture.Earliest).LeaderEpoch, "the epoch of the earliest offset")
}

func (w *workload) requireDeduplication(t *testing.T) {
	for _, p := range w.producers {
		for _, retry := range p.latest {
			require.Equal(t, retry.offset, w.Append(t, retry.batch), "the offset of a late retry")
		}
		skipping := batch.Build(batch.Record{Timestamp: w.clock})
		skipping.SetProducer(p.id, p.epoch, p.sequence+1)
		require.ErrorIs(t, kerr.ErrorForCode(w.Produce(t, skipping).ErrorCode), kerr.OutOfOrderSequenceNumber)
	}
	require.Equal(t, w.end, w.Offset(t, fixture.Latest), "retries must add nothing")
}
