package transactions

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// Each batch fills a segment, so the aborted transaction's marker comes several segments after its first record.
// Another transaction, begun at the seam and left open, keeps the archive from going past it.
func TestAbortIsInvisibleWhereverTheSeamFalls(t *testing.T) {
	s := newSite(t, 1, nil)
	large := func(value string) string { return value + strings.Repeat(" ", 900) }
	plain := s.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	type history struct {
		topic  string
		holder *producer
		// visible is by offset, and is empty for what a reader must not get.
		visible []string
	}
	var histories []*history
	for seam := range 7 {
		h := &history{topic: fmt.Sprint("seam-", seam)}
		histories = append(histories, h)
		s.place(h.topic, harness.Settings{"segment.bytes": "1024", "local.retention.ms": "1", "varve.archive.lag.ms": "100"}, 1)
		aborting := s.producer(h.topic, flow(seam%2 == 0), longEnough)
		h.holder = s.producer(h.topic+"-holder", flow(true), longEnough)
		for i, step := range []string{"before", "aborted", "between", "aborted", "aborted", "marker", "after"} {
			if i == seam {
				h.holder.write(h.topic, large("held"))
				h.visible = append(h.visible, large("held"))
			}
			switch h.visible = append(h.visible, ""); step {
			case "aborted":
				aborting.write(h.topic, large(step))
			case "marker":
				aborting.abort()
				aborting.awaitState("CompleteAbort")
			default:
				h.visible[len(h.visible)-1] = large(step)
				require.NoError(t, plain.ProduceSync(fixture.Context(t), &kgo.Record{Topic: h.topic, Value: []byte(large(step))}).FirstErr())
			}
		}
	}
	for seam, h := range histories {
		partition := fixture.Open(t, s.Node(1), h.topic, 0)
		fixture.Eventually(t, func(t require.TestingT) { require.EqualValues(t, seam, partition.Offset(t, fixture.EarliestLocal)) })
		fixture.AlterTopic(t, s.Node(1), h.topic, harness.Settings{"remote.log.copy.disable": "true", "local.retention.ms": "-2"})
		h.holder.commit()
	}
	check := func(leader *harness.Node) {
		for seam, h := range histories {
			for from := range h.visible {
				var want []string
				for _, value := range h.visible[from:] {
					if value != "" {
						want = append(want, value)
					}
				}
				require.Equal(t, want, s.committed(h.topic, int64(from)), "%s from offset %d", h.topic, from)
			}
			require.EqualValues(t, seam, fixture.Open(t, leader, h.topic, 0).Offset(t, fixture.EarliestLocal))
		}
	}
	check(s.Node(1))

	heir, moves := s.addBroker(), kadm.AlterPartitionAssignmentsReq{}
	for _, h := range histories {
		moves.Assign(h.topic, 0, []int32{heir.ID})
	}
	moved, err := kadm.NewClient(plain).AlterPartitionAssignments(fixture.Context(t), moves)
	require.NoError(t, err)
	require.NoError(t, moved.Error())
	for _, h := range histories {
		fixture.Open(t, heir, h.topic, 0)
	}
	check(heir)
}
