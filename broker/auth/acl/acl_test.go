package acl

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth"
	"varve/metadata/model"
	"varve/metadata/settings"
)

const (
	literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	allow, deny       = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
	read, write       = kmsg.ACLOperationRead, kmsg.ACLOperationWrite
	topic             = kmsg.ACLResourceTypeTopic
)

func commit(t testing.TB, memory *model.Memory, txn model.Txn) *model.Image {
	_, err := memory.Commit(txn)
	require.NoError(t, err)
	return memory.Image()
}

func create(t testing.TB, memory *model.Memory, acls ...model.ACL) *model.Image {
	txn, err := model.CreateACLs(memory.Image(), acls...)
	require.NoError(t, err)
	return commit(t, memory, txn)
}

func reading(name string) model.ACL {
	return model.ACL{Resource: topic, Name: name, Pattern: literal, Principal: "User:a", Host: "*", Operation: read, Permission: allow}
}

// hostsOf spells out which of the test's clients each host of an ACL stands for.
func hostsOf() map[string][]string {
	return map[string][]string{
		"*":                   {"10.0.0.1", "::ffff:10.0.0.1", "10.0.1.1", "::1", "fe80::1%eth0"},
		"10.0.0.1":            {"10.0.0.1", "::ffff:10.0.0.1"},
		"10.0.0.7/16":         {"10.0.0.1", "::ffff:10.0.0.1", "10.0.1.1"},
		"::ffff:10.0.1.0/120": {"10.0.1.1"},
		"0:0:0:0:0:0:0:1":     {"::1"},
		"fe80::/10":           {"fe80::1%eth0"},
	}
}

// naive reads every ACL.
func naive(acls []model.ACL, open bool, principal, host string, operation kmsg.ACLOperation, resource Resource) bool {
	implies := map[kmsg.ACLOperation][]kmsg.ACLOperation{
		kmsg.ACLOperationDescribe:        {read, write, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter},
		kmsg.ACLOperationDescribeConfigs: {kmsg.ACLOperationAlterConfigs},
	}
	covered, allowed := false, false
	for _, acl := range acls {
		covers := acl.Name == resource.Name || acl.Pattern == literal && acl.Name == "*" || acl.Pattern == prefixed && strings.HasPrefix(resource.Name, acl.Name)
		if acl.Resource != resource.Type || !covers {
			continue
		}
		if covered = true; acl.Principal != principal && acl.Principal != "User:*" || acl.Host != "*" && !slices.Contains(hostsOf()[acl.Host], host) {
			continue
		}
		named := acl.Operation == operation || acl.Operation == kmsg.ACLOperationAll
		if named && acl.Permission == deny {
			return false
		}
		allowed = allowed || acl.Permission == allow && (named || slices.Contains(implies[operation], acl.Operation))
	}
	return allowed || open && !covered
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestTheIndexAgreesWithReadingEveryACL(t *testing.T) {
	names := []string{"*", "a", "b", "aa", "ab", "aab", "aba"}
	operations := []kmsg.ACLOperation{read, write, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter,
		kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs}
	outcomes := map[bool]int{}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		open, memory := seed%3 == 0, model.NewMemory()
		authorizer := New(settings.Authorization{On: true, AllowIfNoACL: open})
		var acls []model.ACL
		for range 25 {
			acl := model.ACL{
				Resource: pick(random, topic, topic, kmsg.ACLResourceTypeGroup), Name: pick(random, names...), Pattern: pick(random, literal, prefixed),
				Principal: pick(random, "User:a", "User:a", "User:b", "User:*", "Group:a"), Permission: pick(random, allow, allow, deny),
				Host:      pick(random, "*", "*", "*", "*", "10.0.0.1", "10.0.0.7/16", "::ffff:10.0.1.0/120", "0:0:0:0:0:0:0:1", "fe80::/10"),
				Operation: pick(random, kmsg.ACLOperationAll, pick(random, operations...), pick(random, operations...)),
			}
			require.NoError(t, Check(acl))
			if len(acls) > 0 && random.IntN(4) == 0 {
				acl = pick(random, acls...)
				commit(t, memory, model.DeleteACLs(memory.Image(), acl))
				acls = slices.DeleteFunc(acls, func(other model.ACL) bool { return other == acl })
			} else {
				create(t, memory, acl)
				acls = append(acls, acl)
			}
			principal, host := pick(random, "User:a", "User:b", "User:c"), pick(random, hostsOf()["*"]...)
			rights, operation := authorizer.Rights(memory.Image(), auth.Principal(principal), host), pick(random, operations...)
			some := false
			for _, stem := range append(names, "") {
				for _, resource := range []Resource{Topic(stem), Topic(stem + "z")} {
					want := naive(acls, open, principal, host, operation, resource)
					if rights.Allows(operation, resource) != want || rights.Operations(resource)>>operation&1 == 1 != want {
						require.Failf(t, "wrong answer", "seed %d: %s at %s, %s on %q should be %t under %v", seed, principal, host, operation, resource.Name, want, acls)
					}
					some = some || want
					outcomes[want]++
				}
			}
			require.Equal(t, some, rights.AllowsOnSome(operation, topic), "seed %d: %s at %s, %s under %v", seed, principal, host, operation, acls)
		}
	}
	require.Greater(t, min(outcomes[true], outcomes[false]), 5000)
}

func TestSuperUsersAndEverybodyWhenOffMayDoAnything(t *testing.T) {
	denial := reading("*")
	denial.Principal, denial.Permission = "User:*", deny
	image := create(t, model.NewMemory(), denial)
	on := New(settings.Authorization{On: true, SuperUsers: []string{"User:root"}})
	require.True(t, on.Rights(image, "User:root", "::1").Allows(read, Topic("a")))
	require.False(t, on.Rights(image, "User:a", "::1").Allows(read, Topic("a")))
	require.True(t, New(settings.Authorization{}).Rights(image, auth.Anonymous, "::1").Allows(read, Topic("a")))
}

func TestAnOlderImageDoesNotBringARevokedACLBack(t *testing.T) {
	memory, authorizer := model.NewMemory(), New(settings.Authorization{On: true})
	before := create(t, memory, reading("a"))
	require.True(t, authorizer.Rights(before, "User:a", "::1").Allows(read, Topic("a")))
	after := commit(t, memory, model.DeleteACLs(before, reading("a")))
	require.False(t, authorizer.Rights(after, "User:a", "::1").Allows(read, Topic("a")))
	require.False(t, authorizer.Rights(before, "User:a", "::1").Allows(read, Topic("a")))
}

func crowded(t testing.TB, count int) *model.Image {
	var acls []model.ACL
	for i := range count {
		acl := reading(fmt.Sprintf("tenant-%d.", i))
		acl.Pattern, acl.Principal, acl.Host = prefixed, fmt.Sprintf("User:%d", i), "10.0.0.0/8"
		acls = append(acls, acl)
	}
	return create(t, model.NewMemory(), acls...)
}

func TestACheckAllocatesNothing(t *testing.T) {
	image, authorizer := crowded(t, 200), New(settings.Authorization{On: true})
	right := true
	require.Zero(t, testing.AllocsPerRun(100, func() {
		rights := authorizer.Rights(image, "User:123", "10.1.2.3")
		right = right && rights.Allows(read, Topic("tenant-123.orders")) && !rights.Allows(read, Topic("tenant-12.orders")) && rights.AllowsOnSome(read, topic)
	}))
	require.True(t, right)
}

func BenchmarkCheck(b *testing.B) {
	for _, count := range []int{10, model.MaxACLs} {
		image, authorizer := crowded(b, count), New(settings.Authorization{On: true})
		authorizer.Rights(image, "User:7", "10.1.2.3")
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				authorizer.Rights(image, "User:7", "10.1.2.3").Allows(read, Topic("tenant-7.orders"))
			}
		})
	}
}

func TestAnACLThatCouldNeverApplyIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*model.ACL){
		"needs a name":     func(a *model.ACL) { a.Name = "" },
		"kafka-cluster":    func(a *model.ACL) { a.Resource = kmsg.ACLResourceTypeCluster },
		"write User:NAME":  func(a *model.ACL) { a.Principal = "alice" },
		"are for filters":  func(a *model.ACL) { a.Pattern = kmsg.ACLResourcePatternTypeMatch },
		`"example.com" is`: func(a *model.ACL) { a.Host = "example.com" },
		`"10.0.0.0/33" is`: func(a *model.ACL) { a.Host = "10.0.0.0/33" },
		"unknown":          func(a *model.ACL) { a.Operation = 99 },
	} {
		acl := reading("a")
		spoil(&acl)
		require.ErrorIs(t, Check(acl), kerr.InvalidRequest, want)
		require.ErrorContains(t, Check(acl), want)
	}
}
