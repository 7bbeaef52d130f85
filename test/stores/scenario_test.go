package stores

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/objectstore"
	"varve/objectstore/gcs/gcstest"
	"varve/objectstore/storetest"
	"varve/objectstore/storeurl"
	"varve/test/fixture"
	"varve/test/harness"
)

// The tests open the stores too, and so need the nodes' dummy credentials.
func TestMain(m *testing.M) {
	dummy := harness.Environ()
	os.Clearenv()
	for _, variable := range dummy {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func TestFolder(t *testing.T) {
	t.Parallel()
	produceEvictReplayRestore(t, "file://"+t.TempDir())
}

func TestFakeGCS(t *testing.T) {
	t.Parallel()
	produceEvictReplayRestore(t, gcstest.Start(t).URL())
}

const (
	topic      = "events"
	partitions = 2
	// records of about 2 KiB fill several segments of each partition.
	records = 3000
)

// written is the value at each offset of each partition.
type written [partitions][]string

func (w *written) produce(t *testing.T, node *harness.Node, count int) {
	random := rand.New(rand.NewPCG(uint64(len(w[0])), 0))
	var all []*kgo.Record
	for i := range count {
		value := fmt.Sprintf("%d %s", i, strings.Repeat(fmt.Sprint(random.Uint64()), random.IntN(200)))
		all = append(all, &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: []byte(value)})
		w[i%partitions] = append(w[i%partitions], value)
	}
	producer := fixture.Client(t, node, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	require.NoError(t, producer.ProduceSync(fixture.Context(t), all...).FirstErr())
	for index := range int32(partitions) {
		fixture.Open(t, node, topic, index).AwaitEviction(t)
	}
}

func (w *written) requireServedBy(t *testing.T, node *harness.Node) {
	var got written
	for _, record := range fixture.Poll(t, fixture.Client(t, node, kgo.ConsumeTopics(topic)), len(w[0])+len(w[1])) {
		require.EqualValues(t, len(got[record.Partition]), record.Offset)
		got[record.Partition] = append(got[record.Partition], string(record.Value))
	}
	require.True(t, fmt.Sprint(got) == fmt.Sprint(*w), "the records differ")
}

func awaitSavedOffsets(t *testing.T, store, group string) {
	bucket, err := storeurl.Open(t.Context(), store)
	require.NoError(t, err)
	fixture.Eventually(t, func(c require.TestingT) {
		names, err := storetest.List(t, bucket, "catalog/offsets/", "")
		require.NoError(c, err)
		require.True(c, slices.ContainsFunc(names, func(name string) bool {
			saved, _ := storetest.Read(t, bucket, name, 0, objectstore.ToEnd)
			return bytes.Contains(saved, []byte(group))
		}))
	})
}

func produceEvictReplayRestore(t *testing.T, store string) {
	options := harness.Options{Store: store, Settings: harness.Settings{"varve.catalog.interval.ms": "100", "varve.archive.delete.delay.ms": "500"}}
	varve := func(args ...string) string {
		return fixture.Output(t, "", append([]string{fixture.Binary(t)}, args...)...)
	}
	node := fixture.Start(t, options)
	varve("cluster", "self-test", "--brokers", node.Broker())

	settings := fixture.Evicting()
	settings["segment.bytes"], settings["varve.archive.compression"] = "1048576", "zstd"
	fixture.CreateTopic(t, node, topic, partitions, settings)
	var w written
	w.produce(t, node, records)
	w.requireServedBy(t, node)
	require.Equal(t, strings.Join(w[1], "\n")+"\n", varve("archive", "cat", topic, "--partition", "1", "--store", store))

	var position kadm.Offsets
	position.AddOffset(topic, 0, 77, -1)
	require.NoError(t, fixture.Admin(t, node).CommitAllOffsets(fixture.Context(t), "readers", position))
	awaitSavedOffsets(t, store, "readers")
	node.Kill()

	w.requireServedBy(t, fixture.Start(t, harness.Options{Verb: "replay", Store: store}))

	node = fixture.Start(t, fixture.Restoring(options, 1))
	w.requireServedBy(t, node)
	offsets, err := fixture.Admin(t, node).FetchOffsets(fixture.Context(t), "readers")
	require.NoError(t, err)
	require.EqualValues(t, 77, offsets[topic][0].At)
	w.produce(t, node, 10)
	w.requireServedBy(t, node)

	varve("cluster", "resume-retention", "--yes", "--brokers", node.Broker())
	fixture.Eventually(t, func(c require.TestingT) {
		var report struct {
			Damage, Orphans []any
			Live, Garbage   struct{ Objects int }
		}
		require.NoError(c, json.Unmarshal([]byte(fixture.Run(t, "", fixture.Binary(t), "archive", "verify", "--json", "--store", store).Stdout), &report))
		require.Empty(c, append(report.Damage, report.Orphans...))
		require.Positive(c, report.Live.Objects)
		require.Zero(c, report.Garbage.Objects)
	})
}
