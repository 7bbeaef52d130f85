package acls_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
)

func TestACLVerbs(t *testing.T) {
	node := start(t).newUser("alice").node
	argv := func(words string) []string {
		return slices.Concat([]string{"env"}, node.Security.ClientEnv(), []string{fixture.Binary(t), "acl"}, strings.Fields(words), []string{"--brokers", node.Broker()})
	}
	run := func(words string) string { return fixture.Output(t, "", argv(words)...) }
	list := func(words string) (lines []string) {
		var acls []struct{ Principal, Host, Permission, Operation, Resource, Pattern, Name string }
		require.NoError(t, json.Unmarshal([]byte(run("list --json "+words)), &acls))
		for _, a := range acls {
			lines = append(lines, strings.Join([]string{a.Principal, a.Host, a.Permission, a.Operation, a.Resource, a.Pattern, a.Name}, " "))
		}
		return lines
	}
	for words, reason := range map[string]string{
		"add --topic a --producer":                                 "--principal",
		"add --principal a --topic a":                              "--operation",
		"add --principal a --topic a* --producer":                  "--prefixed",
		"add --principal a --group g --producer":                   "--producer goes with",
		"add --principal a --topic a --group g --operation write":  "write means nothing on a group",
		"add --principal a --topic a --operation eat":              `no operation "eat"`,
		"add --principal a --topic a --producer --host ::1,nearby": `"nearby" is not`,
		"delete --operation read --yes":                            "say which",
		"delete --principal a --yes":                               "no ACL matches",
	} {
		outcome := fixture.Run(t, "", argv(words)...)
		require.Equal(t, 1, outcome.Status, words)
		require.Contains(t, outcome.Stderr, reason)
	}
	require.Contains(t, run("add --principal alice --producer --topic shop. --dry-run"), "Would add 3 ACLs.")
	require.Empty(t, list(""))

	run("add --principal alice --producer --consumer --prefixed --topic shop. --group shop. --transactional-id shop.")
	run("add --principal user:alice --deny --operation Write,alter-configs --topic shop.cards --host 127.0.0.0/8")
	require.Equal(t, []string{"User:alice * allow write topic prefixed shop.", "User:alice 127.0.0.0/8 deny write topic literal shop.cards"},
		list("--topic shop.cards --operation write"))
	require.Len(t, list("--principal alice"), 9)

	ctx := fixture.Context(t)
	fixture.CreateTopic(t, node, "shop.orders", 1, nil)
	fixture.CreateTopic(t, node, "shop.cards", 1, nil)
	writer := fixture.ClientAs(t, node, "alice", password, kgo.TransactionalID("shop.1"))
	require.NoError(t, writer.BeginTransaction())
	require.NoError(t, writer.ProduceSync(ctx, &kgo.Record{Topic: "shop.orders", Value: []byte("tea")}).FirstErr())
	require.NoError(t, writer.EndTransaction(ctx, kgo.TryCommit))
	reader := fixture.ClientAs(t, node, "alice", password, kgo.ConsumerGroup("shop.till"), kgo.ConsumeTopics("shop.orders"))
	require.Equal(t, "tea", string(fixture.Poll(t, reader, 1)[0].Value))
	require.NoError(t, reader.CommitUncommittedOffsets(ctx))
	require.ErrorIs(t, reader.ProduceSync(ctx, &kgo.Record{Topic: "shop.cards"}).FirstErr(), kerr.TopicAuthorizationFailed)

	require.Contains(t, fixture.Run(t, "", argv("delete --principal alice")...).Stderr, "delete 9 ACLs, among them 2 denials")
	require.Contains(t, run("delete --principal alice --dry-run"), "Would delete 9 ACLs.")
	require.Contains(t, run("delete --topic shop.cards --yes"), "Deleted 2 ACLs.")
	require.Contains(t, run("delete --principal alice --producer --prefixed --topic shop. --transactional-id shop. --yes"), "Deleted 5 ACLs.")
	require.Equal(t, []string{"User:alice * allow read group prefixed shop.", "User:alice * allow read topic prefixed shop."}, list(""))
}
