package auth

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

type (
	upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	deletion  = kmsg.AlterUserSCRAMCredentialsRequestDeletion
)

func TestManagingUsers(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, secured(t))

	t.Run("by the verbs", func(t *testing.T) {
		refused := func(stdin, want string, args ...string) {
			t.Helper()
			outcome := varve(t, node, stdin, append([]string{"user"}, args...)...)
			require.Equal(t, 1, outcome.Status)
			require.Contains(t, outcome.Stderr, want)
		}
		file := filepath.Join(t.TempDir(), "secret")
		require.NoError(t, os.WriteFile(file, []byte("\ufefffirst\r\n"), 0o600))
		require.Equal(t, "Created user alice.\n", mustVarve(t, node, "", "user", "create", "alice", "--new-password-file", file))
		require.NoError(t, fixture.Dial(t, node).Login("alice", "first"))
		refused("other", "already exists", "create", "alice")
		refused("", "is empty", "create", "bob")
		refused("", "usage:", "create", "bob", "a-password")
		refused("other", `there is no user "bob"`, "set-password", "bob")
		require.JSONEq(t, `{"name":"alice","mechanisms":["SCRAM-SHA-256","SCRAM-SHA-512"]}`, mustVarve(t, node, "second\n", "user", "set-password", "alice", "--json"))
		require.ErrorIs(t, fixture.Dial(t, node).Login("alice", "first"), kerr.SaslAuthenticationFailed)

		refused("", "pass --yes", "delete", "alice")
		refused("", `there is no user "bob"`, "delete", "alice", "bob", "--yes")
		refused("", "you are logged in as", "delete", harness.AdminUser, "--yes")
		require.Equal(t, "Would delete user alice.\n", mustVarve(t, node, "", "user", "delete", "alice", "--dry-run"))
		require.NoError(t, fixture.Dial(t, node).Login("alice", "second"))
		require.JSONEq(t, `{"users":["alice"],"dry_run":false}`, mustVarve(t, node, "", "user", "delete", "alice", "--yes", "--json"))
		require.Equal(t, "USER   MECHANISMS\nadmin  SCRAM-SHA-256,SCRAM-SHA-512\n", mustVarve(t, node, "", "user", "list"))
		require.Contains(t, audited(t, node, "change", "principal", "detail", "outcome"),
			`User:admin Deletions( Name="alice" Mechanism=1 ) Deletions( Name="alice" Mechanism=2 ) ok`)
	})

	t.Run("a tenant needs only a producer's and a consumer's ACLs for those verbs", func(t *testing.T) {
		mustVarve(t, node, harness.AdminPassword, "user", "create", "tenant")
		fixture.CreateTopic(t, node, "orders", 1, nil)
		mustVarve(t, node, "", "acl", "add", "--principal", "tenant", "--producer", "--topic", "orders")
		mustVarve(t, node, "", "acl", "add", "--principal", "tenant", "--consumer", "--topic", "orders", "--group", "g")
		mustVarve(t, node, "hello\n", "topic", "produce", "orders", "--user", "tenant")
		require.Contains(t, mustVarve(t, node, "", "topic", "consume", "orders", "--from", "start", "--count", "1", "--user", "tenant"), "hello")
	})

	t.Run("by the requests", func(t *testing.T) {
		_, err := fixture.Admin(t, node).AlterUserSCRAMs(fixture.Context(t), nil, []kadm.UpsertSCRAM{{User: "carol", Mechanism: kadm.ScramSha512, Iterations: 8192, Password: "pw"}})
		require.NoError(t, err)
		for i, want := range []error{nil, kerr.SaslAuthenticationFailed, nil} {
			require.ErrorIs(t, ping(t, node, byPassword("carol", "pw")[i]), want)
		}
		conn := loggedIn(t, node, byPassword(harness.AdminUser, harness.AdminPassword)[0])
		put := func(name string, mechanism int8, iterations int32, saltBytes, passwordBytes int) upsertion {
			return upsertion{Name: name, Mechanism: mechanism, Iterations: iterations, Salt: make([]byte, saltBytes), SaltedPassword: make([]byte, passwordBytes)}
		}
		long, got := strings.Repeat("n", 513), map[string]error{}
		for _, result := range fixture.Do[*kmsg.AlterUserSCRAMCredentialsResponse](t, conn, 0, &kmsg.AlterUserSCRAMCredentialsRequest{
			Deletions: []deletion{{Name: "absent", Mechanism: 1}, {Name: "carol", Mechanism: 2}},
			Upsertions: []upsertion{put("good", 1, 16384, 16, 32), put("", 1, 4096, 16, 32), put(long, 1, 4096, 16, 32), put("few", 1, 4095, 16, 32),
				put("many", 1, 16385, 16, 32), put("unknown", 3, 4096, 16, 32), put("twice", 1, 4096, 16, 32), put("twice", 1, 4096, 16, 32),
				put("unsalted", 1, 4096, 0, 32), put("half", 1, 4096, 16, 32), put("half", 2, 4096, 16, 32), put("carol", 1, 4096, 16, 32)},
		}).Results {
			got[result.User] = kerr.ErrorForCode(result.ErrorCode)
		}
		unacceptable := kerr.UnacceptableCredential
		require.Equal(t, map[string]error{"good": nil, "absent": kerr.ResourceNotFound, "": unacceptable, long: unacceptable, "few": unacceptable, "many": unacceptable,
			"unknown": kerr.UnsupportedSaslMechanism, "twice": kerr.DuplicateResource, "carol": kerr.DuplicateResource, "unsalted": unacceptable, "half": unacceptable}, got)

		results := fixture.Do[*kmsg.DescribeUserSCRAMCredentialsResponse](t, conn, 0, &kmsg.DescribeUserSCRAMCredentialsRequest{
			Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: "carol"}, {Name: "half"}, {Name: "good"}, {Name: "good"}}}).Results
		require.Len(t, results, 3)
		require.Equal(t, []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{{Mechanism: 2, Iterations: 8192}}, results[0].CredentialInfos)
		require.Equal(t, []int16{0, kerr.ResourceNotFound.Code, kerr.DuplicateResource.Code}, []int16{results[0].ErrorCode, results[1].ErrorCode, results[2].ErrorCode})
	})
}

func TestTheFirstAdministrator(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "password")
	options := secured(t, harness.Settings{"varve.admin.password.file": file})
	options.Env = []string{"VARVE_ADMIN_PASSWORD="}
	node := fixture.Prepare(t, options)
	startWith := func(content string, works, fails string) {
		t.Helper()
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		require.NoError(t, node.Start())
		require.NoError(t, fixture.Dial(t, node).Login(harness.AdminUser, works))
		require.ErrorIs(t, fixture.Dial(t, node).Login(harness.AdminUser, fails), kerr.SaslAuthenticationFailed)
	}
	startWith("\ufeff"+harness.AdminPassword+"\r\n", harness.AdminPassword, harness.AdminPassword+"\r\n")
	mustVarve(t, node, "forgotten", "user", "set-password", harness.AdminUser)
	require.NoError(t, node.Stop())
	startWith(harness.AdminPassword, "forgotten", harness.AdminPassword)
	require.NoError(t, node.Stop())
	startWith("rescue\n", "rescue", "forgotten")
	require.NoError(t, node.Stop())

	require.NoError(t, os.WriteFile(file, []byte("user: admin\npassword: hidden\n"), 0o600))
	require.Error(t, node.Start())
	require.Contains(t, node.Log(), file+" must hold one line")
	require.NotContains(t, node.Log(), "hidden")
}

// challenge returns the salt and iterations that a node gives for a name.
func challenge(t *testing.T, node *harness.Node, name string) string {
	conn := fixture.Dial(t, node)
	fixture.Do[*kmsg.SASLHandshakeResponse](t, conn, 1, &kmsg.SASLHandshakeRequest{Mechanism: "SCRAM-SHA-256"})
	answer := fixture.Do[*kmsg.SASLAuthenticateResponse](t, conn, 2, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=" + name + ",r=nonce")})
	_, rest, found := strings.Cut(string(answer.SASLAuthBytes), ",s=")
	require.True(t, found)
	return rest
}

func TestAChangeOfUsersReachesEveryBroker(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartCluster(t, 3, harness.Options{Security: fixture.Security(t, harness.SASLPlaintext)})
	everywhere := func(password string, want error) {
		t.Helper()
		for _, node := range cluster.Nodes {
			fixture.Eventually(t, func(check require.TestingT) {
				require.ErrorIs(check, fixture.Dial(t, node).Login("alice", password), want)
			})
		}
	}
	mustVarve(t, cluster.Node(1), "first", "user", "create", "alice")
	everywhere("first", nil)
	var alice, admin []*harness.Conn
	for i, node := range cluster.Nodes {
		alice = append(alice, loggedIn(t, node, byPassword("alice", "first")[i]))
		admin = append(admin, loggedIn(t, node, byPassword(harness.AdminUser, harness.AdminPassword)[i]))
		require.Equal(t, challenge(t, cluster.Node(1), "nobody"), challenge(t, node, "nobody"), "as for a user who exists")
		require.NotEqual(t, challenge(t, node, "nobody"), challenge(t, node, "nobody-else"))
		require.Len(t, challenge(t, node, "nobody"), len(challenge(t, node, "alice")))
	}

	mustVarve(t, cluster.Node(2), "second", "user", "set-password", "alice")
	everywhere("second", nil)
	everywhere("first", kerr.SaslAuthenticationFailed)
	for _, conn := range alice {
		require.NoError(t, served(conn))
	}

	mustVarve(t, cluster.Node(3), "", "user", "delete", "alice", "--yes")
	for i := range cluster.Nodes {
		require.NoError(t, alice[i].AwaitClose())
		require.NoError(t, served(admin[i]))
	}
	everywhere("second", kerr.SaslAuthenticationFailed)
}
