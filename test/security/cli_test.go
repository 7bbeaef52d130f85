package security

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestClientVerbs(t *testing.T) {
	t.Parallel()
	s, plaintext := startSite(t), fixture.Start(t, harness.Options{})
	varve := func(stdin string, env []string, args ...string) fixture.Outcome {
		return fixture.Run(t, stdin, slices.Concat([]string{"env"}, env, []string{fixture.Binary(t)}, args)...)
	}
	trusting := []string{"--tls-ca", s.Security.Authority.File}
	at := func(listener string, flags ...string) []string {
		return slices.Concat([]string{"--brokers", s.listeners[listener]}, trusting, flags)
	}
	carol, stranger := fixture.Issue(t, s.Security.Authority, certified), fixture.Issue(t, s.foreign, certified)
	right, wrong := writeFile(t, "\ufeff"+password+"\r\n"), writeFile(t, "a guess\n")
	token := writeFile(t, s.issuer.Token(tokenSubject, time.Hour, nil)+"\n")

	for topic, flags := range map[string][]string{
		"alice-256":   at(loginListener, "--user", user, "--password-file", right),
		"alice-512":   at(loginListener, "--user", user, "--password-file", right, "--mechanism", "scram-sha-512"),
		"alice-plain": {"--brokers", s.listeners[clearListener], "--user", user, "--password-file", right, "--mechanism", "PLAIN"},
		"robot":       at(loginListener, "--token-file", token),
		"carol":       at(mutualListener, "--tls-cert", carol.File, "--tls-key", carol.KeyFile),
	} {
		for _, verb := range [][]string{{"create", topic}, {"produce", topic}} {
			outcome := varve("hello\n", nil, slices.Concat([]string{"topic"}, verb, flags)...)
			require.Zero(t, outcome.Status, "%v: %s", verb, outcome.Stderr)
		}
		require.Contains(t, varve("", nil, append([]string{"topic", "list"}, flags...)...).Stdout, topic)
	}

	for _, c := range []struct {
		flags []string
		want  string
	}{
		{[]string{"--brokers", s.Broker()}, "speaks TLS; pass --tls"},
		{[]string{"--brokers", plaintext.Broker(), "--tls"}, "does not seem to speak TLS"},
		{[]string{"--brokers", plaintext.Broker(), "--user", user, "--password-file", right}, "takes no login"},
		{[]string{"--brokers", s.Broker(), "--tls-ca", s.foreign.File}, "is not trusted"},
		{at(loginListener), "needs a login by PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER"},
		{at(loginListener, "--user", user), "needs a password"},
		{at(loginListener, "--user", user, "--password-file", wrong), "refused the login of alice"},
		{at(loginListener, "--user", user, "--password-file", right, "--mechanism", "GSSAPI"), "--mechanism takes"},
		{at(loginListener, "--token-file", writeFile(t, s.issuer.Token(tokenSubject, -time.Hour, nil))), "refused the token"},
		{at(mutualListener), "pass a certificate that it trusts"},
		{at(mutualListener, "--tls-cert", stranger.Keystore), "pass a certificate that it trusts"},
		{at(mutualListener, "--tls-cert", carol.File), "holds no private key"},
	} {
		outcome := varve("", nil, append([]string{"topic", "list"}, c.flags...)...)
		require.Equal(t, 1, outcome.Status, c.flags)
		require.Contains(t, outcome.Stderr, c.want, c.flags)
		require.NotContains(t, outcome.Stderr, "a guess")
	}
	require.Len(t, regexp.MustCompile(`principal=User:alice .*mechanism=SCRAM-SHA-256 reason=`).FindAllString(s.Log(), -1), 1, "a wrong password is tried once")

	admin := append(s.Security.ClientEnv(), "VARVE_BROKERS="+s.Broker())
	for _, verb := range []string{"cluster status", "cluster voters", "cluster self-test", "group list", "topic describe robot"} {
		outcome := varve("", admin, strings.Fields(verb)...)
		require.Zero(t, outcome.Status, "%s: %s%s", verb, outcome.Stdout, outcome.Stderr)
	}
	require.NotContains(t, varve("", admin, "topic", "list", "--token-file", token).Stdout, "alice", "a flag beats the variables")

	plaintext.Env = admin
	require.NoError(t, plaintext.Restart())
	require.NotContains(t, plaintext.Log(), "VARVE_", "a node passes over the variables of the client verbs")
}
