//go:build outside

package security

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

func (a attempt) javaSettings() []string {
	settings := []string{"bootstrap.servers=" + a.address, "topic=" + a.topic, "security.protocol=" + a.protocol()}
	if a.trusted != nil {
		settings = append(settings, "ssl.truststore.type=PEM", "ssl.truststore.location="+a.trusted.File)
	}
	for _, certificate := range a.shown {
		settings = append(settings, "ssl.keystore.type=PEM", "ssl.keystore.location="+certificate.Keystore)
	}
	module := fmt.Sprintf("scram.ScramLoginModule required username=%q password=%q;", user, a.password)
	switch a.mechanism {
	case "":
		return settings
	case "PLAIN":
		module = strings.Replace(module, "scram.Scram", "plain.Plain", 1)
	case "OAUTHBEARER":
		module = fmt.Sprintf("oauthbearer.OAuthBearerLoginModule required token=%q;", a.token)
		settings = append(settings, "sasl.login.callback.handler.class=Attempts$GivenToken")
	}
	return append(settings, "sasl.mechanism="+a.mechanism, "sasl.jaas.config=org.apache.kafka.common.security."+module)
}

func TestTheJavaClient(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	attempts := s.attempts(t, "java")
	var input strings.Builder
	for i, a := range attempts {
		var more []string
		if a.want == admitted && a.listener == loginListener {
			a.address, more = s.listeners[briefListener], []string{"again=true"}
			attempts[i].name += ", and again"
		}
		fmt.Fprintln(&input, strings.Join(append(a.javaSettings(), more...), "\t"))
	}
	jars, classes := fixture.Tool(t, "java/lib")+"/*", t.TempDir()
	fixture.Output(t, "", "javac", "-J-XX:TieredStopAtLevel=1", "-cp", jars, "-d", classes, "testdata/Attempts.java")
	endings := map[string]string{}
	for line := range strings.Lines(fixture.Output(t, input.String(), "java", "-Xmx256m", "-XX:TieredStopAtLevel=1",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars+":"+classes, "Attempts")) {
		topic, ending, _ := strings.Cut(strings.TrimSpace(line), "\t")
		endings[topic] = ending
	}
	for _, a := range attempts {
		require.Equal(t, a.want, judge(endings[a.topic], "SaslAuthenticationException", "SslAuthenticationException"), a.name)
	}
}

func (a attempt) kcat() []string {
	settings := []string{"security.protocol=" + a.protocol()}
	if a.trusted != nil {
		settings = append(settings, "ssl.ca.location="+a.trusted.File)
	}
	for _, certificate := range a.shown {
		settings = append(settings, "ssl.certificate.location="+certificate.File, "ssl.key.location="+certificate.KeyFile)
	}
	switch {
	case a.token != "":
		settings = append(settings, "sasl.mechanism=OAUTHBEARER", "enable.sasl.oauthbearer.unsecure.jwt=true", "sasl.oauthbearer.config=principal="+tokenSubject)
	case a.mechanism != "":
		settings = append(settings, "sasl.mechanism="+a.mechanism, "sasl.username="+user, "sasl.password="+a.password)
	}
	argv := []string{"kcat", "-b", a.address, "-t", a.topic}
	for _, setting := range settings {
		argv = append(argv, "-X", setting)
	}
	return argv
}

// Debian's kcat can be given no token, and makes only unsigned ones. So its library gets the others through Python.
func TestKcat(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for _, a := range s.attempts(t, "kcat") {
		t.Run(a.name, func(t *testing.T) {
			writer := append(a.kcat(), "-P")
			if a.token != "" && a.name != "unsigned token" {
				writer = []string{fixture.Tool(t, "python/bin/python"), "testdata/confluent_token.py", s.listeners[briefListener], a.trusted.File, a.token, a.topic}
				a.mechanism, a.token, a.password = "PLAIN", "", password
				allow(t, s.Node, user, kadm.NewACLs().Topics(a.topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
			}
			if wrote := fixture.Run(t, "hello\n", writer...); wrote.Status != 0 {
				require.Equal(t, a.want, judge(wrote.Stderr, "SASL authentication error", "SSL routines|SSL handshake failed"))
				return
			}
			require.Equal(t, admitted, a.want)
			require.Equal(t, "hello\n", fixture.Output(t, "", append(a.kcat(), "-C", "-c", "1", "-o", "0")...))
		})
	}
}

func TestScriptingClients(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for name, argv := range map[string][]string{
		"kafka-python": {fixture.Tool(t, "python/bin/python"), "testdata/kafka_python.py"},
		"kafkajs":      {"env", "NODE_PATH=" + fixture.Tool(t, "node/node_modules"), "node", "testdata/kafkajs.js"},
	} {
		t.Run(name, func(t *testing.T) {
			topic := user + "-" + name
			fixture.CreateTopic(t, s.Node, topic, 1, nil)
			fixture.Output(t, "", append(argv, s.Broker(), s.Security.Authority.File, user, password, topic)...)
			require.Equal(t, "hello", string(fixture.Poll(t, fixture.Client(t, s.Node, kgo.ConsumeTopics(topic)), 1)[0].Value))
		})
	}
}

func TestEtcdctl(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	fixture.CreateTopic(t, s.Node, "payroll", 1, nil)
	allow(t, s.Node, "CN="+certified, onCluster(kadm.OpDescribe, kadm.OpDescribeConfigs))
	showing := func(authority *harness.Authority) []string {
		certificate := fixture.Issue(t, authority, certified)
		return []string{"--cert", certificate.File, "--key", certificate.KeyFile}
	}
	for _, c := range []struct {
		flags []string
		want  string
	}{
		{[]string{"--user", harness.AdminUser + ":" + harness.AdminPassword}, "/varve/topics/payroll"},
		{showing(s.Security.Authority), "/varve/topics/payroll"},
		{nil, "this needs a login"},
		{[]string{"--user", harness.AdminUser + ":a guess"}, "the login was refused"},
		{showing(s.foreign), "the login was refused"},
		{[]string{"--user", user + ":" + password}, "User:alice needs DESCRIBE on the cluster"},
	} {
		outcome := fixture.Run(t, "", slices.Concat([]string{fixture.Tool(t, "etcd/bin/etcdctl"), "--dial-timeout=1m", "--command-timeout=1m",
			"--endpoints", "https://" + s.Address.At(s.Address.View), "--cacert", s.Security.Authority.File}, c.flags, []string{"get", "--prefix", "/varve/topics/"})...)
		require.Contains(t, outcome.Stdout+outcome.Stderr, c.want, c.flags)
		require.Equal(t, strings.Contains(c.want, "payroll"), outcome.Status == 0, c.flags)
	}
}
