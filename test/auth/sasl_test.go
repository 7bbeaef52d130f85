package auth

import (
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestPasswordLogins(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, secured(t))
	// SCRAM escapes the name. SASLprep would change the password's no-break space and its ligature.
	const user, password = "al=i,ce", "open\u00a0ﬁle"
	mustVarve(t, node, password+"\n", "user", "create", user)

	t.Run("every mechanism takes the right password, and tells no wrong one from a wrong name", func(t *testing.T) {
		for i, mechanism := range byPassword(user, password) {
			require.NoError(t, ping(t, node, mechanism))
			require.Contains(t, audited(t, node, "login", "principal", "mechanism"), "User:"+user+" "+mechanism.Name())
			require.ErrorIs(t, ping(t, node, byPassword(user, "open file")[i]), kerr.SaslAuthenticationFailed)

			conn, began := fixture.Dial(t, node), time.Now()
			wrong := logIn(t, conn, byPassword(user, "wrong")[i])
			require.GreaterOrEqual(t, time.Since(began), 100*time.Millisecond)
			require.NoError(t, conn.AwaitClose())
			require.Equal(t, wrong, logIn(t, fixture.Dial(t, node), byPassword("nobody", password)[i]))
			require.Subset(t, audited(t, node, "login_failed", "principal", "mechanism", "reason"),
				[]string{"User:" + user + " " + mechanism.Name() + " wrong password", mechanism.Name() + " unknown user"})
		}
		failures, err := node.Metric("varve_audit_events_total", `event="login_failed"`)
		require.NoError(t, err)
		require.EqualValues(t, len(audited(t, node, "login_failed")), failures)
	})

	t.Run("nobody acts as another", func(t *testing.T) {
		require.NoError(t, ping(t, node, plain.Auth{Zid: user, User: user, Pass: password}.AsMechanism()))
		require.ErrorIs(t, ping(t, node, plain.Auth{Zid: harness.AdminUser, User: user, Pass: password}.AsMechanism()), kerr.SaslAuthenticationFailed)
	})

	t.Run("a handshake of version 0 is followed by bare messages", func(t *testing.T) {
		for i, mechanism := range slices.Concat(byPassword(user, password), byPassword(user, "wrong")[:1]) {
			conn := fixture.Dial(t, node)
			require.Zero(t, fixture.Do[*kmsg.SASLHandshakeResponse](t, conn, 0, &kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()}).ErrorCode)
			session, message, err := mechanism.Authenticate(t.Context(), "")
			for done := false; !done; {
				require.NoError(t, err)
				_, err = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
				require.NoError(t, err)
				if i == 3 {
					require.NoError(t, conn.AwaitClose())
					return
				}
				message, err = conn.ReadFrame()
				require.NoError(t, err)
				done, message, err = session.Challenge(message)
			}
			require.NoError(t, err)
			require.NoError(t, served(conn))
		}
	})

	t.Run("a request out of turn closes the connection", func(t *testing.T) {
		handshake := &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"}
		first := &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=admin,r=nonce")}
		for name, requests := range map[string][]kmsg.Request{
			"before the handshake": {&kmsg.ApiVersionsRequest{}, &kmsg.MetadataRequest{}},
			"without a handshake":  {&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00admin\x00" + harness.AdminPassword)}},
			"after the handshake":  {handshake, &kmsg.MetadataRequest{}},
			"a second handshake":   {handshake, handshake},
			"half way":             {handshake, first, &kmsg.ProduceRequest{Version: 3, Acks: 1}},
			"too large":            {handshake, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: make([]byte, 65536)}},
		} {
			conn := fixture.Dial(t, node)
			for _, request := range requests[:len(requests)-1] {
				_, err := conn.Do(request)
				require.NoError(t, err, name)
			}
			_, _ = conn.Send(requests[len(requests)-1]) // which the broker may cut short
			require.NoError(t, conn.AwaitClose(), name)
		}
	})

	t.Run("a mechanism that is not offered gets the list", func(t *testing.T) {
		conn := fixture.Dial(t, node)
		answer := fixture.Do[*kmsg.SASLHandshakeResponse](t, conn, 1, &kmsg.SASLHandshakeRequest{Mechanism: "OAUTHBEARER"})
		require.Equal(t, kerr.UnsupportedSaslMechanism.Code, answer.ErrorCode)
		require.Equal(t, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, answer.SupportedMechanisms)
		require.NoError(t, conn.AwaitClose())
	})

	t.Run("a login that never expires is not repeated", func(t *testing.T) {
		conn := fixture.Dial(t, node)
		require.Zero(t, logIn(t, conn, byPassword(user, password)[0]).SessionLifetimeMillis)
		require.ErrorIs(t, conn.Login(harness.AdminUser, harness.AdminPassword), kerr.IllegalSaslState)
		require.Equal(t, kerr.IllegalSaslState.Code, fixture.Do[*kmsg.SASLAuthenticateResponse](t, conn, 2, &kmsg.SASLAuthenticateRequest{}).ErrorCode)
		users := fixture.Do[*kmsg.DescribeUserSCRAMCredentialsResponse](t, conn, 0, &kmsg.DescribeUserSCRAMCredentialsRequest{})
		require.Equal(t, kerr.ClusterAuthorizationFailed.Code, users.ErrorCode)
		require.Contains(t, audited(t, node, "denied", "principal", "request"), "User:"+user+" DescribeUserSCRAMCredentials")
	})

	t.Run("a name cannot forge a line of the audit log", func(t *testing.T) {
		forger := "x\"}\n{\"event\":\"login\",\"principal\":\"forged"
		mustVarve(t, node, password, "user", "create", forger)
		require.NoError(t, ping(t, node, byPassword(forger, password)[0]))
		require.Contains(t, audited(t, node, "login", "principal"), "User:"+forger)
		require.NotContains(t, audited(t, node, "login", "principal"), "forged")
	})
}

func TestAConnectionThatDoesNotLogInIsClosed(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, secured(t, harness.Settings{"varve.login.timeout.ms": "200"}))
	silent, busy := fixture.Dial(t, node), fixture.Dial(t, node)
	fixture.Eventually(t, func(t require.TestingT) {
		_, err := busy.Do(&kmsg.ApiVersionsRequest{})
		require.Error(t, err)
	})
	require.NoError(t, silent.AwaitClose())
}

func TestTokenLogins(t *testing.T) {
	t.Parallel()
	issuer := fixture.Issuer(t)
	node := fixture.Start(t, secured(t, issuer.Settings(), harness.Settings{"connections.max.reauth.ms": "3600000", "sasl.oauthbearer.clock.skew.seconds": "0"}))
	good := func(subject string) string { return issuer.Token(subject, 2*time.Hour, nil) }

	t.Run("a good token gets in, and no other", func(t *testing.T) {
		require.NoError(t, ping(t, node, byToken(good("billing"))))
		require.Contains(t, audited(t, node, "login", "principal", "mechanism"), "User:billing OAUTHBEARER")
		require.NoError(t, ping(t, node, byToken(issuer.Token("large", time.Hour, harness.Claims{"groups": strings.Repeat("g", 40_000)}))))
		for _, token := range []string{issuer.Token("billing", -time.Minute, nil), issuer.UnsignedToken("billing"),
			issuer.Token("billing", time.Hour, harness.Claims{"aud": "another"}), fixture.Issuer(t).Token("billing", time.Hour, nil)} {
			require.ErrorIs(t, ping(t, node, byToken(token)), kerr.SaslAuthenticationFailed)
		}
	})

	t.Run("a session lasts until the sooner of the limit and the expiry", func(t *testing.T) {
		require.EqualValues(t, 3_600_000, logIn(t, fixture.Dial(t, node), byToken(good("billing"))).SessionLifetimeMillis)
		require.InDelta(t, 500_000, logIn(t, fixture.Dial(t, node), byToken(issuer.Token("billing", 10*time.Minute, nil))).SessionLifetimeMillis, 100_000)
	})

	t.Run("after the expiry only a new login is served", func(t *testing.T) {
		var idle, busy *harness.Conn
		for life := 2 * time.Second; busy == nil; life *= 2 { // a loaded machine may miss a short life
			require.Less(t, life, harness.Patience)
			token := byToken(issuer.Token("billing", life, nil))
			if first, second := fixture.Dial(t, node), fixture.Dial(t, node); logIn(t, first, token).ErrorCode == 0 && logIn(t, second, token).ErrorCode == 0 {
				idle, busy = first, second
			}
		}
		fixture.Eventually(t, func(t require.TestingT) { require.Error(t, served(busy)) })
		require.Zero(t, logIn(t, idle, byToken(good("billing"))).ErrorCode)
		require.NoError(t, served(idle))
	})

	t.Run("a new login keeps the principal and the mechanism", func(t *testing.T) {
		conn := loggedIn(t, node, byToken(good("billing")))
		require.Equal(t, kerr.SaslAuthenticationFailed.Code, logIn(t, conn, byToken(good("shipping"))).ErrorCode)
		require.NoError(t, conn.AwaitClose())
		conn = loggedIn(t, node, byToken(good(harness.AdminUser)))
		require.ErrorIs(t, conn.Login(harness.AdminUser, harness.AdminPassword), kerr.IllegalSaslState)
		require.NoError(t, conn.AwaitClose())
	})

	t.Run("a new key is found, and the old one goes", func(t *testing.T) {
		old := good("billing")
		require.NoError(t, issuer.Rotate())
		loggedIn(t, node, byToken(good("billing")))
		require.ErrorIs(t, ping(t, node, byToken(old)), kerr.SaslAuthenticationFailed)
	})

	t.Run("without the issuer known keys serve, and the node starts", func(t *testing.T) {
		issuer.Close()
		loggedIn(t, node, byToken(good("billing")))
		require.NoError(t, node.Restart())
		require.NoError(t, fixture.Dial(t, node).Login(harness.AdminUser, harness.AdminPassword))
		err := ping(t, node, byToken(good("billing")))
		require.Error(t, err)
		require.NotErrorIs(t, err, kerr.SaslAuthenticationFailed, "which a client would not try again")
		require.Contains(t, node.Log(), "cannot read the keys for tokens")
	})
}

func TestAClientRenewsItsSessionAndLosesNothing(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, secured(t, harness.Settings{"connections.max.reauth.ms": "2000"}))
	fixture.CreateTopic(t, node, "t", 1, nil)
	var connections dials
	client, sent := fixture.Client(t, node, kgo.ClientID("renewing"), kgo.DefaultProduceTopic("t"), kgo.WithHooks(&connections)), int64(0)
	fixture.Eventually(t, func(check require.TestingT) {
		record, err := client.ProduceSync(fixture.Context(t), kgo.StringRecord("r")).First()
		require.NoError(t, err)
		require.Equal(t, sent, record.Offset)
		sent++
		logins := slices.DeleteFunc(audited(t, node, "login", "client_id"), func(id string) bool { return id != "renewing" })
		require.GreaterOrEqual(check, len(logins), int(connections.Load())+2)
	})
}

type dials struct{ atomic.Int32 }

func (d *dials) OnBrokerConnect(kgo.BrokerMetadata, time.Duration, net.Conn, error) { d.Add(1) }

func TestACertificateNamesThePrincipalByTheRules(t *testing.T) {
	t.Parallel()
	options := secured(t, harness.Settings{"ssl.principal.mapping.rules": "RULE:^CN=app-(.*)$/$1/L, RULE:^(CN=admin)$/$1/", "super.users": "User:CN=admin;User:billing"})
	options.Security = fixture.Security(t, harness.MutualTLS)
	node := fixture.Start(t, options)
	create := func(name string) error {
		config := node.Security.Authority.ClientTLS(fixture.Issue(t, node.Security.Authority, name))
		request := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}}}
		answer, err := request.RequestWith(fixture.Context(t), fixture.BareClient(t, node, kgo.DialTLSConfig(config)).SeedBrokers()[0])
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(answer.Topics[0].ErrorCode)
	}
	require.NoError(t, create("app-Billing"))
	require.ErrorIs(t, create("app-shipping"), kerr.TopicAuthorizationFailed)
	require.Subset(t, audited(t, node, "login", "principal", "mechanism"), []string{"User:billing TLS", "User:shipping TLS"})
	require.Error(t, create("billing"))
	require.Contains(t, audited(t, node, "login_failed", "reason"), "ssl.principal.mapping.rules makes no name of the subject CN=billing")
}
