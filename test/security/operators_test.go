package security

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"varve/test/fixture"
	"varve/test/harness"
)

// visitor calls a node's HTTP port.
type visitor struct {
	tls           *tls.Config
	authorization string
}

func basic(node *harness.Node, name, password string) visitor {
	return visitor{node.Security.Authority.ClientTLS(), "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))}
}

func (v visitor) call(t require.TestingT, node *harness.Node, method, route string) (status int, body string) {
	request, err := http.NewRequest(method, node.URL(route), nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", v.authorization)
	reply, err := (&http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: v.tls, DisableKeepAlives: true}}).Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply.StatusCode, string(text)
}

func (v visitor) status(t require.TestingT, node *harness.Node, method, route string) int {
	status, _ := v.call(t, node, method, route)
	return status
}

func viewAs(t *testing.T, node *harness.Node, name, password string) (*clientv3.Client, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"https://" + node.Address.At(node.Address.View)},
		TLS: node.Security.Authority.ClientTLS(), Username: name, Password: password, Logger: zap.NewNop(), Context: fixture.Context(t)})
	if err == nil {
		t.Cleanup(func() { _ = client.Close() })
	}
	return client, err
}

func TestHTTPTakesWhatTheListenersTake(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	fixture.CreateTopic(t, s.Node, "payroll", 1, nil)
	ours := s.Security.Authority
	bearer := func(token string) visitor { return visitor{ours.ClientTLS(), "Bearer " + token} }
	for _, name := range []string{tokenSubject, "CN=" + certified} {
		allow(t, s.Node, name, onCluster(kadm.OpDescribe))
	}
	for name, c := range map[string]struct {
		visitor
		metrics, selfTest, safeToStop int
	}{
		"administrator":       {basic(s.Node, harness.AdminUser, harness.AdminPassword), 200, 200, 503},
		"token":               {bearer(s.issuer.Token(tokenSubject, time.Hour, nil)), 200, 403, 503},
		"certificate":         {visitor{tls: ours.ClientTLS(fixture.Issue(t, ours, certified))}, 200, 403, 503},
		"user without an ACL": {basic(s.Node, user, password), 403, 403, 503},
		"nobody":              {visitor{tls: ours.ClientTLS()}, 401, 401, 503},
		"wrong password":      {basic(s.Node, harness.AdminUser, "a guess"), 401, 401, 401},
		"expired token":       {bearer(s.issuer.Token(tokenSubject, -time.Hour, nil)), 401, 401, 401},
		"unsigned token":      {bearer(s.issuer.UnsignedToken(tokenSubject)), 401, 401, 401},
		"foreign certificate": {visitor{tls: ours.ClientTLS(fixture.Issue(t, s.foreign, certified))}, 401, 401, 401},
		"unknown scheme":      {visitor{ours.ClientTLS(), "Digest x"}, 401, 401, 401},
	} {
		t.Run(name, func(t *testing.T) {
			for _, route := range []string{"/healthz", "/readyz"} {
				require.Equal(t, 200, c.status(t, s.Node, "GET", route))
			}
			require.Equal(t, c.metrics, c.status(t, s.Node, "GET", "/metrics"))
			require.Equal(t, c.selfTest, c.status(t, s.Node, "POST", "/api/v1/self-test"))
			status, reasons := c.call(t, s.Node, "GET", "/safe-to-stop")
			require.Equal(t, c.safeToStop, status)
			require.Equal(t, c.metrics == 200, strings.Contains(reasons, "payroll"), reasons)
		})
	}
	require.Regexp(t, `principal=User:robot .*listener=http .*request="POST /api/v1/self-test" operation=ALTER`, s.Log())
	require.Regexp(t, `principal=User:admin .*listener=http .*mechanism=Basic reason=`, s.Log())
	require.Regexp(t, `principal=User:admin .*listener=http .*request="POST /api/v1/self-test" .*outcome=ok`, s.Log())
	require.NotContains(t, s.Log(), "a guess")

	for range 600 { // more than the port holds
		silent, err := net.Dial("tcp", s.Address.At(s.Address.HTTP))
		require.NoError(t, err)
		t.Cleanup(func() { _ = silent.Close() })
	}
	require.Equal(t, 200, visitor{tls: ours.ClientTLS()}.status(t, s.Node, "GET", "/readyz"))
}

func TestAListenersCertificateIsNeededOnHTTPToo(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{Security: fixture.Security(t, harness.SASLSSL),
		Settings: harness.Settings{"listener.name.sasl_ssl.ssl.client.auth": "required"}})
	admin, showing := basic(node, harness.AdminUser, harness.AdminPassword), node.Security.Authority.ClientTLS(node.Security.Admin)
	require.Equal(t, 401, admin.status(t, node, "GET", "/metrics"))
	require.Equal(t, 401, visitor{tls: showing}.status(t, node, "GET", "/metrics"))
	require.Equal(t, 200, visitor{showing, admin.authorization}.status(t, node, "GET", "/metrics"))
}

func TestAWatchEndsWithTheRightToIt(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{Security: fixture.Security(t, harness.SASLSSL)})
	ctx, admin := fixture.Context(t), fixture.Admin(t, node)
	addUser(t, node, user)
	allow(t, node, user, onCluster(kadm.OpDescribe))
	_, err := viewAs(t, node, user, password)
	require.ErrorContains(t, err, "User:alice needs DESCRIBE_CONFIGS on the cluster")
	require.Regexp(t, `principal=User:alice .*listener=view .*operation=DESCRIBE_CONFIGS`, node.Log())

	for name, withdraw := range map[string]func(name string) error{
		"denied": func(name string) error {
			_, err := admin.CreateACLs(ctx, onCluster(kadm.OpDescribeConfigs).Deny("User:"+name).DenyHosts())
			return err
		},
		"removed": func(name string) error {
			for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
				if _, err := admin.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: name, Mechanism: mechanism}}, nil); err != nil {
					return err
				}
			}
			return nil
		},
	} {
		addUser(t, node, name)
		allow(t, node, name, onCluster(kadm.OpDescribe, kadm.OpDescribeConfigs))
		view, err := viewAs(t, node, name, password)
		require.NoError(t, err)
		_, err = view.Put(ctx, "/varve/x", "y")
		require.ErrorContains(t, err, "read-only")
		changes := view.Watch(ctx, "/varve/topics/"+name, clientv3.WithPrefix(), clientv3.WithCreatedNotify())
		require.True(t, (<-changes).Created)
		fixture.CreateTopic(t, node, name+"-before", 1, nil)
		require.Len(t, (<-changes).Events, 1)

		require.NoError(t, withdraw(name))
		fixture.CreateTopic(t, node, name+"-after", 1, nil)
		last := <-changes
		require.Empty(t, last.Events)
		require.Regexp(t, "needs DESCRIBE_CONFIGS|the login was refused", last.Err())
	}
}

func TestAReplayBrokerGuardsHTTPAndTheView(t *testing.T) {
	t.Parallel()
	options := harness.Options{Security: fixture.Security(t, harness.SASLSSL), Store: harness.FolderStore(t.TempDir())}
	source := fixture.Start(t, options)
	fixture.CreateTopic(t, source, "payroll", 1, nil)
	addUser(t, source, user)
	addUser(t, source, "watcher")
	allow(t, source, "watcher", onCluster(kadm.OpDescribe, kadm.OpDescribeConfigs))

	options.Verb, options.Settings = "replay", harness.Settings{"varve.replay.poll.ms": "50"}
	replay := fixture.Prepare(t, options)
	fixture.Eventually(t, func(t require.TestingT) { require.NoError(t, replay.Start()) }) // once the bucket has a catalog
	fixture.Eventually(t, func(t require.TestingT) {
		require.Equal(t, 200, basic(replay, "watcher", password).status(t, replay, "GET", "/metrics"))
	})
	require.Equal(t, 403, basic(replay, user, password).status(t, replay, "GET", "/metrics"))
	require.Equal(t, 401, visitor{tls: options.Security.ClientTLS()}.status(t, replay, "GET", "/metrics"))
	for name, want := range map[string]string{"": "this needs a login", user: "needs DESCRIBE", "watcher": "<nil>"} {
		view, err := viewAs(t, replay, name, password)
		if err == nil {
			_, err = view.Get(fixture.Context(t), "/varve/cluster")
		}
		require.Contains(t, fmt.Sprint(err), want)
	}
}
