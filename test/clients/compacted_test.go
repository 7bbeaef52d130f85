package clients

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

func TestGoClientsReadACompactedTopic(t *testing.T) {
	t.Parallel()
	for name, tiered := range map[string]bool{"from the bucket": true, "from local disk": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireCompactedIsRead(t, goClients(), tiered)
		})
	}
}

// requireCompactedIsRead has clients read past gaps, batches that have lost some records, and runs of empty batches.
func requireCompactedIsRead(t *testing.T, clients []client, tiered bool) {
	const topic = "compacted"
	node := fixture.Start(t, harness.Options{Settings: harness.Settings{"log.cleaner.backoff.ms": "0"}})
	fixture.CreateTopic(t, node, topic, 1, harness.Settings{"cleanup.policy": "compact", "segment.ms": "200", "min.cleanable.dirty.ratio": "0",
		"remote.storage.enable": fmt.Sprint(tiered)})
	var want []received
	var offset int64
	for round := range 3 {
		// Each write has a producer of its own, whose batch stays when it is empty.
		all := messages(fmt.Sprint(round), 30)
		for _, from := range []int{0, 0, 0, 10} {
			franzProduce(t, node.Broker(), topic, codecs()[round%2], all[from:])
		}
		for i, m := range all {
			at := offset + 60 + int64(i)
			if i >= 10 {
				at += 20
			}
			want = append(want, received{0, at, m})
		}
		offset += 110
	}
	partition := fixture.Open(t, node, topic, 0)
	fixture.Eventually(t, func(t require.TestingT) {
		records := 0
		for next := int64(0); next < offset; {
			for data := partition.Fetch(t, next, 1<<20).RecordBatches; len(data) > 0; data = data[batch.Batch(data).Size():] {
				b := batch.Batch(data)
				records, next = records+int(b.Count()), int64(b.End())
			}
		}
		require.Equal(t, len(want), records)
	})
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, want, c.consume(t, node.Broker(), topic, c.name, len(want)))
		})
	}
}
