package shard

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/pause"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// Shard does the I/O for one machine, for one leader epoch of one partition. Events run on their callers'
// goroutines. The shard has a goroutine of its own only while it loads or has writes in flight.
type Shard[M Machine] struct {
	Epoch  kafka.LeaderEpoch
	Logger *slog.Logger

	set *Set[M]
	log Log

	ctx    context.Context // ends when the node stops leading
	resign context.CancelFunc

	mu       sync.Mutex
	machine  M
	loaded   bool
	alarm    *time.Timer
	alarmAt  time.Time
	awaiting bool // a goroutine is in awaitWrites
}

// start loads the shard in the background. It counts as running until it has resigned and let go of the log.
func (s *Shard[M]) start() {
	s.set.running.Add(1)
	s.set.running.Go(s.load)
	context.AfterFunc(s.ctx, func() {
		defer s.set.running.Done()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.alarm != nil {
			s.alarm.Stop()
		}
	})
}

func (s *Shard[M]) load() {
	began := time.Now()
	build, end, err := s.read()
	for wait := retryPause; err != nil; wait = min(2*wait, maxRetryPause) {
		if s.ctx.Err() == nil {
			s.Logger.Error("cannot load a coordinator's partition; trying again", "error", err)
		}
		if !pause.For(s.ctx, wait) {
			return
		}
		build, end, err = s.read()
	}
	// The log's tail may hold writes that the last leader acknowledged, and ones that it did not. We cannot tell
	// them apart, so we serve neither until all of it is safe.
	for end > 0 && s.log.Await(s.ctx, end) != nil {
		if !pause.For(s.ctx, retryPause) {
			return
		}
	}
	loaded := build(time.Now())
	s.set.config.Loaded(time.Since(began))
	s.Logger.Debug("loaded a coordinator's partition", "took", time.Since(began))
	s.mu.Lock()
	s.machine, s.loaded = loaded, true
	s.mu.Unlock()
	s.Tell(func(M) {})
}

func (s *Shard[M]) read() (build func(time.Time) M, end kafka.Offset, err error) {
	replay, build := s.set.config.Load()
	err = s.log.Scan(s.ctx, func(b batch.Batch) error {
		end = b.End()
		return replay(b)
	})
	return build, end, err
}

// Go runs work in the background. Its context ends when the shard resigns. Only [Config.Stepped] may call it.
func (s *Shard[M]) Go(work func(context.Context)) { s.set.running.Go(func() { work(s.ctx) }) }

// run makes event one step of the machine, and acts on what the step leaves behind.
func (s *Shard[M]) run(event func(M)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.machine
	switch {
	case s.ctx.Err() != nil:
		return kerr.NotCoordinator
	case !s.loaded:
		return kerr.CoordinatorLoadInProgress
	}
	now := time.Now()
	m.Step(now, s.log.Append, func() { event(m) })
	s.set.config.Stepped(s, m)
	if end, ok := m.Awaited(); ok && !s.awaiting {
		s.awaiting = true
		s.set.running.Go(func() { s.awaitWrites(end) })
	}
	s.setAlarm(now, m.WakeAt())
	return nil
}

// Tell runs an event of the shard's own, which no longer matters once the shard has resigned.
func (s *Shard[M]) Tell(event func(M)) { _ = s.run(event) }

// setAlarm leaves alone an alarm that will ring too early, since every heartbeat moves a deadline later.
func (s *Shard[M]) setAlarm(now, at time.Time) {
	switch {
	case at.IsZero():
		return
	case s.alarm == nil:
		s.alarm = time.AfterFunc(at.Sub(now), func() { s.Tell(func(M) { s.alarmAt = time.Time{} }) })
	case s.alarmAt.IsZero() || at.Before(s.alarmAt):
		s.alarm.Reset(at.Sub(now))
	default:
		return
	}
	s.alarmAt = at
}

// awaitWrites feeds acknowledgements to the machine until nothing is in flight.
func (s *Shard[M]) awaitWrites(end kafka.Offset) {
	for more := true; more; {
		if err := s.log.Await(s.ctx, end); err != nil {
			s.Tell(func(m M) { m.Stall(err) })
			more = pause.For(s.ctx, retryPause)
			continue
		}
		more = false
		s.Tell(func(m M) {
			m.Acknowledge(end)
			end, more = m.Awaited()
			s.awaiting = more
		})
	}
}
