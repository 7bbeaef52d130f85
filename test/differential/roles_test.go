//go:build outside

package differential

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

// password is every user's.
const password = "a-password"

// role is a user, and its ACLs as [fixture.ACL] reads them. A name that begins with ~ is the script's own.
type role struct {
	user string
	acls []string
}

// roles may change only their own script's topics, groups and transactional ids: all scripts share the users.
func roles() []role {
	return []role{
		{"nobody", nil},
		{"describer", []string{
			"allow Describe Topic ~*", "allow Describe Group ~*", "allow Describe TransactionalId ~*", "allow Describe Cluster",
		}},
		{"partial", []string{
			"allow Read Topic ~own.a", "allow Write Topic ~other", "allow AlterConfigs Topic ~own.secret", "allow Create Topic ~own.a-new",
			"allow Alter Topic ~own.missing", "allow Delete Topic ~missing", "allow Describe Topic ~other-auto",
			"allow Read Group ~own.a*", "allow Delete Group ~other", "allow DescribeConfigs Group ~own.secret",
			"allow Write TransactionalId ~own.a", "allow Describe TransactionalId ~other", "allow DescribeConfigs Cluster",
		}},
		{"tenant", []string{
			"allow All Topic ~own.*", "allow All Group ~own.*", "allow All TransactionalId ~own.*",
			"deny All Topic ~own.secret*", "deny Read Group ~own.secret", "deny Write TransactionalId ~own.secret",
		}},
		{"blind", []string{
			"allow All Group ~*", "allow All TransactionalId ~*", "allow Read Topic ~*", "allow Delete Topic ~*", "deny Describe Topic ~own.*",
			"allow Write Topic ~own.a", "deny Write Topic ~own.*", "allow All Topic ~* from 10.0.0.0/8", "deny Read Topic ~other from 127.0.0.0/8",
		}},
		{"creator", []string{"allow Create Cluster", "allow IdempotentWrite Cluster", "allow ClusterAction Cluster", "allow Describe Topic ~own.*"}},
		{"operator", []string{"allow All Cluster"}},
	}
}

func (c *client) acls(user string, texts ...string) *kmsg.CreateACLsRequest {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, text := range texts {
		request.Creations = append(request.Creations, fixture.ACL(c.t, user, strings.ReplaceAll(text, "~", c.prefix)))
	}
	return request
}

// must sets the scene with a request that has to succeed.
func (c *client) must(request kmsg.Request) {
	response := c.settled(request).response
	require.Empty(c.t, slices.DeleteFunc(errorCodes(response), func(code int16) bool { return code == 0 }), "%s: %s", c.broker.name, spellRequest(request))
}

// createUsers is for Varve, whose PLAIN checks the stored verifiers. Kafka's has the users in its settings.
func (c *client) createUsers() {
	for _, r := range roles() {
		c.must(fixture.NewUser(c.t, r.user, password))
	}
}
