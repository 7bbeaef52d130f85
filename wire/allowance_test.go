package wire

import (
	"context"
	"math"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func expecting(bytes int64) func(kmsg.Request) int64 {
	return func(kmsg.Request) int64 { return bytes }
}

func TestAReplyIsChargedByWhatWasDecoded(t *testing.T) {
	budget := NewBudget(64<<20, math.MaxInt64)
	reader := sending(t, budget, new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.MetadataRequest{Version: 12}, 1))
	frame, err := reader.Next()
	require.NoError(t, err)
	_, err = reader.Decode(frame, expecting(1<<20))
	require.NoError(t, err)
	require.InDelta(t, 1<<20, budget.Working(), 1000)
	reader.Finish()
	require.Zero(t, budget.Working())
}

func TestHugeClaimsDoNotCutOffASlowProducer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, huge := NewBudget(8<<20, math.MaxInt64), produceFrame(9, make([]byte, 3<<20))
		ctx, cancel := context.WithCancel(t.Context())
		for range 100 {
			reader := sending(t, budget, huge[:2*bufferSize])
			reader.ctx = ctx
			go func() {
				_, _ = reader.Next()
				reader.Release()
			}()
		}
		synctest.Wait()
		client, server := net.Pipe()
		defer client.Close()
		go func() { // at 1 MiB/s
			for piece := range slices.Chunk(slices.Repeat(produceFrame(9, make([]byte, 1_000_000)), 3), 1<<14) {
				time.Sleep(time.Second / 64)
				_, _ = client.Write(piece)
			}
		}()
		slow := NewReader(t.Context(), server, policyFor(budget, server))
		for i := range 3 {
			_, err := slow.Next()
			require.NoError(t, err, "request %d", i)
		}
		slow.Release()
		cancel()
		time.Sleep(3 * stallTimeout)
	})
}

func TestWhoMakesWayForWhom(t *testing.T) {
	const patient = doubtfulPatience + 1
	for name, c := range map[string]struct {
		holder, waiter claim
		doubtful       int64
		held           time.Duration
		want           bool
	}{
		"anybody for an ordinary claim":        {claim{size: 1}, claim{size: 50}, 0, 0, true},
		"not for one that it would not help":   {claim{size: 30}, claim{size: 10, doubtful: true}, 70, patient, false},
		"a large holder for a newcomer":        {claim{size: 100}, claim{size: 1, doubtful: true}, 0, 0, true},
		"not at once for a larger, unproven":   {claim{size: 1, doubtful: true}, claim{size: 75, doubtful: true}, 1, time.Second, false},
		"in the end for a larger and unproven": {claim{size: 1, doubtful: true}, claim{size: 75, doubtful: true}, 1, patient, true},
	} {
		a := &allowance{total: 100, doubtful: c.doubtful, waiters: []*claim{&c.waiter}}
		require.Equal(t, c.want, a.contended(&c.holder, c.held), name)
	}
}
