//go:build outside

package differential

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/harness"
)

// pollInterval paces the wait for a condition.
const pollInterval = 5 * time.Millisecond

// client plays one script against one broker.
type client struct {
	t      *testing.T
	broker *broker
	// conn carries the requests that are compared, to address and as user. root is the super user's, while that is another.
	conn, root    *harness.Conn
	address, user string
	// prefix begins the names of this script's topics, groups and transactional ids. It is the same for both brokers.
	prefix string
	// versions is the version at which each request is sent.
	versions map[kmsg.Key]int16
	// past is a time, in milliseconds, before the suite began. It is the same for both brokers.
	past int64

	aliases    aliases
	transcript []step
}

// step is one request of a transcript.
type step struct {
	// when says what is special about the request. The part before a colon is what docs/compatibility.md refers to.
	when    string
	key     kmsg.Key
	version int16
	reply   *field
	// gist is the request and the error codes of its reply, for the report of a later difference.
	gist  func() string
	frame []byte // the reply as it came; nil if the broker hung up
}

// exchange is a request and what came of it. If the broker hung up, frame is nil and response is empty.
type exchange struct {
	request  kmsg.Request
	response kmsg.Response
	frame    []byte
}

func (c *client) name(suffix string) string { return c.prefix + suffix }

// ask sends a request and has its reply compared. It repeats the request while the broker says to try again, and returns
// once the broker has applied all that the request set off.
func (c *client) ask(when string, request kmsg.Request) kmsg.Response {
	return c.record(when, c.settled(request), false)
}

// list is ask for a request that lists all there is. Other scripts' things are left out of the comparison.
func (c *client) list(when string, request kmsg.Request) {
	c.record(when, c.settled(request), true)
}

// askOnce is ask for a request to which "try again" may be the answer for good.
func (c *client) askOnce(when string, request kmsg.Request) {
	c.record(when, c.exchange(request), false)
}

// peek sends a request whose reply is not compared, at the newest version.
func (c *client) peek(request kmsg.Request) kmsg.Response {
	request.SetVersion(c.broker.advertised[kmsg.Key(request.Key())].MaxVersion)
	response, err := cmp.Or(c.root, c.conn).Do(request)
	require.NoError(c.t, err, c.broker.name)
	return response
}

// begin sends a request that will block, on a connection of its own. The result waits for the reply and has it compared.
func (c *client) begin(when string, request kmsg.Request) func() kmsg.Response {
	conn := c.dial()
	c.send(conn, request)
	return func() kmsg.Response { return c.record(when, c.receive(conn, request), false) }
}

// await polls a condition, which must come true.
func (c *client) await(what string, done func() bool) {
	for deadline := time.Now().Add(2 * harness.Patience); !done(); time.Sleep(pollInterval) {
		require.True(c.t, time.Now().Before(deadline), "%s: waiting for %s", c.broker.name, what)
	}
}

func (c *client) settled(request kmsg.Request) (e exchange) {
	c.await("an answer to "+kmsg.NameForKey(request.Key())+" other than to try again", func() bool {
		e = c.exchange(request)
		return !slices.ContainsFunc(errorCodes(e.response), isPassing)
	})
	if changesMetadata(request) && slices.Contains(errorCodes(e.response), 0) {
		c.awaitMetadata()
	}
	return e
}

func isPassing(code int16) bool {
	return code == kerr.CoordinatorLoadInProgress.Code || code == kerr.CoordinatorNotAvailable.Code || code == kerr.ConcurrentTransactions.Code
}

func changesMetadata(request kmsg.Request) bool {
	return slices.Contains([]kmsg.Key{kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
		kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterUserSCRAMCredentials, kmsg.AlterClientQuotas}, kmsg.Key(request.Key()))
}

func (c *client) dial() *harness.Conn {
	conn, err := harness.Dial(c.address)
	require.NoError(c.t, err, c.broker.name)
	c.t.Cleanup(func() { conn.Close() })
	if c.user != "" {
		require.NoError(c.t, conn.Login(c.user, password), c.broker.name)
	}
	return conn
}

func (c *client) exchange(request kmsg.Request) exchange {
	if produce, ok := request.(*kmsg.ProduceRequest); ok && produce.TransactionID != nil || request.Key() == kmsg.TxnOffsetCommit.Int16() {
		c.broker.verifying.Lock()
		defer c.broker.verifying.Unlock()
	}
	c.send(c.conn, request)
	e := c.receive(c.conn, request)
	if e.frame == nil {
		c.conn = c.dial()
	}
	return e
}

func (c *client) send(conn *harness.Conn, request kmsg.Request) {
	request.SetVersion(c.versions[kmsg.Key(request.Key())])
	_, err := conn.Send(request)
	require.NoError(c.t, err, c.broker.name)
}

func (c *client) receive(conn *harness.Conn, request kmsg.Request) exchange {
	e := exchange{request: request, response: request.ResponseKind()}
	frame, err := conn.ReadFrame()
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return e
	}
	require.NoError(c.t, err, "%s: %s", c.broker.name, kmsg.NameForKey(request.Key()))
	body := kbin.Reader{Src: frame[4:]}
	if e.response.IsFlexible() && request.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&body)
	}
	require.NoError(c.t, e.response.ReadFrom(body.Src), "%s: %s v%d", c.broker.name, kmsg.NameForKey(request.Key()), request.GetVersion())
	e.frame = frame
	return e
}

func (c *client) record(when string, e exchange, ownOnly bool) kmsg.Response {
	reply := &field{value: hungUp}
	if e.frame != nil {
		reply = normaliser{c, ownOnly}.reply(e.response)
	}
	key := kmsg.Key(e.request.Key())
	gist := func() string {
		return fmt.Sprintf("%s %.300s: codes %d", key.Name(), spellRequest(e.request), errorCodes(e.response))
	}
	c.transcript = append(c.transcript, step{when, key, e.request.GetVersion(), reply, gist, e.frame})
	return e.response
}

func spellRequest(request kmsg.Request) string {
	text, _ := json.Marshal(request) // a request holds nothing that JSON cannot
	return strings.NewReplacer(`,"UnknownTags":{}`, "", `"`, "").Replace(string(text))
}

// at runs part of a script with one request at another version.
func (c *client) at(key kmsg.Key, version int16, part func()) {
	before := c.versions[key]
	c.versions[key] = version
	part()
	c.versions[key] = before
}

// as runs part of a script on the listener that asks for a login, as a user or, if that is empty, without one.
func (c *client) as(user string, part func()) {
	c.root, c.address, c.user = c.conn, c.broker.guarded, user
	c.conn = c.dial()
	part()
	c.conn, c.root, c.address, c.user = c.root, nil, c.broker.address, ""
}
