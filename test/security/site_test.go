package security

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"varve/test/fixture"
	"varve/test/harness"
)

// The listeners of a site.
const (
	loginListener  = "LOGIN"  // SASL_SSL
	briefListener  = "BRIEF"  // SASL_SSL with short sessions
	clearListener  = "CLEAR"  // SASL_PLAINTEXT
	mutualListener = "MUTUAL" // SSL that requires a certificate
	openListener   = "OPEN"   // SSL that asks for none
)

// The ACLs of a site give each principal its own topics. So a client that gets through has been taken for who it is.
const (
	user, password = "alice", "alice's password"
	tokenSubject   = "robot"
	certified      = "carol"
)

// site is a node with a listener of each kind.
type site struct {
	*harness.Node
	issuer    *harness.Issuer
	listeners map[string]string
	// foreign has the name of the site's authority, so that clients offer its certificates.
	foreign *harness.Authority
}

func startSite(t *testing.T) *site {
	s := &site{issuer: fixture.Issuer(t), foreign: fixture.Security(t, harness.TLS).Authority}
	s.Node = fixture.Prepare(t, harness.Options{Security: fixture.Security(t, harness.SASLSSL), Settings: s.issuer.Settings()})
	s.listeners = map[string]string{loginListener: s.Broker()}
	listeners := []string{loginListener + "://" + s.Broker()}
	var held []net.Listener
	for _, name := range []string{briefListener, clearListener, mutualListener, openListener} {
		free, err := net.Listen("tcp", s.Address.At(0))
		require.NoError(t, err)
		held, s.listeners[name] = append(held, free), free.Addr().String()
		listeners = append(listeners, name+"://"+s.listeners[name])
	}
	for _, free := range held {
		require.NoError(t, free.Close())
	}
	s.Settings["listeners"] = strings.Join(listeners, ",")
	s.Settings["listener.security.protocol.map"] = "LOGIN:SASL_SSL,BRIEF:SASL_SSL,CLEAR:SASL_PLAINTEXT,MUTUAL:SSL,OPEN:SSL"
	s.Settings["listener.name.mutual.ssl.client.auth"] = "required"
	s.Settings["listener.name.open.ssl.enabled.protocols"] = "TLSv1.2"
	s.Settings["listener.name.brief.connections.max.reauth.ms"] = "3000"
	require.NoError(t, s.Start())

	addUser(t, s.Node, user)
	for _, name := range []string{user, tokenSubject, "CN=" + certified, "ANONYMOUS"} {
		allow(t, s.Node, name, kadm.NewACLs().Topics(strings.TrimPrefix(name, "CN=")).
			ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpAll))
	}
	return s
}

func addUser(t *testing.T, node *harness.Node, name string) {
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := fixture.Admin(t, node).AlterUserSCRAMs(fixture.Context(t), nil,
			[]kadm.UpsertSCRAM{{User: name, Mechanism: mechanism, Iterations: 4096, Password: password}})
		require.NoError(t, err)
		require.NoError(t, altered.Error())
	}
}

func allow(t *testing.T, node *harness.Node, name string, what *kadm.ACLBuilder) {
	created, err := fixture.Admin(t, node).CreateACLs(fixture.Context(t), what.Allow("User:"+name).AllowHosts())
	require.NoError(t, err)
	for _, result := range created {
		require.NoError(t, result.Err, result.ErrMessage)
	}
}

func onCluster(operations ...kadm.ACLOperation) *kadm.ACLBuilder {
	return kadm.NewACLs().Clusters().ResourcePatternType(kadm.ACLPatternLiteral).Operations(operations...)
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// verdict is how an attempt to write a record and read it back ends.
type verdict string

const (
	admitted     verdict = "admitted"
	loginRefused verdict = "login refused"
	tlsRefused   verdict = "TLS refused"
)

// attempt is one way to come at a site.
type attempt struct {
	name, listener, address, topic string
	// trusted is nil for plaintext.
	trusted                    *harness.Authority
	shown                      []harness.Certificate
	mechanism, password, token string
	want                       verdict
}

func (a attempt) tls() *tls.Config {
	if a.trusted == nil {
		return nil
	}
	return a.trusted.ClientTLS(a.shown...)
}

// protocol is the value of security.protocol.
func (a attempt) protocol() string {
	switch {
	case a.trusted == nil:
		return "SASL_PLAINTEXT"
	case a.mechanism != "":
		return "SASL_SSL"
	}
	return "SSL"
}

// attempts are all that a client is put through, each with a topic of its own.
func (s *site) attempts(t *testing.T, client string) []attempt {
	ours := s.Security.Authority
	expired, err := ours.Issue(harness.Identity{Name: "expired", Expiry: time.Now().Add(-time.Hour)})
	require.NoError(t, err)
	mutual := func(name string, want verdict, shown ...harness.Certificate) attempt {
		return attempt{name: name, listener: mutualListener, topic: certified, trusted: ours, shown: shown, want: want}
	}
	bearer := func(name, token string, want verdict) attempt {
		return attempt{name: name, listener: loginListener, topic: tokenSubject, trusted: ours, mechanism: "OAUTHBEARER", token: token, want: want}
	}
	all := []attempt{
		{name: "TLS 1.2", listener: openListener, topic: "ANONYMOUS", trusted: ours, want: admitted},
		{name: "foreign broker", listener: openListener, topic: "ANONYMOUS", trusted: s.foreign, want: tlsRefused},
		{name: "SCRAM in clear", listener: clearListener, topic: user, mechanism: "SCRAM-SHA-256", password: password, want: admitted},
		mutual("mutual TLS", admitted, fixture.Issue(t, ours, certified)),
		mutual("foreign certificate", tlsRefused, fixture.Issue(t, s.foreign, certified)),
		mutual("expired certificate", tlsRefused, expired),
		mutual("no certificate", tlsRefused),
		bearer("OAUTHBEARER", s.issuer.Token(tokenSubject, time.Hour, nil), admitted),
		bearer("expired token", s.issuer.Token(tokenSubject, -time.Hour, nil), loginRefused),
		bearer("unsigned token", s.issuer.UnsignedToken(tokenSubject), loginRefused),
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		right := attempt{name: mechanism, listener: loginListener, topic: user, trusted: ours, mechanism: mechanism, password: password, want: admitted}
		wrong := right
		wrong.name, wrong.password, wrong.want = "wrong password by "+mechanism, "a guess", loginRefused
		all = append(all, right, wrong)
	}
	for i := range all {
		a := &all[i]
		if a.address, a.topic = s.listeners[a.listener], fmt.Sprint(a.topic, "-", client, "-", i); a.want == admitted {
			fixture.CreateTopic(t, s.Node, a.topic, 1, nil)
		}
	}
	return all
}

// judge tells from a client's complaint how it was refused. Any other complaint is returned as it is.
func judge(complaint, ofLogin, ofTLS string) verdict {
	switch {
	case regexp.MustCompile(ofLogin).MatchString(complaint):
		return loginRefused
	case regexp.MustCompile(ofTLS).MatchString(complaint):
		return tlsRefused
	}
	return verdict(complaint)
}
