package wire

import (
	"io"
	"math"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func frameOf(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)
}

func metadataOf(topics int, name string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Version: 9, Topics: make([]kmsg.MetadataRequestTopic, topics)}
	for i := range request.Topics {
		request.Topics[i].Topic = &name
	}
	return request
}

func decodeNext(reader *Reader) error {
	frame, err := reader.Next()
	if err == nil {
		_, err = reader.Decode(frame, expecting(0))
	}
	return err
}

func TestStuffedRequestsAreRefused(t *testing.T) {
	tagged := metadataOf(maxUnknownTags+1, "orders")
	for i := range tagged.Topics {
		tagged.Topics[i].UnknownTags.Set(9, nil)
	}
	for want, request := range map[string]kmsg.Request{
		"1025 unknown tagged fields":     tagged,
		"most of them empty":             metadataOf(50_000, ""),
		"the node's memory limit allows": metadataOf(100_000, "a-rather-long-name"),
	} {
		budget := NewBudget(math.MaxInt64, 1<<30)
		reader := sending(t, budget, frameOf(request))
		require.ErrorContains(t, decodeNext(reader), want)
		reader.Close()
		require.Zero(t, budget.Used()+budget.Working())
	}
	require.NoError(t, decodeNext(sending(t, NewBudget(math.MaxInt64, 1<<30), frameOf(metadataOf(100_000, "t1")))))
}

func TestRequestsThatLingerAreEvictedForOneThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget(3800<<10, math.MaxInt64)
		// linger keeps a decoded request, as a long poll does, until its connection is closed.
		linger := func(topics int) *Reader {
			reader := sending(t, budget, frameOf(metadataOf(topics, "orders")))
			require.NoError(t, decodeNext(reader))
			go func() {
				_ = reader.source.SetReadDeadline(time.Time{})
				_, _ = io.Copy(io.Discard, &reader.source)
				reader.Close()
			}()
			time.Sleep(time.Millisecond)
			return reader
		}
		isOpen := func(r *Reader) bool { return r.source.SetWriteDeadline(time.Time{}) == nil }
		small, older, newer := linger(100), linger(2000), linger(2000)
		began := time.Now()
		linger(2000)
		require.InDelta(t, holdGrace, time.Since(began), float64(2*frameCheckInterval))
		require.Equal(t, []bool{true, false, true}, []bool{isOpen(small), isOpen(older), isOpen(newer)})
	})
}

func TestUnreadRepliesStayWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, failed := NewBudget(8<<20, math.MaxInt64), make(chan error, 50)
		for range cap(failed) {
			_, server := net.Pipe()
			writer := NewWriter(server, policyFor(budget, server))
			writer.Reply(Header{}, &kmsg.SyncGroupResponse{MemberAssignment: make([]byte, 1<<20)})
			go func() { failed <- writer.Flush() }()
			synctest.Wait()
			require.LessOrEqual(t, budget.Working(), int64(4<<20))
		}
		require.Len(t, failed, cap(failed)-3)
		time.Sleep(2 * stallTimeout)
		require.Zero(t, budget.Working())
	})
}

func TestASilentConnectionHoldsNoBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		defer client.Close()
		policy, frame := policyFor(NewBudget(1<<20, math.MaxInt64), server), frameOf(metadataOf(1, "orders"))
		var reader *Reader
		rests := 0
		policy.Rest = func() {
			require.Nil(t, reader.in)
			rests++
		}
		reader = NewReader(t.Context(), server, policy)
		go func() {
			for _, part := range [][]byte{frame, frame[:1], frame[1:20], frame[20:]} {
				_, _ = client.Write(part)
				time.Sleep(10 * restAfter)
			}
		}()
		require.NoError(t, decodeNext(reader))
		require.NoError(t, decodeNext(reader))
		began := time.Now()
		require.ErrorIs(t, decodeNext(reader), os.ErrDeadlineExceeded)
		require.Equal(t, policy.Idle, time.Since(began))
		require.Equal(t, 2, rests)
	})
}
