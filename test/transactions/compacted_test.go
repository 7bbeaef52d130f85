package transactions

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestOutcomesAndTheCoordinatorsStateSurviveCompaction(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1, harness.Settings{"log.cleaner.backoff.ms": "50", "transaction.state.log.segment.bytes": "1024"})
	topics := []string{"local", "tiered"}
	for _, topic := range topics {
		s.place(topic, harness.Settings{"cleanup.policy": "compact", "segment.ms": "200", "min.cleanable.dirty.ratio": "0",
			"remote.storage.enable": strconv.FormatBool(topic == "tiered")}, 1)
	}
	node, ctx := s.Node(1), fixture.Context(t)
	transact := func(from, until int) (producerID int64) {
		client := s.client(kgo.TransactionalID("pricer"))
		defer client.Close()
		for n := from; n < until; n++ {
			require.NoError(t, client.BeginTransaction())
			for _, topic := range topics {
				record := &kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte(strconv.Itoa(n))}
				require.NoError(t, client.ProduceSync(ctx, record).FirstErr())
				producerID = record.ProducerID
			}
			require.NoError(t, client.EndTransaction(ctx, n%2 == 0))
		}
		return producerID
	}
	requireOnly := func(value string) {
		for _, topic := range topics {
			fixture.Eventually(t, func(t require.TestingT) { require.Equal(t, []string{value}, s.committed(topic, 0), topic) })
		}
	}

	before := transact(0, 20)
	requireOnly("18") // 19 was aborted, and must not displace it
	fixture.Eventually(t, func(t require.TestingT) {
		compacted := map[string]bool{}
		for name := range node.Segments() {
			if strings.Contains(filepath.Base(name), "-") {
				compacted[filepath.Dir(name)] = true
			}
		}
		require.Len(t, compacted, 2, "the local topic and the coordinator's log")
	})
	node.Kill()
	require.NoError(t, node.Start())
	require.Equal(t, before, transact(20, 22))
	requireOnly("20")
}
