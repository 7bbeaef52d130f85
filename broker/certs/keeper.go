package certs

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"varve/broker/pause"
)

// Keeper follows a node's certificate files. It reads them by name, so it sees a swapped link as it does a rewrite.
type Keeper struct {
	logger *slog.Logger
	stop   context.CancelFunc
	done   sync.WaitGroup

	mu      sync.Mutex
	sources []*source
}

// source is the latest good content of some files.
type source struct {
	// use says what they are for, in logs and metrics.
	use   string
	files Files
	// accept has the last word on new material.
	accept  func(*Material) error
	current atomic.Pointer[Material]

	// The rest is guarded by the keeper's mutex.
	inUse, lastRead contents
	// complaint is why the files are not in use, or empty.
	complaint string
}

// NewKeeper returns a keeper with no files yet.
func NewKeeper(logger *slog.Logger, meter metric.Meter) (*Keeper, error) {
	k := &Keeper{logger: logger}
	if err := k.instrument(meter); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, k.stop = context.WithCancel(context.Background())
	k.done.Go(func() {
		for pause.For(ctx, pollInterval) {
			k.poll()
		}
	})
	return k, nil
}

// Close stops following the files.
func (k *Keeper) Close() {
	k.stop()
	k.done.Wait()
}

func (k *Keeper) follow(use string, files Files, accept func(*Material) error) (s *source, err error) {
	s = &source{use: use, files: files, accept: accept}
	if s.lastRead, err = files.read(); err != nil {
		return nil, err
	}
	if err := s.adopt(); err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sources = append(k.sources, s)
	return s, nil
}

func (s *source) adopt() error {
	material, err := s.files.parse(s.lastRead)
	if err != nil {
		return err
	}
	if err := s.accept(material); err != nil {
		return err
	}
	s.current.Store(material)
	s.inUse = s.lastRead
	return nil
}

func (k *Keeper) poll() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range k.sources {
		content, err := s.files.read()
		steady := content == s.lastRead
		if s.lastRead = content; !steady { // a chain may be written one whole certificate at a time
			continue
		}
		if err == nil && content != s.inUse {
			if err = s.adopt(); err == nil {
				k.logger.Info("loaded new certificates", "use", s.use, "expiry", s.expiry())
			}
		}
		if err == nil {
			s.complaint = ""
		} else if s.complaint != err.Error() {
			s.complaint = err.Error()
			k.logger.Warn("keeping the old certificates", "use", s.use, "cause", err)
		}
	}
}

// expiry is when the first certificate of the chain ends.
func (s *source) expiry() time.Time {
	var ends []time.Time
	for _, certificate := range s.current.Load().chain {
		ends = append(ends, certificate.NotAfter)
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

func (k *Keeper) instrument(meter metric.Meter) error {
	remaining, err1 := meter.Int64ObservableGauge("varve.tls.certificate.remaining", metric.WithUnit("s"),
		metric.WithDescription("The time until the certificate in use, or one of its chain, expires."))
	refused, err2 := meter.Int64ObservableGauge("varve.tls.files.refused",
		metric.WithDescription("1 while the certificate files are unusable, and what they held earlier stays in use."))
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, s := range k.sources {
			use := metric.WithAttributes(attribute.String("use", s.use))
			o.ObserveInt64(remaining, int64(time.Until(s.expiry()).Seconds()), use)
			o.ObserveInt64(refused, int64(min(len(s.complaint), 1)), use)
		}
		return nil
	}, remaining, refused)
	return errors.Join(err1, err2, err)
}
