package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"varve/metadata/model"
)

// CheckPassword checks a password that the client at host sent in clear. It takes as long for a user who does not exist.
func (a *Authenticator) CheckPassword(ctx context.Context, host, name, password string) (Session, error) {
	verifier, wrong := lookUp(a.image(), name, ScramMechanisms()...)
	fingerprint := a.hasher.fingerprint(verifier, password)
	if a.remembers(name, fingerprint) {
		return a.admit(name, verifier, fingerprint)
	}
	done, err := a.hasher.await(ctx, host)
	if err != nil {
		return Session{}, fmt.Errorf("too many passwords are waiting to be checked: %w", err)
	}
	defer done()
	if !a.remembers(name, fingerprint) { // another of the client's connections may have been ahead in the queue
		if right, err := matches(verifier, password); err != nil {
			return Session{}, err
		} else if !right {
			return Session{}, wrong
		}
	}
	return a.admit(name, verifier, fingerprint)
}

func (a *Authenticator) remembers(name string, fingerprint []byte) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.present[name]
	return p != nil && hmac.Equal(p.lastGood, fingerprint)
}

// hasher rations the slow hashing of passwords. Hosts take turns, so one that sends many delays mostly itself.
type hasher struct {
	key   []byte
	cores *semaphore.Weighted

	mu      sync.Mutex
	lanes   map[string]*lane
	waiting int
}

// lane is the queue of one host, whose first alone waits for a core.
type lane struct {
	first   *semaphore.Weighted
	members int
}

func newHasher() *hasher {
	cores := max(1, runtime.GOMAXPROCS(0)/coresPerHasher)
	return &hasher{key: []byte(rand.Text()), cores: semaphore.NewWeighted(int64(cores)), lanes: map[string]*lane{}}
}

// fingerprint is a quick hash that means something only to this process, and only while the verifier stays.
func (h *hasher) fingerprint(verifier *model.Verifier, password string) []byte {
	return sign(sha256.New, h.key, string(verifier.StoredKey)+password)
}

// await returns when it is the host's turn, which done ends.
func (h *hasher) await(ctx context.Context, host string) (done func(), err error) {
	h.mu.Lock()
	l := h.lanes[host]
	if h.waiting >= maxWaitingPasswords || l != nil && l.members >= maxWaitingPasswordsOfHost {
		h.mu.Unlock()
		return nil, errors.New("the queue is full")
	}
	if h.waiting++; l == nil {
		l = &lane{first: semaphore.NewWeighted(1)}
		h.lanes[host] = l
	}
	l.members++
	h.mu.Unlock()
	leave := func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.waiting--
		if l.members--; l.members == 0 {
			delete(h.lanes, host)
		}
	}
	if err := l.first.Acquire(ctx, 1); err != nil {
		leave()
		return nil, err
	}
	if err := h.cores.Acquire(ctx, 1); err != nil {
		l.first.Release(1)
		leave()
		return nil, err
	}
	return func() {
		h.cores.Release(1)
		l.first.Release(1)
		leave()
	}, nil
}
