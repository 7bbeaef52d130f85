package auth

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"varve/test/fixture"
	"varve/test/harness"
)

// secured returns the options of a node with SASL, and an audit log in a file.
func secured(t *testing.T, more ...harness.Settings) harness.Options {
	settings := harness.Settings{"varve.audit.file": filepath.Join(t.TempDir(), "audit.log"), "offsets.topic.num.partitions": "1"}
	for _, m := range more {
		maps.Copy(settings, m)
	}
	return harness.Options{Security: fixture.Security(t, harness.SASLPlaintext), Settings: settings}
}

// varve runs a client verb as the administrator.
func varve(t *testing.T, node *harness.Node, stdin string, args ...string) fixture.Outcome {
	t.Helper()
	return fixture.Run(t, stdin, slices.Concat([]string{"env"}, node.Security.ClientEnv(), []string{fixture.Binary(t)}, args, []string{"--brokers", node.Broker()})...)
}

func mustVarve(t *testing.T, node *harness.Node, stdin string, args ...string) string {
	t.Helper()
	outcome := varve(t, node, stdin, args...)
	require.Zero(t, outcome.Status, outcome.Stderr)
	return outcome.Stdout
}

func byPassword(user, password string) []sasl.Mechanism {
	salted := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), salted.AsSha256Mechanism(), salted.AsSha512Mechanism()}
}

func byToken(token string) sasl.Mechanism { return oauth.Auth{Token: token}.AsMechanism() }

// ping returns what franz-go makes of a login.
func ping(t *testing.T, node *harness.Node, mechanism sasl.Mechanism) error {
	client := fixture.BareClient(t, node, kgo.SASL(mechanism), kgo.RequestRetries(0))
	defer client.Close()
	return client.Ping(fixture.Context(t))
}

// logIn logs in on a bare connection, and returns the last answer.
func logIn(t *testing.T, conn *harness.Conn, mechanism sasl.Mechanism) *kmsg.SASLAuthenticateResponse {
	t.Helper()
	require.Zero(t, fixture.Do[*kmsg.SASLHandshakeResponse](t, conn, 1, &kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()}).ErrorCode)
	session, message, err := mechanism.Authenticate(t.Context(), "")
	for require.NoError(t, err); ; require.NoError(t, err) {
		answer := fixture.Do[*kmsg.SASLAuthenticateResponse](t, conn, 2, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: message})
		if answer.ErrorCode != 0 {
			return answer
		}
		var done bool
		if done, message, err = session.Challenge(answer.SASLAuthBytes); done {
			return answer
		}
	}
}

func loggedIn(t *testing.T, node *harness.Node, mechanism sasl.Mechanism) *harness.Conn {
	t.Helper()
	conn := fixture.Dial(t, node)
	require.NoError(t, kerr.ErrorForCode(logIn(t, conn, mechanism).ErrorCode))
	return conn
}

// served returns nil if the connection answers a request that needs a login and no ACL.
func served(conn *harness.Conn) error {
	_, err := conn.Do(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{}})
	return err
}

// audited returns the lines of one kind of event, each as the named fields joined by spaces.
func audited(t require.TestingT, node *harness.Node, event string, fields ...string) (lines []string) {
	content, err := os.ReadFile(node.Settings["varve.audit.file"])
	require.NoError(t, err)
	for text := range strings.Lines(string(content)) {
		var line map[string]string
		require.NoError(t, json.Unmarshal([]byte(text), &line), text)
		if line["event"] != event {
			continue
		}
		var values []string
		for _, field := range fields {
			values = append(values, line[field])
		}
		lines = append(lines, strings.TrimSpace(strings.Join(values, " ")))
	}
	return lines
}
