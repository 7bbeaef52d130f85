package acls_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

// row is a request of the broker's table, as docs/apis.md lists it. The broker's own tests hold the page to the table.
type row struct {
	key      kmsg.Key
	versions []int16 // the lowest and the highest
	// needs and instead are as "Read on Topic".
	needs   []string
	instead string
	audited bool
}

func readTable(t *testing.T) (rows []row) {
	page, err := os.ReadFile("../../docs/apis.md")
	require.NoError(t, err)
	for _, cells := range regexp.MustCompile(`(?m)^\| (\d+) \| \w+ \| ([\d-]+) \| [^|]+ \| ([^|]+) \| (\w*) \|$`).FindAllStringSubmatch(string(page), -1) {
		var numbers []int16
		for text := range strings.SplitSeq(cells[1]+"-"+cells[2], "-") {
			number, err := strconv.ParseInt(text, 10, 16)
			require.NoError(t, err)
			numbers = append(numbers, int16(number))
		}
		r := row{key: kmsg.Key(numbers[0]), versions: numbers[1:], audited: cells[4] != ""}
		if cells[3] != "no ACL" {
			var needs string
			needs, r.instead, _ = strings.Cut(cells[3], "; or ")
			r.needs = strings.Split(needs, ", ")
		}
		rows = append(rows, r)
	}
	return rows
}

// rule turns a need into an ACL on every resource of its type.
func rule(permission, need string) string {
	text := permission + " " + strings.Replace(need, " on ", " ", 1)
	if strings.HasSuffix(need, "Cluster") {
		return text
	}
	return text + " *"
}

func TestEveryRequestOfTheTableIsGuarded(t *testing.T) {
	admin := start(t)
	rows, w := readTable(t), newWorld(admin)
	var listed, advertised []kmsg.Key
	for _, r := range rows {
		listed = append(listed, r.key)
	}
	for _, api := range admin.expect(0, kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys {
		advertised = append(advertised, kmsg.Key(api.ApiKey))
	}
	require.ElementsMatch(t, advertised, listed, "docs/apis.md does not list what the node serves")

	user := admin.newUser("tester")
	for _, r := range rows {
		t.Run(r.key.Name(), func(t *testing.T) {
			w.t, user.t = t, t
			cases := slices.DeleteFunc(w.cases(), func(c trial) bool { return c.request().Key() != r.key.Int16() })
			require.NotEmpty(t, cases, "the request has no case in this test")
			untried := slices.Clone(r.needs)
			for _, c := range cases {
				if c.needs == nil {
					c.needs = r.needs
				}
				require.Subset(t, r.needs, c.needs)
				untried = slices.DeleteFunc(untried, func(need string) bool { return slices.Contains(c.needs, need) })
				for _, version := range r.versions {
					c.try(w.client, user, r, max(version, c.from))
				}
			}
			require.Empty(t, untried, "no case shows that these are needed")
		})
	}
}

// trial is one use of a request.
type trial struct {
	request func() kmsg.Request
	// needs is those of the row's that this use has, or nil for all.
	needs []string
	// from is the first version that can say it.
	from int16
	// hidden is for a listing, which says nothing of a denial: it reports whether the reply leaves the thing out.
	hidden func(kmsg.Response) bool
}

func (c trial) refused(response kmsg.Response) bool {
	denials := []*kerr.Error{kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed}
	return slices.ContainsFunc(errorsOf(response), func(err *kerr.Error) bool { return slices.Contains(denials, err) }) || c.hidden != nil && c.hidden(response)
}

func (c trial) try(admin, user client, r row, version int16) {
	t := admin.t
	if r.key == kmsg.SASLHandshake || r.key == kmsg.SASLAuthenticate {
		require.Empty(t, r.needs) // every client here logs in with them
		return
	}
	stranger, err := admin.node.Dial()
	require.NoError(t, err)
	defer stranger.Close()
	request := c.request()
	request.SetVersion(version)
	_, err = stranger.Send(request)
	require.NoError(t, err)
	if err := stranger.AwaitClose(); r.key == kmsg.ApiVersions {
		require.ErrorContains(t, err, "the broker answered")
	} else {
		require.NoError(t, err, "v%d before a login", version)
	}

	under := func(acls ...string) kmsg.Response {
		admin.revokeAll(user.user)
		admin.grant(user.user, acls...)
		return user.do(version, c.request())
	}
	logged := func(event string) int {
		return len(regexp.MustCompile(fmt.Sprintf(`event\W+%s\W.*User:%s\W.*request\W+%s\W`, event, user.user, r.key.Name())).FindAllString(admin.node.Log(), -1))
	}
	var exactly []string
	for _, need := range c.needs {
		exactly = append(exactly, rule("allow", need))
		// Everything else is allowed, so that only this need can be the cause.
		acls := []string{"allow All Topic *", "allow All Group *", "allow All TransactionalId *", "allow All Cluster", rule("deny", need)}
		if r.instead != "" {
			acls = append(acls, rule("deny", r.instead))
		}
		if r.key == kmsg.Metadata {
			acls = append(acls, "deny Create Cluster")
		}
		before := logged("denied")
		require.True(t, c.refused(under(acls...)), "v%d was served without %s", version, need)
		require.True(t, c.hidden != nil || logged("denied") > before, "v%d: the want of %s is not in the audit log", version, need)
	}
	require.Equal(t, len(c.needs) > 0, c.refused(under()), "v%d with no ACL", version)
	before := logged("change")
	response := under(exactly...)
	require.False(t, c.refused(response), "v%d with %s: %v", version, c.needs, errorsOf(response))
	require.True(t, !r.audited || logged("change") > before, "v%d: the change is not in the audit log", version)
	if r.instead != "" && !slices.Contains(c.needs, "Write on TransactionalId") {
		require.False(t, c.refused(under(rule("allow", r.instead))), "v%d with %s", version, r.instead)
	}
}

// world has a topic, and a group and a transaction that use it.
type world struct {
	client
	id       [16]byte
	producer *kmsg.InitProducerIDResponse
	made     int
}

const topic, group, transaction = "topic", "group", "transaction"

func newWorld(admin client) *world {
	w := &world{client: admin}
	_, w.id = admin.topic(topic)
	admin.awaitCoordinators()
	admin.expect(1, joining(group, "first", topic))
	w.producer = admin.settle(5, initProducer(new(transaction))).(*kmsg.InitProducerIDResponse)
	admin.settle(3, &kmsg.AddPartitionsToTxnRequest{TransactionalID: transaction, ProducerID: w.producer.ProducerID, ProducerEpoch: w.producer.ProducerEpoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{0}}}})
	return w
}

// fresh returns a name that nothing has.
func (w *world) fresh() string {
	w.made++
	return fmt.Sprint("fresh-", w.made)
}

func initProducer(id *string) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: id, TransactionTimeoutMillis: 10 * timeoutMs, ProducerID: -1, ProducerEpoch: -1}
}

func joining(group, member string, topics ...string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{Group: group, MemberID: member, RebalanceTimeoutMillis: timeoutMs,
		SubscribedTopicNames: topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{}}
}

func (w *world) partition() fixture.Partition { return w.open(topic) }
