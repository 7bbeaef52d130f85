package limits

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

func TestSmallRequestsCannotAskForMuch(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	id := fixture.CreateTopic(t, node, "t", 1, nil)
	p := fixture.Open(t, node, "t", 0)

	t.Run("one id under many names", func(t *testing.T) {
		request := new(kmsg.MetadataRequest)
		for i := range 100 {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{TopicID: id, Topic: new(strconv.Itoa(i))})
		}
		require.Len(t, fixture.Do[*kmsg.MetadataResponse](t, p.Conn, 12, request).Topics, 1)
	})
	t.Run("a pattern of repetitions", func(t *testing.T) {
		request := &kmsg.ListTransactionsRequest{TransactionalIDPattern: new("(?:" + strings.Repeat("a", 3000) + "){1000}")}
		require.Equal(t, kerr.InvalidRegularExpression.Code, fixture.Do[*kmsg.ListTransactionsResponse](t, p.Conn, 2, request).ErrorCode)
	})
	t.Run("many batches that expand", func(t *testing.T) {
		bomb, err := batch.Batch(batchOf(7 * mib)).WithCodec(batch.Zstd)
		require.NoError(t, err)
		request := p.ProduceRequest(bomb)
		request.Acks, request.TimeoutMillis = 1, 0
		request.Topics[0].Partitions = slices.Repeat(request.Topics[0].Partitions, 20_000)
		var codes []int16
		var appended int64
		for _, answer := range fixture.Do[*kmsg.ProduceResponse](t, p.Conn, fixture.ProduceVersion, request).Topics[0].Partitions {
			if codes = append(codes, answer.ErrorCode); answer.ErrorCode == 0 {
				appended++
			}
		}
		require.Equal(t, []int16{0, kerr.RequestTimedOut.Code}, slices.Compact(codes))
		require.Equal(t, appended, p.Append(t, batchOf(1)))
	})
}

func TestNewConnectionsAreNotServedWhileMuchIsOwed(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	fixture.CreateTopic(t, node, "t", 1, nil)
	fixture.Open(t, node, "t", 0).Append(t, batchOf(300_000))
	const connections, served = 30, 17 // the first, and the latecomers
	// crowd sends a request on each new connection, and returns the first few replies, which nothing held.
	crowd := func(t *testing.T, key string, request func(fixture.Partition) kmsg.Request) (replies []kmsg.Response) {
		var partitions []fixture.Partition
		for range connections {
			partitions = append(partitions, fixture.Open(t, node, "t", 0))
		}
		setQuota(t, node, key, 1000)
		arrived := make(chan kmsg.Response, connections)
		for _, p := range partitions {
			go func() {
				reply, _ := p.Conn.Do(request(p))
				arrived <- reply
			}()
		}
		for range (connections - served) / 2 {
			replies = append(replies, <-arrived)
		}
		return replies
	}
	t.Run("fetch", func(t *testing.T) {
		require.True(t, slices.ContainsFunc(crowd(t, "consumer_byte_rate", func(p fixture.Partition) kmsg.Request { return p.FetchRequest(0, mib) }), func(r kmsg.Response) bool {
			reply := r.(*kmsg.FetchResponse)
			answer := reply.Topics[0].Partitions[0]
			return answer.ErrorCode == 0 && len(answer.RecordBatches) == 0 && answer.HighWatermark == 1 && reply.ThrottleMillis > 10_000
		}))
	})
	t.Run("produce", func(t *testing.T) {
		require.True(t, slices.ContainsFunc(crowd(t, "producer_byte_rate", func(p fixture.Partition) kmsg.Request { return p.ProduceRequest(batchOf(300_000)) }), func(r kmsg.Response) bool {
			reply := r.(*kmsg.ProduceResponse)
			return reply.Topics[0].Partitions[0].ErrorCode == kerr.RequestTimedOut.Code && reply.ThrottleMillis > 10_000
		}))
	})
}
