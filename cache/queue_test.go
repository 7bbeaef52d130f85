package cache

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"varve/wire/segment"
)

// consumer reads many streams as a Kafka client reads partitions: a fetch takes a part of every chunk that is at hand,
// and waits a short time if none is.
type consumer struct {
	streams []*Stream
	// left is how many parts each stream has yet to give.
	left  []int
	parts int
	wake  chan struct{}
}

func newConsumer(c *Cache, chunks []Chunk, streams, parts int) *consumer {
	r := &consumer{parts: parts, wake: make(chan struct{}, 1)}
	each := len(chunks) / streams
	for i := range streams {
		s := c.NewStream(segment.Tenant{})
		s.Extend(chunks[i*each:][:each]...)
		r.streams, r.left = append(r.streams, s), append(r.left, each*parts)
	}
	return r
}

// fetch reports whether anything was left to read.
func (r *consumer) fetch(t *testing.T) bool {
	for deadline := time.After(500 * time.Millisecond); ; {
		var fed, pending bool
		for i, s := range r.streams {
			if r.left[i] == 0 {
				continue
			}
			pin, err := s.Pin(r.wake)
			if errors.Is(err, ErrPending) {
				pending = true
				continue
			}
			if !assert.NoError(t, err) {
				return false
			}
			pin.Release()
			if fed, r.left[i] = true, r.left[i]-1; r.left[i]%r.parts == 0 {
				s.Finish()
				s.Advance()
			}
		}
		if fed || !pending {
			return fed
		}
		select {
		case <-r.wake:
		case <-deadline:
			return true
		}
	}
}

func TestSlowReadersOfAFullCacheCauseFewRepeatedDownloads(t *testing.T) {
	const room, streams = 64, 200
	for _, test := range []struct {
		consumers, parts int
		pause            time.Duration
		most             float64
	}{
		{200, 8, 300 * time.Millisecond, 1.05},
		{10, 4, 3 * time.Second, 1.2},
		{1, 1, 12 * time.Second, 1.5},
		{10, 4, 12 * time.Second, 1.6},
		{200, 4, 12 * time.Second, 1.6},
	} {
		t.Run(fmt.Sprintf("%d take %d parts, %v apart", test.consumers, test.parts, test.pause), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, store, chunks := open(t, t.TempDir(), room)
				chunks = chunks[:3*streams]
				var group sync.WaitGroup
				each := len(chunks) / test.consumers
				for i := range test.consumers {
					r := newConsumer(c, chunks[i*each:][:each], streams/test.consumers, test.parts)
					group.Go(func() {
						<-time.After(test.pause * time.Duration(i) / time.Duration(test.consumers))
						for r.fetch(t) {
							<-time.After(test.pause)
						}
					})
				}
				group.Wait()
				ratio := float64(store.Counts().BytesRead) / float64(len(chunks)*chunkLen)
				t.Logf("downloaded over read: %.2f", ratio)
				require.LessOrEqual(t, ratio, test.most)
			})
		})
	}
}

func TestAReaderThatLeftCostsOneGraceAndNoMoreDownloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room = 64
		c, store, chunks := open(t, t.TempDir(), room)
		for _, s := range newConsumer(c, chunks[:500], 500, 1).streams {
			_, err := s.Pin(nil)
			require.ErrorIs(t, err, ErrPending)
		}
		began := time.Now()
		pin, err := c.Await(t.Context(), chunks[500])
		require.NoError(t, err)
		checkAndRelease(t, pin, chunks[500])
		require.InDelta(t, grace, time.Since(began), float64(time.Second))
		<-time.After(time.Hour)
		require.EqualValues(t, (room+1)*chunkLen, store.Counts().BytesRead)
	})
}

func TestWhatWasReadAheadGivesWayAtOnceAndIsReadAheadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room, roundTrip = 200, 50 * time.Millisecond
		c, _, chunks := open(t, t.TempDir(), room)
		pausing := c.NewStream(segment.Tenant{})
		defer pausing.Close()
		pausing.Extend(chunks[:500]...)
		for _, chunk := range chunks[:100] {
			take(t, pausing, chunk)
		}
		<-time.After(2 * roundTrip)

		began := time.Now()
		for r := newConsumer(c, chunks[500:][:room-1], room-1, 1); r.fetch(t); {
		}
		require.LessOrEqual(t, time.Since(began), 2*roundTrip, "new readers need nearly all the room")

		began = time.Now()
		for _, chunk := range chunks[100:250] {
			take(t, pausing, chunk)
		}
		require.Less(t, time.Since(began), 10*roundTrip)
	})
}

func TestAReaderThatWasPassedOverKeepsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, chunks := open(t, t.TempDir(), 1)
		blocker, err := c.Await(t.Context(), chunks[2])
		require.NoError(t, err)
		streams := newConsumer(c, chunks[:2], 2, 1).streams
		for _, order := range [][]int{{0, 1}, {1, 0}} {
			<-time.After(2 * grace)
			for _, i := range order {
				_, err := streams[i].Pin(nil)
				require.ErrorIs(t, err, ErrPending)
			}
		}
		blocker.Release()
		<-time.After(time.Second)
		pin, err := streams[0].Pin(nil)
		require.NoError(t, err)
		checkAndRelease(t, pin, chunks[0])
	})
}
