package cache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"varve/objectstore"
	"varve/objectstore/faulty"
	"varve/objectstore/memory"
	"varve/wire/batch"
	"varve/wire/segment"
)

const chunkLen = 100

// open returns a cache with room for so many chunks, over one object of 1,000 chunks.
func open(t *testing.T, dir string, room int64) (*Cache, *faulty.Store, []Chunk) {
	var data []byte
	var chunks []Chunk
	for i := range 1000 {
		content := bytes.Repeat([]byte{byte(i), byte(i >> 8)}, chunkLen/2)
		chunks, data = append(chunks, Chunk{"object", int64(len(data)), chunkLen, batch.Checksum(content), 0}), append(data, content...)
	}
	bucket := memory.New()
	require.NoError(t, bucket.Create(t.Context(), "object", data))
	store := faulty.Wrap(bucket)
	store.SetDelay(50 * time.Millisecond)
	c, err := New(Config{Dir: dir, Bytes: room * chunkLen, Store: store, Meter: noop.Meter{}, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c, store, chunks
}

// take reads the stream's front chunk and moves on.
func take(t *testing.T, s *Stream, want Chunk) {
	wake := make(chan struct{}, 1)
	pin, err := s.Pin(wake)
	for ; errors.Is(err, ErrPending); pin, err = s.Pin(wake) {
		<-wake
	}
	if assert.NoError(t, err) {
		checkAndRelease(t, pin, want)
	}
	s.Finish()
	s.Advance()
}

func checkAndRelease(t *testing.T, pin *Pin, want Chunk) {
	defer pin.Release()
	file, err := pin.Open()
	assert.NoError(t, err)
	data, err := io.ReadAll(file)
	assert.NoError(t, err)
	assert.Equal(t, want.Checksum, batch.Checksum(data))
}

func TestReadersShareTheBudgetAndStayWithinIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room, readers, each = 16, 40, 25
		c, store, chunks := open(t, t.TempDir(), room)
		var group sync.WaitGroup
		defer group.Wait()
		var taken [readers]atomic.Int32
		for i := range readers {
			group.Go(func() {
				s := c.NewStream(segment.Tenant{})
				defer s.Close()
				s.Extend(chunks[i*each:][:each]...)
				for _, chunk := range chunks[i*each:][:each] {
					take(t, s, chunk)
					taken[i].Add(1)
				}
			})
		}
		// Readers take turns in the order in which they asked, so each has one in every three round trips.
		for round := range 3 * each {
			<-time.After(50 * time.Millisecond)
			synctest.Wait()
			files, err := os.ReadDir(c.dir)
			require.NoError(t, err)
			require.LessOrEqual(t, len(files), room)
			for i := range taken {
				require.GreaterOrEqual(t, int(taken[i].Load()), (round+1)/3)
			}
		}
		group.Wait()
		require.EqualValues(t, len(chunks)*chunkLen, store.Counts().BytesRead)
	})
}

func TestReadAheadGrowsWithReadingAndGroupsChunks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, store, chunks := open(t, t.TempDir(), 2000)
		s := c.NewStream(segment.Tenant{})
		defer s.Close()
		s.Extend(chunks...)
		for i, chunk := range chunks {
			take(t, s, chunk)
			require.LessOrEqual(t, store.Counts().BytesRead, int64((i+1)*(1+windowGrowth)*chunkLen))
		}
		require.Less(t, store.Counts().Calls, len(chunks)/4)
	})
}

func TestOneReaderKeepsToItsConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, chunks := open(t, t.TempDir(), 2000)
		s := c.NewStream(segment.Tenant{})
		defer s.Close()
		s.Extend(chunks...)
		most := 0
		for _, chunk := range chunks {
			take(t, s, chunk)
			c.mu.Lock()
			most = max(most, c.downloads)
			c.mu.Unlock()
		}
		require.Equal(t, MaxReaderDownloads, most)
	})
}

func TestALoneChunkComesInHalvesOfWhichEitherMayFail(t *testing.T) {
	data := make([]byte, minHalvedBytes+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	chunk := Chunk{"large", 0, int64(len(data)), batch.Checksum(data), 0}
	for failing := range 2 {
		synctest.Test(t, func(t *testing.T) {
			c, store, _ := open(t, t.TempDir(), 1)
			require.NoError(t, store.Create(t.Context(), chunk.Object, data))
			store.SetHook(faulty.FailAt(store.Counts().Calls+failing, faulty.CutShort))
			_, err := c.Await(t.Context(), chunk)
			require.ErrorIs(t, err, faulty.ErrInjected)

			<-time.After(failureMemory)
			before := store.Counts()
			pin, err := c.Await(t.Context(), chunk)
			require.NoError(t, err)
			checkAndRelease(t, pin, chunk)
			require.Equal(t, before.Calls+2, store.Counts().Calls)
			require.Equal(t, before.BytesRead+chunk.Len, store.Counts().BytesRead)
		})
	}
}

func TestUnreadChunkIsKeptForTheGraceAndAPinnedOneForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, chunks := open(t, t.TempDir(), 1)
		absentee := c.NewStream(segment.Tenant{})
		defer absentee.Close()
		absentee.Extend(chunks[0])
		_, err := absentee.Pin(nil)
		require.ErrorIs(t, err, ErrPending)

		began := time.Now()
		pin, err := c.Await(t.Context(), chunks[1])
		require.NoError(t, err)
		require.InDelta(t, grace, time.Since(began), float64(time.Second))

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err = c.Await(ctx, chunks[2])
		require.ErrorIs(t, err, context.DeadlineExceeded)
		checkAndRelease(t, pin, chunks[1])
		take(t, absentee, chunks[0])
	})
}

func TestOpenFilesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, chunks := open(t, t.TempDir(), 1)
		var pins []*Pin
		for range maxOpenFiles {
			pin, err := c.Await(t.Context(), chunks[0])
			require.NoError(t, err)
			pins = append(pins, pin)
		}
		s, wake := c.NewStream(segment.Tenant{}), make(chan struct{}, 1)
		defer s.Close()
		s.Extend(chunks[0])
		_, err := s.Pin(wake)
		require.ErrorIs(t, err, ErrPending)
		pins[0].Release()
		<-wake
		take(t, s, chunks[0])
	})
}

func TestFailureIsReportedAndThenRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, store, chunks := open(t, t.TempDir(), 1)
		store.SetHook(faulty.FailAt(0, faulty.CutShort))
		s := c.NewStream(segment.Tenant{})
		defer s.Close()
		s.Extend(chunks[0])
		_, err := s.Pin(nil)
		require.ErrorIs(t, err, ErrPending)
		<-time.After(time.Minute)
		_, err = s.Pin(nil)
		require.ErrorIs(t, err, faulty.ErrInjected, "however late the reader returns")
		take(t, s, chunks[0])
	})
}

func TestFolderIsEmptiedAtStartAndMayBeClearedByHand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		old, foreign := filepath.Join(dir, folderPrefix+"old"), filepath.Join(dir, "lost+found")
		require.NoError(t, errors.Join(os.MkdirAll(filepath.Join(old, "1"), 0o700), os.Mkdir(foreign, 0o700)))
		c, _, chunks := open(t, dir, 5)
		pin, err := c.Await(t.Context(), chunks[0])
		require.NoError(t, err)
		require.NoDirExists(t, old)
		require.DirExists(t, foreign)

		require.NoError(t, os.RemoveAll(dir))
		_, err = pin.Open()
		require.ErrorIs(t, err, os.ErrNotExist)
		pin.Release()
		pin, err = c.Await(t.Context(), chunks[0])
		require.NoError(t, err)
		checkAndRelease(t, pin, chunks[0])
	})
}

func TestLoadIsSharedAndOutlivesItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, _ := open(t, t.TempDir(), 1)
		var loads atomic.Int32
		loader := func(context.Context, objectstore.Store) (int32, int64, error) {
			<-time.After(2 * time.Second)
			return loads.Add(1), 1, nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := Load(ctx, c, "key", loader)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		for range 2 {
			value, err := Load(t.Context(), c, "key", loader)
			require.NoError(t, err)
			require.EqualValues(t, 1, value)
		}
	})
}
