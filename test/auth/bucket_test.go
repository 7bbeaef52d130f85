package auth

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"varve/test/fixture"
	"varve/test/harness"
)

func mayRead(user, topic string) *kadm.ACLBuilder {
	return kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead)
}

// visible returns the topics that a user is shown.
func visible(t *testing.T, check require.TestingT, node *harness.Node, user, password string) []string {
	conn := fixture.Dial(t, node)
	require.NoError(check, conn.Login(user, password))
	var names []string
	for _, topic := range fixture.Do[*kmsg.MetadataResponse](check, conn, 12, &kmsg.MetadataRequest{}).Topics {
		names = append(names, *topic.Topic)
	}
	return names
}

func TestAReplayBrokerAndARestoreHaveTheUsersACLsAndQuotas(t *testing.T) {
	t.Parallel()
	options := secured(t, harness.Settings{"varve.replay.poll.ms": "50", "varve.catalog.interval.ms": "100"})
	delete(options.Settings, "varve.audit.file")
	options.Store = harness.FolderStore(t.TempDir())
	node := fixture.Start(t, options)
	ctx, admin := fixture.Context(t), fixture.Admin(t, node)
	for _, name := range []string{"alice", "bob"} {
		mustVarve(t, node, name+"-pw", "user", "create", name)
		fixture.CreateTopic(t, node, name+"-topic", 1, fixture.Evicting())
		require.NoError(t, fixture.Client(t, node).ProduceSync(ctx, &kgo.Record{Topic: name + "-topic", Value: []byte(name)}).FirstErr())
		_, err := admin.CreateACLs(ctx, mayRead(name, name+"-topic"))
		require.NoError(t, err)
	}
	_, err := admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}},
		Ops: []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: 5 << 20}}}})
	require.NoError(t, err)
	quotas, err := admin.DescribeClientQuotas(ctx, false, nil)
	require.NoError(t, err)
	require.Len(t, quotas, 1)
	decoy := challenge(t, node, "nobody")
	asInTheCluster := func(other *harness.Node) {
		t.Helper()
		fixture.Eventually(t, func(check require.TestingT) {
			require.Equal(check, []string{"alice-topic"}, visible(t, check, other, "alice", "alice-pw"))
			found, err := fixture.Admin(t, other).DescribeClientQuotas(ctx, false, nil)
			require.NoError(check, err)
			require.Equal(check, quotas, found)
		})
		reader := fixture.ClientAs(t, other, "alice", "alice-pw", kgo.ConsumeTopics("alice-topic"), kgo.FetchMaxWait(100*time.Millisecond))
		require.Equal(t, "alice", string(fixture.Poll(t, reader, 1)[0].Value))
		require.ErrorIs(t, fixture.Dial(t, other).Login("alice", "bob-pw"), kerr.SaslAuthenticationFailed)
		require.Error(t, served(fixture.Dial(t, other)))
		require.Equal(t, decoy, challenge(t, other, "nobody"))
		conn := loggedIn(t, other, byPassword("alice", "alice-pw")[2])
		fetched := fixture.Do[*kmsg.FetchResponse](t, conn, 11, &kmsg.FetchRequest{ReplicaID: -1, SessionEpoch: -1, MaxBytes: 1 << 20,
			Topics: []kmsg.FetchRequestTopic{{Topic: "bob-topic", Partitions: []kmsg.FetchRequestTopicPartition{{CurrentLeaderEpoch: -1, PartitionMaxBytes: 1 << 20}}}}})
		require.Equal(t, kerr.TopicAuthorizationFailed.Code, fetched.Topics[0].Partitions[0].ErrorCode)
	}

	replaying := options
	replaying.Verb, replaying.Env = "replay", []string{"VARVE_ADMIN_PASSWORD=not-the-cluster's"}
	replay := fixture.Start(t, replaying)
	asInTheCluster(replay)
	require.ErrorIs(t, fixture.Dial(t, replay).Login(harness.AdminUser, "not-the-cluster's"), kerr.SaslAuthenticationFailed)
	require.Contains(t, varve(t, replay, "pw", "user", "create", "mallory").Stderr, "this is a replay broker")

	bob := loggedIn(t, replay, byPassword("bob", "bob-pw")[1])
	_, err = admin.DeleteACLs(ctx, mayRead("bob", "bob-topic"))
	require.NoError(t, err)
	fixture.Eventually(t, func(check require.TestingT) { require.Empty(check, visible(t, check, replay, "bob", "bob-pw")) })
	mustVarve(t, node, "", "user", "delete", "bob", "--yes")
	require.NoError(t, bob.AwaitClose())

	node.Kill()
	restored := fixture.Start(t, fixture.Restoring(options, 1))
	asInTheCluster(restored)
	require.ErrorIs(t, fixture.Dial(t, restored).Login("bob", "bob-pw"), kerr.SaslAuthenticationFailed)

	require.NoError(t, restored.Stop())
	require.NoError(t, replay.Stop())
	require.NoError(t, os.RemoveAll(filepath.Join(strings.TrimPrefix(options.Store, "file://"), "catalog")))
	require.NoError(t, replay.Start())
	require.ErrorIs(t, fixture.Dial(t, replay).Login("alice", "alice-pw"), kerr.SaslAuthenticationFailed, "without a catalog nobody gets in")
}

func TestNoSecretIsShownOrKept(t *testing.T) {
	t.Parallel()
	issuer, bucket := fixture.Issuer(t), t.TempDir()
	options := secured(t, issuer.Settings(), harness.Settings{"varve.log.level": "debug", "varve.catalog.interval.ms": "100"})
	options.Store, options.Env = harness.FolderStore(bucket), []string{`VARVE_SASL_JAAS_CONFIG=LoginModule required password="jaas-secret";`}
	node := fixture.Start(t, options)
	ctx, admin := fixture.Context(t), fixture.Admin(t, node)
	var told bytes.Buffer
	tell := func(answer any, err error) {
		fmt.Fprintln(&told, err)
		require.NoError(t, json.NewEncoder(&told).Encode(answer))
	}

	token, expired := issuer.Token("billing", time.Hour, nil), issuer.Token("billing", -time.Hour, nil)
	tell(varve(t, node, "alice-secret", "user", "create", "alice"), nil)
	tell(varve(t, node, "two-lines\nsecret", "user", "create", "bob"), nil)
	for i := range 3 {
		require.NoError(t, ping(t, node, byPassword("alice", "alice-secret")[i]))
		tell(nil, ping(t, node, byPassword("alice", "mistyped-secret")[i]))
		tell(nil, ping(t, node, byPassword("secret-as-name", "alice")[i]))
	}
	require.NoError(t, ping(t, node, byToken(token)))
	tell(nil, ping(t, node, byToken(expired)))
	tell(nil, ping(t, node, byToken("opaque-secret")))
	tell(admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "ssl.key.password", Value: new("setting-secret")}}))
	tell(admin.DescribeBrokerConfigs(ctx, node.ID))
	tell(admin.DescribeUserSCRAMs(ctx))
	require.Contains(t, told.String(), "sasl.enabled.mechanisms")

	encodedSalt, _, _ := strings.Cut(challenge(t, node, "alice"), ",")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	require.NoError(t, err)
	salted, err := pbkdf2.Key(sha256.New, "alice-secret", salt, 4096, sha256.Size)
	require.NoError(t, err)
	secrets := []string{harness.AdminPassword, "alice-secret", "mistyped-secret", "secret-as-name", "two-lines", "opaque-secret", "setting-secret", "jaas-secret",
		token[strings.LastIndex(token, ".")+1:], expired[strings.LastIndex(expired, ".")+1:], string(salted)}

	_, metrics, err := node.Get("/metrics")
	require.NoError(t, err)
	require.Contains(t, metrics, "varve_audit_events_total")
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{node.Address.At(node.Address.View)}, Logger: zap.NewNop(), Context: ctx,
		Username: harness.AdminUser, Password: harness.AdminPassword})
	require.NoError(t, err)
	defer etcd.Close()
	keys, err := etcd.Get(ctx, "\x00", clientv3.WithFromKey())
	require.NoError(t, err)
	var view strings.Builder
	for _, key := range keys.Kvs {
		view.WriteString(string(key.Key) + string(key.Value))
	}
	require.Contains(t, view.String(), "/varve/cluster")
	fixture.Eventually(t, func(check require.TestingT) { require.Contains(check, allFiles(check, bucket), encodedSalt) })
	shown := map[string]string{"answers": told.String(), "metrics": metrics, "view": view.String(), "log": node.Log(),
		"audit log":    allFiles(t, node.Settings["varve.audit.file"]),
		"command line": fixture.Output(t, "", "ps", "-ww", "-o", "args=", "-p", strconv.Itoa(node.PID()))}
	for place, content := range shown {
		require.NotEmpty(t, content, place)
		require.False(t, strings.Contains(content, encodedSalt) || strings.Contains(content, "stored_key"), "the %s has a verifier", place)
	}
	require.NoError(t, node.Stop())
	shown["bucket"], shown["data folder"] = allFiles(t, bucket), allFiles(t, node.DataDir)
	for place, content := range shown {
		for _, secret := range secrets {
			for _, spelling := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret)), hex.EncodeToString([]byte(secret))} {
				require.False(t, strings.Contains(content, spelling), "the %s has %q", place, spelling)
			}
		}
	}
}

// allFiles returns the content of all files under a path, without the zeros that fill some.
func allFiles(t require.TestingT, root string) string {
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(bytes.TrimRight(content, "\x00"))
		return err
	}))
	return all.String()
}
