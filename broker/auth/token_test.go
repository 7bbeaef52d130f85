package auth

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"varve/metadata/settings"
)

func tokenListener(url string) settings.Listener {
	return settings.Listener{Name: "TOKENS", Protocol: settings.SASLSSL, SASL: settings.SASL{Mechanisms: []string{settings.OAuthBearer}, Tokens: settings.Tokens{
		KeysURL: url, Audiences: []string{"one", "two"}, Issuer: "issuer", SubjectClaim: "name", ClockSkew: 30 * time.Second, Refresh: time.Hour}}}
}

// publish writes a key set with a new key, beside a shared secret and a key of an unknown kind.
func publish(t *testing.T, file, id string) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	point, err := key.PublicKey.Bytes()
	require.NoError(t, err)
	spell := base64.RawURLEncoding.EncodeToString
	require.NoError(t, os.WriteFile(file, fmt.Appendf([]byte("\ufeff"), `{"keys": [{"kty": "future", "kid": "odd"}, {"kty": "oct", "kid": "shared", "k": %q},
		{"kty": "EC", "crv": "P-256", "kid": %q, "x": %q, "y": %q}]}`, spell([]byte("shared")), id, spell(point[1:33]), spell(point[33:])), 0o600))
	return key
}

func mint(t *testing.T, method jwt.SigningMethod, key any, id string, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": "issuer", "aud": []string{"other", "two"}, "name": "billing", "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = id
	signed, err := token.SignedString(key)
	require.NoError(t, err)
	return signed
}

func TestOnlyAGoodTokenGetsIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "keys")
		foreign, key := publish(t, file, "id"), publish(t, file, "id")
		c := newCluster(t, tokenListener("file://"+file))
		with := func(changes jwt.MapClaims) string { return mint(t, jwt.SigningMethodES256, key, "id", changes) }
		for _, life := range []time.Duration{time.Hour, -10 * time.Second} {
			session, err := c.CheckToken(t.Context(), "TOKENS", with(jwt.MapClaims{"exp": time.Now().Add(life).Unix()}))
			require.NoError(t, err)
			require.Equal(t, User("billing"), session.Principal)
			require.Equal(t, max(life, 20*time.Second), time.Until(session.Expires))
		}
		for token, want := range map[string]string{
			with(jwt.MapClaims{"exp": time.Now().Add(-31 * time.Second).Unix()}):        "expired",
			with(jwt.MapClaims{"nbf": time.Now().Add(time.Hour).Unix()}):                "not valid yet",
			with(jwt.MapClaims{"exp": nil}):                                             "lacks",
			with(jwt.MapClaims{"aud": nil}):                                             "lacks",
			with(jwt.MapClaims{"iss": nil}):                                             "lacks",
			with(jwt.MapClaims{"aud": "other"}):                                         "another audience",
			with(jwt.MapClaims{"iss": "other"}):                                         "another issuer",
			with(jwt.MapClaims{"name": nil, "sub": "billing"}):                          "no usable name",
			with(jwt.MapClaims{"name": "ANONYMOUS"}):                                    "no usable name",
			with(jwt.MapClaims{"name": 7}):                                              "no usable name",
			mint(t, jwt.SigningMethodES256, foreign, "id", nil):                         "signature is wrong",
			mint(t, jwt.SigningMethodES256, foreign, "unknown", nil):                    "no key",
			mint(t, jwt.SigningMethodHS256, []byte("shared"), "shared", nil):            "not allowed",
			mint(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "id", nil): "unsigned",
			"opaque": "malformed",
		} {
			_, err := c.CheckToken(t.Context(), "TOKENS", token)
			require.Contains(t, reason(t, err), want)
		}
		for header, good := range map[string]bool{"n,,": true, "n,a=billing,": true, "n,a=admin,": false, "p=x,,": false} {
			_, session, err := c.Begin("TOKENS", settings.OAuthBearer, "host")(t.Context(), header+"\x01host=h\x01auth=bearer "+with(nil)+"\x01trace=1\x01\x01")
			require.Equal(t, good, err == nil && session != nil, header)
		}
	})
}

func TestKeysFollowTheirSourceAndOutlastItsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "keys")
		c := newCluster(t, tokenListener("file://"+file))
		check := func(key *ecdsa.PrivateKey, id string) error {
			synctest.Wait()
			_, err := c.CheckToken(t.Context(), "TOKENS", mint(t, jwt.SigningMethodES256, key, id, nil))
			return err
		}
		require.ErrorIs(t, check(publish(t, file+".elsewhere", "first"), "first"), errNoKeys)
		first := publish(t, file, "first")
		<-time.After(time.Millisecond)
		require.NoError(t, check(first, "first"))

		require.NoError(t, os.WriteFile(file, []byte(`{"error": "try later"}`), 0o600))
		<-time.After(2 * time.Hour)
		require.NoError(t, check(first, "first"))

		publish(t, file, "second")
		<-time.After(keySetRetry)
		require.Contains(t, reason(t, check(first, "first")), "no key")

		began := time.Now()
		for range 10 {
			<-time.After(time.Millisecond)
			require.Error(t, check(first, "made up"))
		}
		require.GreaterOrEqual(t, time.Since(began), 9*keySetPause, "each had the keys read")
	})
}

func TestAKeySetIsNotTakenFromARedirectToHTTPOrBeyondItsLimit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		_, _ = w.Write([]byte(strings.Repeat(" ", maxKeySetBytes) + `{"keys": []}`))
	}))
	defer server.Close()
	for path, want := range map[string]string{"/moved": "away from https", "/": "at most"} {
		_, err := (&keySource{config: settings.Tokens{KeysURL: server.URL + path}}).read(t.Context())
		require.ErrorContains(t, err, want)
	}
}

func TestTokensThatWaitForKeysAreFewAndKeepNoClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checker := newTokenChecker(tokenListener("").SASL.Tokens, slog.New(slog.DiscardHandler)) // whose keys are never read
		stuffing := slices.Repeat([]map[string]int{{"": 0}}, 500)
		token := mint(t, jwt.SigningMethodES256, publish(t, filepath.Join(t.TempDir(), "keys"), "id"), "id", jwt.MapClaims{"stuffing": stuffing})
		live := func() int {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int(stats.HeapAlloc)
		}
		before := live()
		ctx, cancel := context.WithCancel(t.Context())
		for range maxWaitingTokens {
			go func() { _, _ = checker.check(ctx, token) }()
		}
		synctest.Wait()
		require.Less(t, live()-before, 4*maxWaitingTokens*len(token))
		_, err := checker.check(ctx, token)
		require.ErrorContains(t, err, "too many tokens")
		require.NotErrorAs(t, err, new(*Refusal))
		cancel()
		synctest.Wait()
		require.Zero(t, checker.keys.waiting.Load())
	})
}
