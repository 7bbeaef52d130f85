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
	"time"

	"golang.org/x/sync/semaphore"

	"varve/metadata/model"
)

// CheckPassword checks a password that the client at host sent in clear. It takes as long for a user who does not exist.
func (a *Authenticator) CheckPassword(ctx context.Context, host, name, password string) (Session, error) {
	if len(name)+len(password) > maxLoginBytes {
		return Session{}, &Refusal{Reason: oversized}
	}
	// Even a remembered password needs a place, or a full queue would tell right guesses from wrong ones for nothing.
	place, err := a.hasher.join(host)
	if err != nil {
		return Session{}, err
	}
	verifier, wrong := lookUp(a.image(), name, ScramMechanisms()...)
	fingerprint := a.hasher.fingerprint(verifier, password)
	if a.remembers(name, fingerprint) {
		place.leave()
		return a.admit(name, verifier, fingerprint)
	}
	done, err := place.await(ctx)
	if err != nil {
		return Session{}, fmt.Errorf("the login ended before its password was checked: %w", err)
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

// place is one password's in the queue. It must be left or awaited.
type place struct {
	hasher *hasher
	host   string
	lane   *lane
}

func (h *hasher) join(host string) (place, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.lanes[host]
	if h.waiting >= maxWaitingPasswords || l != nil && l.members >= maxWaitingPasswordsOfHost {
		return place{}, errors.New("too many passwords are waiting to be checked")
	}
	if h.waiting++; l == nil {
		l = &lane{first: semaphore.NewWeighted(1)}
		h.lanes[host] = l
	}
	l.members++
	return place{h, host, l}, nil
}

func (p place) leave() {
	h := p.hasher
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting--
	if p.lane.members--; p.lane.members == 0 {
		delete(h.lanes, p.host)
	}
}

// await returns when it is the place's turn, which done ends.
func (p place) await(ctx context.Context) (done func(), err error) {
	if err := p.lane.first.Acquire(ctx, 1); err != nil {
		time.AfterFunc(abandonedPlace, p.leave)
		return nil, err
	}
	if err := p.hasher.cores.Acquire(ctx, 1); err != nil {
		p.lane.first.Release(1)
		time.AfterFunc(abandonedPlace, p.leave)
		return nil, err
	}
	return func() {
		p.hasher.cores.Release(1)
		p.lane.first.Release(1)
		p.leave()
	}, nil
}
