// Package acls_test shows that ACLs hold, on real nodes that ask for a login.
package acls_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

const (
	password  = "a-password"
	timeoutMs = 60_000
)

func secured(t *testing.T) harness.Options {
	return harness.Options{Security: fixture.Security(t, harness.SASLPlaintext), Settings: harness.Settings{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "group.consumer.assignment.interval.ms": "0"}}
}

// client sends bare requests to one node, as one user.
type client struct {
	t    *testing.T
	node *harness.Node
	user string
	conn *harness.Conn
}

func start(t *testing.T) client {
	t.Parallel()
	return logIn(t, fixture.Start(t, secured(t)), harness.AdminUser, harness.AdminPassword)
}

func logIn(t *testing.T, node *harness.Node, user, password string) client {
	conn, err := node.Dial()
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.Login(user, password))
	return client{t, node, user, conn}
}

func (c client) do(version int16, request kmsg.Request) kmsg.Response {
	c.t.Helper()
	return fixture.Do[kmsg.Response](c.t, c.conn, version, request)
}

// expect requires exactly these errors in the reply, in order.
func (c client) expect(version int16, request kmsg.Request, want ...*kerr.Error) kmsg.Response {
	c.t.Helper()
	response := c.do(version, request)
	require.Equal(c.t, want, errorsOf(response), "%s as %s", kmsg.NameForKey(request.Key()), c.user)
	return response
}

// settle repeats a request until it succeeds.
func (c client) settle(version int16, request kmsg.Request) (response kmsg.Response) {
	c.t.Helper()
	fixture.Eventually(c.t, func(t require.TestingT) {
		response = fixture.Do[kmsg.Response](t, c.conn, version, request)
		require.Empty(t, errorsOf(response), kmsg.NameForKey(request.Key()))
	})
	return response
}

// newUser logs in as a new user with the ACLs, which are as [fixture.ACL] reads them.
func (c client) newUser(name string, acls ...string) client {
	c.expect(0, fixture.NewUser(c.t, name, password))
	c.grant(name, acls...)
	return logIn(c.t, c.node, name, password)
}

func (c client) grant(user string, acls ...string) {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, text := range acls {
		request.Creations = append(request.Creations, fixture.ACL(c.t, user, text))
	}
	c.expect(3, request)
}

func (c client) revokeAll(user string) {
	c.expect(3, &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{ResourceType: kmsg.ACLResourceTypeAny, Principal: new("User:" + user),
		ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny}}})
}

// topic creates one of one partition, which the result sends requests about as the client.
func (c client) topic(name string) (fixture.Partition, [16]byte) {
	id := fixture.CreateTopic(c.t, c.node, name, 1, nil)
	p := c.open(name)
	fixture.Eventually(c.t, func(t require.TestingT) { p.Offset(t, fixture.Latest) })
	return p, id
}

func (c client) open(topic string) fixture.Partition {
	return fixture.Partition{Conn: c.conn, Topic: topic}
}

func (c client) awaitCoordinators() {
	for kind := range int8(2) {
		c.settle(3, &kmsg.FindCoordinatorRequest{CoordinatorKey: "any", CoordinatorType: kind})
	}
	c.settle(5, kmsg.NewPtrListGroupsRequest())
	c.settle(2, kmsg.NewPtrListTransactionsRequest())
}

// errorsOf returns every error of a reply.
func errorsOf(response kmsg.Response) (errs []*kerr.Error) {
	var visit func(reflect.Value)
	visit = func(entry reflect.Value) {
		for field, value := range entry.Fields() {
			if field.Name == "ErrorCode" && !value.IsZero() {
				errs = append(errs, kerr.TypedErrorForCode(int16(value.Int())))
			}
			for i := 0; value.Kind() == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct && i < value.Len(); i++ {
				visit(value.Index(i))
			}
		}
	}
	visit(reflect.ValueOf(response).Elem())
	return errs
}
