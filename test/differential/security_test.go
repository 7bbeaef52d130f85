//go:build outside

package differential

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

type aclFilter = kmsg.DeleteACLsRequestFilter

func anyACL(name string) aclFilter {
	return aclFilter{ResourceType: kmsg.ACLResourceTypeAny, ResourceName: &name, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny}
}

func describeACLs(f aclFilter) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType}
}

func managingACLs(c *client) {
	type creation = kmsg.CreateACLsRequestCreation
	user := c.name("user")
	all := c.acls(user, "allow Read Topic ~ab", "allow Read Topic ~ab", "deny Write Topic ~ab from 10.0.0.1", "allow All Topic ~a*", "allow Read Topic ~b*",
		"allow Describe Topic *", "allow Read Group ~ab from 10.0.0.0/8", "allow Alter Cluster from ::1", "allow Write TransactionalId ~ab")
	c.ask("ACLs are created", all)
	c.ask("ACLs are created again", all)
	c.ask("no ACL is named", c.acls(user))
	for _, bad := range []struct {
		when  string
		spoil func(*creation)
	}{
		{"the name is empty", func(a *creation) { a.ResourceName = "" }},
		{"the cluster has another name", func(a *creation) { a.ResourceType = kmsg.ACLResourceTypeCluster }},
		{"the principal has no type", func(a *creation) { a.Principal = "alice" }},
		{"the host is empty", func(a *creation) { a.Host = "" }},
		{"the range is malformed", func(a *creation) { a.Host = "10.0.0.0/33" }},
		{"the host is a name", func(a *creation) { a.Principal, a.Host = "User:"+c.name("other"), "localhost" }},
		{"an ACL is for anything: resource", func(a *creation) { a.ResourceType = kmsg.ACLResourceTypeAny }},
		{"an ACL is for anything: pattern", func(a *creation) { a.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch }},
		{"an ACL is for anything: operation", func(a *creation) { a.Operation = kmsg.ACLOperationAny }},
		{"an ACL is for anything: permission", func(a *creation) { a.PermissionType = kmsg.ACLPermissionTypeAny }},
	} {
		c.ask(bad.when, with(c.acls(user, "allow Read Topic ~bad"), func(r *kmsg.CreateACLsRequest) { bad.spoil(&r.Creations[0]) }))
	}

	own := func(change func(*aclFilter)) aclFilter {
		f := anyACL(c.name("ab"))
		f.Principal = new("User:" + user)
		return *with(&f, change)
	}
	everything := own(func(f *aclFilter) { f.ResourceName = nil })
	filters := []aclFilter{
		own(func(f *aclFilter) { f.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed }),
		own(func(f *aclFilter) { f.Host = new("10.0.0.1") }),
		own(func(f *aclFilter) { f.PermissionType = kmsg.ACLPermissionTypeDeny }),
		own(func(f *aclFilter) { f.ResourceType = kmsg.ACLResourceTypeGroup }),
		own(func(f *aclFilter) { f.ResourceName, f.Operation = nil, kmsg.ACLOperationAll }),
		own(func(f *aclFilter) { f.ResourceName = new("") }),
		own(func(f *aclFilter) { f.ResourcePatternType = kmsg.ACLResourcePatternTypeLiteral }),
		own(func(f *aclFilter) { f.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch }),
		everything,
	}
	for i, f := range filters {
		c.ask(fmt.Sprint("the filter is number ", i), describeACLs(f))
	}
	c.ask("no filter is given", &kmsg.DeleteACLsRequest{})
	for _, some := range [][]aclFilter{filters[:3], filters[3:8], filters[8:]} {
		c.ask("ACLs are deleted", &kmsg.DeleteACLsRequest{Filters: some})
		c.ask("ACLs have been deleted", describeACLs(everything))
	}
}

func loggingIn(c *client) {
	handshake := func(mechanism string) *kmsg.SASLHandshakeRequest {
		return &kmsg.SASLHandshakeRequest{Mechanism: mechanism}
	}
	plain := func(text string) *kmsg.SASLAuthenticateRequest {
		return &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(text)}
	}
	c.ask("the listener has no login", handshake("PLAIN"))
	c.ask("the listener has no login", plain("\x00nobody\x00"+password))
	c.as("", func() { c.ask("nobody has logged in", metadata()) })
	c.as("", func() { c.ask("the mechanism is unknown", handshake("NONSENSE")) })
	c.as("", func() { c.ask("the mechanism is off", handshake("SCRAM-SHA-512")) })
	c.as("", func() { c.ask("a login begins", handshake("SCRAM-SHA-256")) })
	c.versions[kmsg.SASLHandshake] = 1 // after version 0 the login goes on without Kafka's headers
	for _, login := range [][2]string{
		{"the password is right", "\x00nobody\x00" + password}, {"the password is wrong", "\x00nobody\x00wrong"},
		{"the user is unknown", "\x00stranger\x00" + password}, {"the user would act as another", "operator\x00nobody\x00" + password},
		{"the login is malformed", "nobody"},
	} {
		c.as("", func() {
			c.ask("a login begins", handshake("PLAIN"))
			c.ask(login[0], plain(login[1]))
			c.ask("a request follows: "+login[0], metadata())
		})
	}
}

func describeUsers(names ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	request := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	for _, name := range names {
		request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return request
}

func managingUsers(c *client) {
	type (
		upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
		deletion  = kmsg.AlterUserSCRAMCredentialsRequestDeletion
	)
	user, missing := c.name("user"), c.name("missing")
	upserting := func(change func(*upsertion)) *kmsg.AlterUserSCRAMCredentialsRequest {
		return with(fixture.NewUser(c.t, user, password), func(r *kmsg.AlterUserSCRAMCredentialsRequest) { change(&r.Upsertions[0]) })
	}
	remove := func(when string, deletions ...deletion) {
		c.ask(when, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: deletions})
		c.ask(when, describeUsers(user))
	}
	c.ask("a user is created", upserting(func(*upsertion) {}))
	c.ask("a second mechanism is added", upserting(func(u *upsertion) { u.Mechanism, u.Iterations, u.SaltedPassword = 2, 8192, twice(u.SaltedPassword) }))
	c.ask("the name is empty", upserting(func(u *upsertion) { u.Name = "" }))
	c.ask("the mechanism is unknown", upserting(func(u *upsertion) { u.Mechanism = 9 }))
	c.ask("the iterations are too few", upserting(func(u *upsertion) { u.Iterations = 4095 }))
	c.ask("the iterations are too many", upserting(func(u *upsertion) { u.Iterations = 16385 }))
	c.ask("a user is changed twice", with(upserting(func(*upsertion) {}), func(r *kmsg.AlterUserSCRAMCredentialsRequest) { r.Upsertions = twice(r.Upsertions) }))
	c.ask("users are named", describeUsers(user, missing))
	c.ask("a user is named twice", describeUsers(user, user))
	c.list("all users are asked for", describeUsers())
	remove("the user is missing", deletion{Name: missing, Mechanism: 1})
	remove("the mechanism is unknown", deletion{Name: user, Mechanism: 9})
	remove("a mechanism is removed", deletion{Name: user, Mechanism: 1})
	remove("the mechanism is gone", deletion{Name: user, Mechanism: 1})
	remove("the last mechanism is removed", deletion{Name: user, Mechanism: 2})
}

type (
	quotaEntity = []kmsg.AlterClientQuotasRequestEntryEntity
	quotaChange = kmsg.AlterClientQuotasRequestEntryOp
	quotaFilter = kmsg.DescribeClientQuotasRequestComponent
)

func entity(kind, name string) quotaEntity        { return quotaEntity{{Type: kind, Name: &name}} }
func limit(key string, value float64) quotaChange { return quotaChange{Key: key, Value: value} }
func exactly(kind, name string) quotaFilter       { return quotaFilter{EntityType: kind, Match: &name} }

func alterQuota(whose quotaEntity, changes ...quotaChange) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: whose, Ops: changes}}}
}

func describeQuotas(strict bool, components ...quotaFilter) *kmsg.DescribeClientQuotasRequest {
	return &kmsg.DescribeClientQuotasRequest{Components: components, Strict: strict}
}

func managingQuotas(c *client) {
	name, writes := c.name("a"), limit("producer_byte_rate", 1000)
	user, ofUser := entity("user", name), exactly("user", name)
	c.ask("a user gets quotas", alterQuota(user, writes, limit("consumer_byte_rate", 2000), limit("request_percentage", 12.5)))
	c.ask("a client id gets a quota", alterQuota(entity("client-id", name), writes))
	c.ask("both get a quota", alterQuota(append(entity("client-id", name), user...), writes))
	c.ask("a user's clients get a default", alterQuota(append(quotaEntity{{Type: "client-id"}}, user...), writes))
	c.ask("a quota is only validated", with(alterQuota(user, limit("producer_byte_rate", 5)), func(r *kmsg.AlterClientQuotasRequest) { r.ValidateOnly = true }))
	c.ask("the quota is unknown", alterQuota(user, limit("nonsense", 1)))
	c.ask("the quota is for addresses", alterQuota(user, limit("connection_creation_rate", 1)))
	c.ask("the quota is zero", alterQuota(user, limit("producer_byte_rate", 0)))
	c.ask("the quota is negative", alterQuota(user, limit("producer_byte_rate", -1)))
	c.ask("the quota is a fraction", alterQuota(user, limit("producer_byte_rate", 1.5)))
	c.ask("a quota is set twice", alterQuota(user, writes, writes))
	c.ask("the type of entity is unknown", alterQuota(entity("nonsense", name), writes))
	c.ask("the entity is empty", alterQuota(nil, writes))
	c.ask("an address goes with a user", alterQuota(append(entity("ip", "10.0.0.1"), user...), writes))

	const byDefault, byAny = 1, 2
	for i, components := range [][]quotaFilter{
		{ofUser}, {exactly("client-id", name)}, {ofUser, exactly("client-id", name)},
		{ofUser, {EntityType: "client-id", MatchType: byDefault}}, {ofUser, {EntityType: "client-id", MatchType: byAny}},
		{ofUser, ofUser}, {exactly("nonsense", name)}, {ofUser, exactly("ip", "10.0.0.1")}, {{EntityType: "user"}},
	} {
		c.ask(fmt.Sprint("the filter is number ", i), describeQuotas(false, components...))
		c.ask(fmt.Sprint("the strict filter is number ", i), describeQuotas(true, components...))
	}
	c.ask("a quota is removed", alterQuota(user, quotaChange{Key: "producer_byte_rate", Remove: true}))
	c.ask("a quota has been removed", describeQuotas(true, ofUser))
}
