package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"

	"varve/broker/pause"
	"varve/metadata/settings"
)

// keySource keeps an issuer's key set current. It does its own reading because the library's blocks the start, takes no
// file and bounds no size.
type keySource struct {
	config  settings.Tokens
	logger  *slog.Logger
	wanted  chan struct{}
	waiting atomic.Int32
	current atomic.Pointer[keySet]
}

// keySet is the outcome of one reading. One that failed has the keys of the one before.
type keySet struct {
	find       jwt.Keyfunc
	began      time.Time
	failed     bool
	superseded chan struct{}
}

var errNoKeys = errors.New("the token's key is unknown, and the key set cannot be read")

func newKeySource(config settings.Tokens, logger *slog.Logger) *keySource {
	s := &keySource{config: config, logger: logger, wanted: make(chan struct{}, 1)}
	s.current.Store(&keySet{find: func(*jwt.Token) (any, error) { return nil, jwkset.ErrKeyNotFound }, superseded: make(chan struct{})})
	return s
}

// readAfter returns the keys as a reading found them that began after the time.
func (s *keySource) readAfter(ctx context.Context, asked time.Time) (*keySet, error) {
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) > maxWaitingTokens {
		return nil, errors.New("too many tokens are waiting for the key set")
	}
	for {
		keys := s.current.Load()
		switch recent := !keys.began.Before(asked); {
		case recent && keys.failed:
			return nil, errNoKeys
		case recent:
			return keys, nil
		}
		select {
		case s.wanted <- struct{}{}:
		default:
		}
		select {
		case <-keys.superseded:
		case <-ctx.Done():
			return nil, errors.New("the login ended while it waited for the key set")
		}
	}
}

func (s *keySource) keepCurrent(ctx context.Context) {
	for {
		old, wait := s.current.Load(), s.config.Refresh
		next := &keySet{find: old.find, began: time.Now(), superseded: make(chan struct{})}
		find, err := s.read(ctx)
		if next.failed = err != nil; next.failed {
			wait = min(wait, keySetRetry)
		} else {
			next.find = find
		}
		if next.failed && !old.failed && ctx.Err() == nil {
			s.logger.Warn("cannot read the keys for tokens; still trying", "url", s.config.KeysURL, "error", err)
		} else if old.failed && !next.failed {
			s.logger.Info("the keys for tokens can be read again", "url", s.config.KeysURL)
		}
		s.current.Store(next)
		close(old.superseded)
		if !pause.For(ctx, keySetPause) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wanted:
		case <-time.After(wait - keySetPause):
		}
	}
}

// read passes over keys that it cannot use, which a provider may publish beside the others.
func (s *keySource) read(ctx context.Context) (jwt.Keyfunc, error) {
	ctx, cancel := context.WithTimeout(ctx, keySetTimeout)
	defer cancel()
	body, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, maxKeySetBytes))
	if err != nil {
		return nil, err
	}
	var published jwkset.JWKSMarshal
	if err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &published); err != nil {
		return nil, fmt.Errorf("it is not JSON of at most %d bytes: %w", maxKeySetBytes, err)
	}
	if published.Keys == nil {
		return nil, errors.New(`it is no key set, for it has no "keys"`)
	}
	storage := jwkset.NewMemoryStorage()
	for _, entry := range published.Keys {
		key, err := jwkset.NewJWKFromMarshal(entry, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{})
		if err != nil || entry.USE == jwkset.UseEnc {
			s.logger.Debug("passing over a key", "kid", entry.KID, "use", entry.USE, "error", err)
		} else if err := storage.KeyWrite(ctx, key); err != nil {
			return nil, err
		}
	}
	keys, err := keyfunc.New(keyfunc.Options{Storage: storage})
	if err != nil {
		return nil, err
	}
	return keys.Keyfunc, nil
}

func (s *keySource) open(ctx context.Context) (io.ReadCloser, error) {
	location, err := url.Parse(s.config.KeysURL)
	if err != nil {
		return nil, err
	}
	if location.Scheme == "file" {
		return os.Open(location.Path)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.config.KeysURL, nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if next.URL.Scheme != "https" || len(earlier) > maxKeySetRedirects {
			return errors.New("it redirects too often, or away from https")
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("it answers with status %d", response.StatusCode)
	}
	return response.Body, nil
}
