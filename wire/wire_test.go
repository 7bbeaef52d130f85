package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
	"varve/wire/segment"
)

func admit(key kmsg.Key, version int16, _ int) (bool, error) {
	request := key.Request()
	request.SetVersion(version)
	return request.IsFlexible(), nil
}

func produceFrame(version int16, records []byte) []byte {
	request := kmsg.NewPtrProduceRequest()
	request.Version, request.Acks, request.TimeoutMillis, request.TransactionID = version, -1, 1500, new("txn")
	topic := kmsg.ProduceRequestTopic{Topic: "orders", TopicID: [16]byte{9}, Partitions: []kmsg.ProduceRequestTopicPartition{
		{Partition: 4, Records: records}, {Partition: 5}}}
	topic.UnknownTags.Set(77, []byte("ignored"))
	request.Topics = append(request.Topics, topic)
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("me")).AppendRequest(nil, request, 42)
}

// sending returns a reader of a connection that sends data and then stays silent.
func sending(t *testing.T, budget *Budget, data []byte) *Reader {
	client, server := net.Pipe()
	t.Cleanup(func() { client.Close() })
	go client.Write(data) //nolint:errcheck // the reader's result is what is tested
	return NewReader(t.Context(), server, policyFor(budget, server))
}

func policyFor(budget *Budget, conn net.Conn) Policy {
	return Policy{Budget: budget, MaxFrameBytes: 100 << 20, Idle: time.Hour, Admit: admit, Evict: func() { conn.Close() }, Rest: func() {}}
}

func TestProduceIsParsedAtEveryVersion(t *testing.T) {
	for version := int16(3); version <= 13; version++ {
		for _, size := range []int{10, 5 * bufferSize} {
			records, budget := bytes.Repeat([]byte{7}, size), NewBudget(1<<20, math.MaxInt64)
			reader := sending(t, budget, produceFrame(version, records))
			frame, err := reader.Next()
			require.NoError(t, err)
			require.Equal(t, Header{kmsg.Produce, version, 42, []byte("me"), version >= 9}, frame.Header)
			request, err := ParseProduce(frame, ProduceRequest{})
			require.NoError(t, err)
			want := ProduceTopic{Name: "orders", Partitions: []ProducePartition{{4, records}, {5, nil}}}
			if version >= FirstProduceByID {
				want.Name, want.ID = "", kafka.TopicID{9}
			}
			require.Equal(t, ProduceRequest{"txn", -1, 1500 * time.Millisecond, []ProduceTopic{want}}, request)

			frame.Body = frame.Body[:len(frame.Body)-2]
			_, err = ParseProduce(frame, ProduceRequest{})
			require.Error(t, err)
			reader.Release()
			require.Zero(t, budget.Used())
		}
	}
}

func TestStalledFramesGiveWayToAGoodOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, large := NewBudget(8<<20, math.MaxInt64), produceFrame(9, make([]byte, 3<<20))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range 100 {
			reader := sending(t, budget, large[:100<<10])
			reader.ctx = ctx
			go func() {
				_, _ = reader.Next()
				reader.Release()
			}()
		}
		synctest.Wait()
		require.EqualValues(t, 4<<20, budget.Used())

		began := time.Now()
		good := sending(t, budget, slices.Repeat(large, 3))
		_, err := good.Next()
		require.NoError(t, err)
		require.Less(t, time.Since(began), frameGrace+2*frameCheckInterval) // by the test's own clock
		for range 2 {
			began = time.Now()
			_, err = good.Next()
			require.NoError(t, err)
			require.Zero(t, time.Since(began), "a client that has delivered such a frame waits for none that has not")
		}
		good.Release()

		time.Sleep(3 * stallTimeout)
		require.Zero(t, budget.Used())
	})
}

func TestFetchReplyMatchesKmsgAtEveryVersion(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789abcdef"), 1<<19) // more than a socket buffers
	name := filepath.Join(t.TempDir(), "segment")
	require.NoError(t, os.WriteFile(name, content, 0o600))
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	server, err := listener.Accept()
	require.NoError(t, err)
	defer server.Close()

	writer := NewWriter(server, Policy{Trusted: true})
	for version := int16(4); version <= 18; version++ {
		var source io.ReaderAt = file
		if version%2 == 0 {
			source = bytes.NewReader(content)
		}
		var pins pinCount
		reply, want := fetchReplies(version, content, source, &pins)
		header := Header{Key: kmsg.Fetch, Version: version, CorrelationID: 8, Flexible: version >= 12}
		writer.FetchReply(header, reply)
		flushed := make(chan error)
		go func() { flushed <- writer.Flush() }()

		expected := NewWriter(nil, Policy{Trusted: true})
		expected.Reply(header, want)
		got := make([]byte, len(expected.buffer))
		_, err := io.ReadFull(client, got)
		require.NoError(t, err)
		require.NoError(t, <-flushed)
		require.EqualValues(t, len(got)-4, binary.BigEndian.Uint32(got))
		require.True(t, bytes.Equal(expected.buffer, got), "version %d", version)
		require.EqualValues(t, 2, pins)
	}
}

type pinCount int

func (p *pinCount) Release() { *p++ }

func fetchReplies(version int16, content []byte, file io.ReaderAt, pin segment.Pin) (*FetchResponse, *kmsg.FetchResponse) {
	reply, want := &FetchResponse{SessionID: 3, ThrottleMillis: 70}, kmsg.NewPtrFetchResponse()
	want.Version, want.SessionID, want.ThrottleMillis = version, 3, 70
	for i, length := range []int64{int64(len(content)) - 5, 100, 0} {
		key := FetchKey{Topic: string(rune('a' + i/2)), TopicID: kafka.TopicID{byte(i / 2)}, Index: int32(i)}
		ours := FetchPartition{FetchKey: key, HighWatermark: 9, LastStable: 8, LogStart: 7, PreferredReplica: -1}
		theirs := kmsg.NewFetchResponseTopicPartition()
		theirs.Partition, theirs.HighWatermark, theirs.LastStableOffset, theirs.LogStartOffset = key.Index, 9, 8, 7
		if theirs.RecordBatches = content[5 : 5+length]; length > 0 {
			ours.Records = segment.Range{File: file, Pos: 5, Len: length, Pin: pin}
		}
		if i == 1 {
			ours.Committed, ours.Aborts = true, segment.Aborts{{ProducerID: 6, First: 2}}
			theirs.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 6, FirstOffset: 2}}
		}
		if i == 2 {
			theirs.ErrorCode, theirs.DivergingEpoch.Epoch, theirs.DivergingEpoch.EndOffset = 6, 1, 2
			theirs.CurrentLeader.LeaderID, theirs.CurrentLeader.LeaderEpoch = 2, 5
			theirs.UnknownTags.Set(RestartTag, []byte("origin"))
			ours.ErrorCode, ours.Diverging, ours.Leader, ours.Restart = 6, &theirs.DivergingEpoch, &theirs.CurrentLeader, []byte("origin")
		}
		if i != 1 {
			want.Topics = append(want.Topics, kmsg.FetchResponseTopic{Topic: key.Topic, TopicID: key.TopicID})
		}
		reply.Partitions = append(reply.Partitions, ours)
		want.Topics[i/2].Partitions = append(want.Topics[i/2].Partitions, theirs)
	}
	if reply.Brokers = []kmsg.FetchResponseBroker{{NodeID: 2, Host: "h", Port: 1, Rack: new("r")}}; version >= 16 {
		want.Brokers = reply.Brokers
	}
	return reply, want
}
