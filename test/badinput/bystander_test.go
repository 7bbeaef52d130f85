package badinput

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

// bystander is a well-behaved producer and consumer. They never reconnect or retry, so any disturbance shows.
type bystander struct {
	producer, consumer fixture.Partition
	end                int64
}

// startBeside starts a node and a bystander on partition 0 of a new topic.
func startBeside(t *testing.T, topic string, partitions int32) (*harness.Node, *bystander) {
	node := fixture.Start(t, harness.Options{})
	fixture.CreateTopic(t, node, topic, partitions, nil)
	return node, &bystander{producer: fixture.Open(t, node, topic, 0), consumer: fixture.Open(t, node, topic, 0)}
}

// run runs a subtest while the consumer waits in a long poll, and then has the producer write. The write must get the
// next offset and be all that the consumer sees, so the subtest can have added nothing to the partition.
func (b *bystander) run(t *testing.T, name string, misbehave func(t *testing.T)) {
	t.Run(name, func(t *testing.T) {
		request := b.consumer.FetchRequest(b.end, 1<<20)
		request.MaxWaitMillis = int32(harness.Patience.Milliseconds())
		poll, err := b.consumer.Conn.Send(request)
		require.NoError(t, err)
		defer func() {
			sent, want := batchOf(name), b.end
			got := b.producer.Append(t, sent)
			b.end = got + 1
			response, err := b.consumer.Conn.Receive(poll)
			require.NoError(t, err)
			require.Equal(t, want, got, "the offset of the next good write")
			fetched := response.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
			require.Equal(t, []byte(sent[checksumAt:]), fetched[min(checksumAt, len(fetched)):])
		}()
		misbehave(t)
	})
}

// checksumAt is where a batch's checksum is. The broker fills in the fields before it.
const checksumAt = 17

func batchOf(values ...string) batch.Batch {
	var records []batch.Record
	for _, value := range values {
		records = append(records, batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)})
	}
	return batch.Build(records...)
}

func requireCode(t *testing.T, want *kerr.Error, got int16) {
	t.Helper()
	require.ErrorIs(t, kerr.ErrorForCode(got), want)
}
