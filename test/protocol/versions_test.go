package protocol

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

// keepAll spares these records, which bear times of 1970, from retention.
var keepAll = harness.Settings{"retention.ms": "-1"}

func record(timestamp int64, value string) batch.Batch {
	return batch.Build(batch.Record{Timestamp: timestamp, Value: []byte(value)})
}

func valuesOf(t *testing.T, data []byte) (values []string) {
	for len(data) > 0 {
		b, rest, err := batch.Cut(data)
		require.NoError(t, err)
		require.NoError(t, b.Records(func(r batch.Record) bool {
			values = append(values, string(r.Value))
			return true
		}))
		data = rest
	}
	return values
}

func TestDataPathAtEveryVersion(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	id := fixture.CreateTopic(t, node, "orders", 1, keepAll)
	p := fixture.Open(t, node, "orders", 0)

	var want []string
	for version := int16(3); version <= 13; version++ {
		request := p.ProduceRequest(record(int64(100*version), fmt.Sprint(version)))
		request.Topics[0].TopicID = id
		topic := fixture.Do[*kmsg.ProduceResponse](t, p.Conn, version, request).Topics[0]
		require.Equal(t, version >= 13, topic.TopicID == id)
		require.Zero(t, topic.Partitions[0].ErrorCode)
		require.EqualValues(t, len(want), topic.Partitions[0].BaseOffset)
		require.EqualValues(t, -1, topic.Partitions[0].LogAppendTime)
		want = append(want, fmt.Sprint(version))
	}
	for version := int16(4); version <= 18; version++ {
		request := p.FetchRequest(2, 1<<20)
		request.Topics[0].TopicID = id
		got := fixture.Do[*kmsg.FetchResponse](t, p.Conn, version, request).Topics[0].Partitions[0]
		require.Equal(t, want[2:], valuesOf(t, got.RecordBatches))
		require.Equal(t, []int64{11, 11}, []int64{got.HighWatermark, got.LastStableOffset})

		request.Topics[0].Topic, request.Topics[0].TopicID = "missing", [16]byte{1}
		unknown := map[bool]*kerr.Error{false: kerr.UnknownTopicOrPartition, true: kerr.UnknownTopicID}[version >= 13]
		require.Equal(t, unknown.Code, fixture.Do[*kmsg.FetchResponse](t, p.Conn, version, request).Topics[0].Partitions[0].ErrorCode)
	}
	for version := int16(1); version <= 11; version++ {
		for _, c := range []struct {
			timestamp, offset int64
			since             int16
		}{{-1, 11, 1}, {-2, 0, 1}, {450, 2, 1}, {1301, -1, 1}, {-3, 10, 7}, {-4, 0, 8}, {-5, -1, 9}, {-6, 0, 11}, {-7, -1, 99}} {
			asked := kmsg.NewListOffsetsRequestTopicPartition()
			asked.Timestamp = c.timestamp
			request := kmsg.NewPtrListOffsetsRequest()
			request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: "orders", Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}}
			got := fixture.Do[*kmsg.ListOffsetsResponse](t, p.Conn, version, request).Topics[0].Partitions[0]
			if version < c.since {
				require.Equal(t, kerr.UnsupportedVersion.Code, got.ErrorCode)
				continue
			}
			require.Equal(t, []int64{0, c.offset}, []int64{int64(got.ErrorCode), got.Offset}, "v%d at %d", version, c.timestamp)
		}
	}
	for version := range int16(3) {
		request := kmsg.NewPtrDeleteRecordsRequest()
		request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: "orders", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{
			{Offset: int64(version) + 1}, {Offset: 12}, {Partition: 1}}}}
		got := fixture.Do[*kmsg.DeleteRecordsResponse](t, p.Conn, version, request).Topics[0].Partitions
		require.Equal(t, []int16{0, kerr.OffsetOutOfRange.Code, kerr.UnknownTopicOrPartition.Code}, []int16{got[0].ErrorCode, got[1].ErrorCode, got[2].ErrorCode})
		require.EqualValues(t, version+1, got[0].LowWatermark)
		require.Equal(t, kerr.OffsetOutOfRange.Code, p.Fetch(t, int64(version), 100).ErrorCode)
	}
}

func TestApiVersions(t *testing.T) {
	t.Parallel()
	conn := fixture.Dial(t, fixture.Start(t, harness.Options{}))
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "test", "1.0"
	for version := range int16(6) {
		got := fixture.Do[*kmsg.ApiVersionsResponse](t, conn, version, request)
		require.Zero(t, got.ErrorCode)
		require.Equal(t, kmsg.ApiVersionsResponseApiKey{ApiKey: 0, MinVersion: 0, MaxVersion: 13}, got.ApiKeys[0])
	}
	request.ClusterID, request.NodeID = new("another"), 1
	require.Equal(t, kerr.RebootstrapRequired.Code, fixture.Do[*kmsg.ApiVersionsResponse](t, conn, 5, request).ErrorCode)
	request.ClientSoftwareName = "no spaces"
	require.Equal(t, kerr.InvalidRequest.Code, fixture.Do[*kmsg.ApiVersionsResponse](t, conn, 3, request).ErrorCode)

	frame := kmsg.NewRequestFormatter().AppendRequest(nil, request, 77)
	binary.BigEndian.PutUint16(frame[6:], 99)
	_, err := conn.Write(frame)
	require.NoError(t, err)
	reply, err := conn.ReadFrame()
	require.NoError(t, err)
	require.Equal(t, []byte{0, 0, 0, 77, 0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, 5}, reply, "version 0's layout, with the range to try")
}

func TestProducerIDsAndEpochsAcrossRestarts(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	fixture.CreateTopic(t, node, "orders", 1, keepAll)
	ids := map[int64]bool{}
	var epochs []int32
	for life := range int64(3) {
		p := fixture.Open(t, node, "orders", 0)
		for version := range int16(6) {
			got := fixture.Do[*kmsg.InitProducerIDResponse](t, p.Conn, version, kmsg.NewPtrInitProducerIDRequest())
			require.Zero(t, got.ErrorCode)
			require.False(t, ids[got.ProducerID], "producer id %d was given twice", got.ProducerID)
			ids[got.ProducerID] = true
		}
		require.Equal(t, life, p.Append(t, record(1, "v")))
		epochs = append(epochs, p.Find(t, fixture.Latest).LeaderEpoch)
		node.Kill()
		require.NoError(t, node.Start())
	}
	p := fixture.Open(t, node, "orders", 0)
	current := p.Find(t, fixture.Latest).LeaderEpoch
	for version := int16(2); version <= 4; version++ {
		ask := func(current, epoch int32) []int64 {
			request := kmsg.NewPtrOffsetForLeaderEpochRequest()
			request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: "orders", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{
				{CurrentLeaderEpoch: current, LeaderEpoch: epoch}}}}
			got := fixture.Do[*kmsg.OffsetForLeaderEpochResponse](t, p.Conn, version, request).Topics[0].Partitions[0]
			return []int64{int64(got.ErrorCode), int64(got.LeaderEpoch), got.EndOffset}
		}
		for life, epoch := range epochs {
			require.Equal(t, []int64{0, int64(epoch), int64(life) + 1}, ask(current, epoch))
		}
		require.Equal(t, []int64{0, int64(current), 3}, ask(-1, current))
		require.Equal(t, []int64{0, -1, -1}, ask(-1, current+1))
		require.EqualValues(t, kerr.FencedLeaderEpoch.Code, ask(current-1, 0)[0])
		require.EqualValues(t, kerr.UnknownLeaderEpoch.Code, ask(current+1, 0)[0])
	}
}

func TestPipelinedRequestsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	fixture.CreateTopic(t, node, "orders", 1, keepAll)
	p := fixture.Open(t, node, "orders", 0)
	var pending []harness.Pending
	var want []string
	var offsets []int64
	for i := range 300 {
		request := p.ProduceRequest(record(1, fmt.Sprint(i)))
		request.Acks = []int16{-1, 1, 0, 1, -1}[i%5]
		sent, err := p.Conn.Send(request)
		require.NoError(t, err)
		if want = append(want, fmt.Sprint(i)); request.Acks != 0 {
			pending, offsets = append(pending, sent), append(offsets, int64(i))
		}
	}
	fetch, err := p.Conn.Send(p.FetchRequest(0, 1<<20))
	require.NoError(t, err)
	for i, sent := range pending {
		reply, err := p.Conn.Receive(sent)
		require.NoError(t, err)
		require.Equal(t, offsets[i], reply.(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset)
	}
	reply, err := p.Conn.Receive(fetch)
	require.NoError(t, err)
	require.Equal(t, want, valuesOf(t, reply.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches))
}
