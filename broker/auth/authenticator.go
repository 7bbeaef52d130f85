package auth

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"varve/metadata/model"
	"varve/metadata/settings"
)

// Refusal says why a login was wrong. It is for the audit log: a client must not be told. It holds nothing secret.
// Any other error of a login means that it could not be judged, and may be tried again.
type Refusal struct {
	// Claimed is empty unless the client named a user that exists: what else it sent could be a misplaced password.
	Claimed Principal
	Reason  string
}

func (r *Refusal) Error() string { return r.Reason }

// Explain returns what the audit log says of a login that failed with err.
func Explain(err error) (claimed Principal, reason string) {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		claimed = refusal.Claimed
	}
	return claimed, err.Error()
}

// Session is a login that succeeded.
type Session struct {
	Principal Principal
	// Expires is zero unless the proof was a token.
	Expires time.Time
	// Standing ends when the user is removed.
	Standing context.Context
}

// Valid reports whether the login still holds.
func (s Session) Valid(now time.Time) bool {
	return s.Standing.Err() == nil && (s.Expires.IsZero() || now.Before(s.Expires))
}

// Authenticator checks passwords against the cluster's users, and tokens against their issuers' keys.
type Authenticator struct {
	image  func() *model.Image
	hasher *hasher
	// tokens is by listener.
	tokens map[string]*tokenChecker

	stop    context.CancelFunc
	stopped sync.WaitGroup

	mu      sync.Mutex
	present map[string]*presence
}

// presence is what a node remembers of a user who has logged in there.
type presence struct {
	since    int64
	standing context.Context
	remove   context.CancelFunc
	// lastGood is the [hasher.fingerprint] of the password that was last found right.
	lastGood []byte
}

// New starts to read the listeners' key sets, and does not wait for them. [Authenticator.Follow] must be told of every
// change to the image.
func New(listeners []settings.Listener, image func() *model.Image, logger *slog.Logger) *Authenticator {
	a := &Authenticator{image: image, hasher: newHasher(), tokens: map[string]*tokenChecker{}, present: map[string]*presence{}}
	var ctx context.Context
	ctx, a.stop = context.WithCancel(context.Background())
	for _, listener := range listeners {
		if !listener.Offers(settings.OAuthBearer) {
			continue
		}
		checker := newTokenChecker(listener.SASL.Tokens, logger)
		a.tokens[listener.Name] = checker
		a.stopped.Go(func() { checker.keys.keepCurrent(ctx) })
	}
	return a
}

// Close stops reading key sets.
func (a *Authenticator) Close() {
	a.stop()
	a.stopped.Wait()
}

// Follow ends the standing of the users that the image no longer has.
func (a *Authenticator) Follow(image *model.Image, change model.Change) {
	if !change.Access && !change.Full {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, p := range a.present {
		if user := image.User(name); user == nil || user.Since != p.since {
			p.remove()
			delete(a.present, name)
		}
	}
}

// admit starts a session for a user who has answered a verifier, unless that has been replaced meanwhile.
func (a *Authenticator) admit(name string, answered *model.Verifier, fingerprint []byte) (Session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	user := a.image().User(name)
	if user == nil || !sameVerifier(user.Verifier(answered.Mechanism), answered) {
		return Session{}, &Refusal{User(name), "the user was changed or removed during the login"}
	}
	p := a.present[name]
	if p != nil && p.since != user.Since { // the image is ahead of Follow
		p.remove()
		p = nil
	}
	if p == nil {
		p = &presence{since: user.Since}
		p.standing, p.remove = context.WithCancel(context.Background())
		a.present[name] = p
	}
	if fingerprint != nil {
		p.lastGood = fingerprint
	}
	return Session{Principal: User(name), Standing: p.standing}, nil
}

// CheckToken checks a bearer token as a listener that offers OAUTHBEARER would.
func (a *Authenticator) CheckToken(ctx context.Context, listener, token string) (Session, error) {
	return a.tokens[listener].check(ctx, token)
}
