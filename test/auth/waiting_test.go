package auth

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

// stalling returns the URL of a server that never answers, and whether it has been asked.
func stalling(t *testing.T) (url string, asked *atomic.Bool) {
	asked = new(atomic.Bool)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, asked
}

func TestEvictionEndsALoginThatWaitsForKeys(t *testing.T) {
	t.Parallel()
	issuer := fixture.Issuer(t)
	url, _ := stalling(t)
	node := fixture.Start(t, secured(t, issuer.Settings(), harness.Settings{
		"sasl.oauthbearer.jwks.endpoint.url": url, "max.connections.per.ip": "1", "varve.login.timeout.ms": "300000"}))
	message := []byte("n,,\x01auth=Bearer " + issuer.Token("billing", time.Hour, nil) + "\x01\x01")
	fixture.Eventually(t, func(check require.TestingT) {
		conn := fixture.Dial(t, node) // which takes the place of the one before
		fixture.Do[*kmsg.SASLHandshakeResponse](check, conn, 1, &kmsg.SASLHandshakeRequest{Mechanism: "OAUTHBEARER"})
		_, err := conn.Write(harness.Frame(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: message}, 2))
		require.NoError(check, err)
		require.Contains(check, audited(check, node, "login_failed", "reason"), "the login ended while it waited for the key set")
	})
}

func TestHTTPJudgesNobodyBeforeTheUsersAreRead(t *testing.T) {
	t.Parallel()
	url, asked := stalling(t)
	options := secured(t)
	options.Verb, options.Store = "replay", harness.S3Store(url, "varve")
	options.Env = []string{"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true"}
	node := fixture.Prepare(t, options)
	require.NoError(t, node.Launch())
	defer node.Kill()
	fixture.Eventually(t, func(check require.TestingT) { require.True(check, asked.Load()) })
	status, body, err := node.Get("/metrics")
	require.NoError(t, err)
	require.Equal(t, http.StatusServiceUnavailable, status, body)
}
