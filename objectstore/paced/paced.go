// Package paced holds the writes to a part of a store to a rate.
package paced

import (
	"context"
	"io"
	"strings"
	"time"

	"varve/objectstore"
)

// recheck is how soon a waiting write notices that the rate has changed.
const recheck = time.Second

// Wrap returns store with a limit on what is put under prefix, in bytes a second on average: an object goes at full
// speed, and the next waits until that is paid for. rate is asked often, and may change its answer.
func Wrap(store objectstore.Store, prefix string, rate func() int64) objectstore.Store {
	return &pacer{Store: store, prefix: prefix, rate: rate, turn: make(chan struct{}, 1)}
}

type pacer struct {
	objectstore.Store
	prefix string
	rate   func() int64

	// turn is held by the write that is next. It guards owed, the bytes that were not paid for at owedAt.
	turn   chan struct{}
	owed   float64
	owedAt time.Time
}

func (p *pacer) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if strings.HasPrefix(name, p.prefix) {
		if err := p.wait(ctx, size); err != nil {
			return objectstore.OpPut.Wrap(name, err)
		}
	}
	return p.Store.Put(ctx, name, body, size)
}

func (p *pacer) wait(ctx context.Context, size int64) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		now, rate := time.Now(), float64(p.rate())
		p.owed, p.owedAt = p.owed-rate*now.Sub(p.owedAt).Seconds(), now
		if p.owed < 1 {
			p.owed = float64(size)
			return nil
		}
		select {
		case <-time.After(time.Duration(min(p.owed/rate, recheck.Seconds())*float64(time.Second)) + 1):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
