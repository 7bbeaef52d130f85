package quorum

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// servePulse writes a byte at intervals for as long as the process runs and the watcher listens.
func servePulse(w http.ResponseWriter, r *http.Request) {
	for {
		if _, err := w.Write([]byte{'.'}); err != nil || http.NewResponseController(w).Flush() != nil || !pause(r.Context(), pulseInterval) {
			return
		}
	}
}

// Pulse is what one node has lately seen of another's process.
type Pulse struct {
	// Stop ends the watching.
	Stop context.CancelFunc

	mu    sync.Mutex
	heard time.Time
	gone  bool
}

// Gone reports whether the connection to the node has closed and its port refuses another.
func (p *Pulse) Gone() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gone
}

// Heard returns when the node last showed that it was running, or else when the watching began.
func (p *Pulse) Heard() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard
}

// WatchPulse keeps a connection to the raft port at the address, and calls onGone when its node is found gone.
func (g *Group) WatchPulse(address string, onGone func()) *Pulse {
	ctx, cancel := context.WithCancel(g.ctx)
	p := &Pulse{Stop: cancel, heard: time.Now()}
	go func() {
		connected, wait := false, time.Duration(0)
		for pause(ctx, wait) {
			wait = min(2*wait+retryInterval, pulseInterval)
			body, err := g.post(ctx, address, pulseRoute, nil)
			if err == nil {
				connected, wait = true, 0
				for beat := make([]byte, 64); err == nil; _, err = body.Read(beat) {
					p.mu.Lock()
					p.heard, p.gone = time.Now(), false
					p.mu.Unlock()
				}
				_ = body.Close()
			} else if connected && errors.Is(err, syscall.ECONNREFUSED) {
				connected = false
				p.mu.Lock()
				p.gone = true
				p.mu.Unlock()
				onGone()
			}
		}
	}()
	return p
}
