package group

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// shard does the I/O for one machine, for one leader epoch of one partition. Events run on their callers'
// goroutines. The shard has a goroutine of its own only while it loads or has writes in flight.
type shard struct {
	epoch   kafka.LeaderEpoch
	log     Log
	logger  *slog.Logger
	metrics *metrics
	running *sync.WaitGroup

	ctx    context.Context // ends when the node stops leading
	resign context.CancelFunc

	mu       sync.Mutex
	machine  *machine // nil until loaded
	alarm    *time.Timer
	alarmAt  time.Time
	awaiting bool // a goroutine is in awaitWrites
}

// start loads the shard in the background. It counts as running until it has resigned and let go of the log.
func (s *shard) start(config Config) {
	s.running.Add(1)
	s.running.Go(func() { s.load(config) })
	context.AfterFunc(s.ctx, func() {
		defer s.running.Done()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.alarm != nil {
			s.alarm.Stop()
		}
	})
}

func (s *shard) load(config Config) {
	began := time.Now()
	stored, err := s.read()
	for pause := retryPause; err != nil; pause = min(2*pause, maxRetryPause) {
		if s.ctx.Err() == nil {
			s.logger.Error("cannot load groups; trying again", "error", err)
		}
		if !s.sleep(pause) {
			return
		}
		stored, err = s.read()
	}
	// The log's tail may hold commits that the last leader acknowledged, and ones that it did not. We cannot tell
	// them apart, so we serve neither until all of it is safe.
	for stored.end > 0 && s.log.Await(s.ctx, stored.end) != nil {
		if !s.sleep(retryPause) {
			return
		}
	}
	loaded := newMachine(config, defaultLimits(), randomUUID, time.Now(), stored)
	s.metrics.loadTime.Record(s.ctx, time.Since(began).Seconds())
	s.logger.Debug("loaded groups", "groups", len(loaded.groups), "took", time.Since(began))
	s.mu.Lock()
	s.machine = loaded
	s.mu.Unlock()
	s.tell(func(*machine) {})
}

func (s *shard) read() (*snapshot, error) {
	stored := newSnapshot()
	return stored, s.log.Scan(s.ctx, stored.replay)
}

// sleep reports whether the shard is still led afterwards.
func (s *shard) sleep(pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-s.ctx.Done():
		return false
	}
}

// run makes event one step of the machine, and acts on what the step leaves behind.
func (s *shard) run(event func(*machine)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.machine
	switch {
	case s.ctx.Err() != nil:
		return kerr.NotCoordinator
	case m == nil:
		return kerr.CoordinatorLoadInProgress
	}
	m.step(time.Now(), s.log.Append, func() { event(m) })
	for _, n := range m.notices {
		s.report(n)
	}
	m.notices = nil
	if end, ok := m.awaited(); ok && !s.awaiting {
		s.awaiting = true
		s.running.Go(func() { s.awaitWrites(end) })
	}
	s.setAlarm(m.now, m.wakeAt())
	return nil
}

// tell runs an event of the shard's own, which no longer matters once the shard has resigned.
func (s *shard) tell(event func(*machine)) { _ = s.run(event) }

// setAlarm leaves alone an alarm that will ring too early, since every heartbeat moves a deadline later.
func (s *shard) setAlarm(now, at time.Time) {
	switch {
	case s.alarm == nil:
		s.alarm = time.AfterFunc(at.Sub(now), func() { s.tell(func(*machine) { s.alarmAt = time.Time{} }) })
	case s.alarmAt.IsZero() || at.Before(s.alarmAt):
		s.alarm.Reset(at.Sub(now))
	default:
		return
	}
	s.alarmAt = at
}

// awaitWrites feeds acknowledgements to the machine until nothing is in flight.
func (s *shard) awaitWrites(end kafka.Offset) {
	for more := true; more; {
		if err := s.log.Await(s.ctx, end); err != nil {
			s.tell(func(m *machine) { m.stall(err) })
			more = s.sleep(retryPause)
			continue
		}
		more = false
		s.tell(func(m *machine) {
			m.acknowledge(end)
			end, more = m.awaited()
			s.awaiting = more
		})
	}
}

func (s *shard) report(n notice) {
	level := slog.LevelInfo
	switch n.kind {
	case generationStarted:
		s.metrics.rebalances.Add(s.ctx, 1)
	case writeFailed:
		s.metrics.failedWrites.Add(s.ctx, 1)
		level = slog.LevelWarn
	}
	s.logger.Log(s.ctx, level, string(n.kind), "group", n.group, "detail", n.detail)
}

// randomUUID returns 128 random bits in the form that Kafka's member ids end with.
func randomUUID() string {
	var b [16]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
