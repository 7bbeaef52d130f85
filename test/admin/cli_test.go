package admin_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// cli runs client verbs against one broker. Their words are split at spaces.
type cli struct {
	t      *testing.T
	broker string
}

func startCLI(t *testing.T) (cli, *harness.Node) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	return cli{t, node.Broker()}, node
}

func (c cli) argv(words string) []string {
	return slices.Concat([]string{fixture.Binary(c.t)}, strings.Fields(words), []string{"--brokers", c.broker})
}

func (c cli) run(words string) string {
	c.t.Helper()
	return c.feed("", words)
}

func (c cli) feed(stdin, words string) string {
	c.t.Helper()
	return fixture.Output(c.t, stdin, c.argv(words)...)
}

func (c cli) refuses(words, reason string) {
	c.t.Helper()
	requireOneLineFailure(c.t, fixture.Run(c.t, "", c.argv(words)...), reason)
}

func requireOneLineFailure(t *testing.T, outcome fixture.Outcome, reason string) {
	t.Helper()
	require.Equal(t, 1, outcome.Status, outcome)
	require.Contains(t, outcome.Stderr, reason)
	require.Equal(t, 1, strings.Count(outcome.Stderr, "\n"), outcome.Stderr)
}

func decode[T any](c cli, words string) (result T) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal([]byte(c.run(words+" --json")), &result))
	return result
}

type describedTopic struct {
	Tiered     bool
	Overrides  map[string]string
	Partitions []struct {
		Leader        int32
		Replicas, ISR []int32
		Start, End    int64
		ArchiveEnd    int64 `json:"archive_end"`
		LocalStart    int64 `json:"local_start"`
	}
}

func TestTopicVerbs(t *testing.T) {
	c, _ := startCLI(t)
	require.Equal(t, "Would create topic orders with 1 partition of 1 replica.\n", c.run("topic create orders --dry-run"))
	require.Equal(t, "[]\n", c.run("topic list --json"))
	c.run("topic create orders -p 2 --set retention.ms=-1")
	c.refuses("topic create orders", "already exists")
	require.Contains(t, c.run("topic create orders -p 7 --if-not-exists"), "Kept topic orders with 2 partitions")
	c.refuses("topic create other --set retension.ms=1", "did you mean retention.ms?")
	c.refuses("topic create other --replicas 3", "INVALID_REPLICATION_FACTOR")
	c.refuses("topic describe other", `there is no topic "other"`)

	c.refuses("topic alter orders --set retention.ms=60000", "may delete records")
	c.refuses("topic alter orders --set segment.ms=1000 --partitions 1", "would not be more")
	c.refuses("topic alter orders --unset retension.ms", "unknown topic setting")
	c.run("topic alter orders --set retention.ms=5 --partitions 9 --dry-run")
	require.Equal(t, map[string]string{"retention.ms": "-1"}, decode[describedTopic](c, "topic describe orders").Overrides)
	c.run("topic alter orders --unset retention.ms --set segment.ms=1000 --partitions 3 --yes")
	described := decode[describedTopic](c, "topic describe orders")
	require.Equal(t, map[string]string{"segment.ms": "1000"}, described.Overrides)
	require.Len(t, described.Partitions, 3)

	c.refuses("topic delete orders", "--yes")
	c.refuses("topic delete orders other --yes", `there is no topic "other"`)
	c.run("topic delete orders --dry-run")
	require.Contains(t, c.run("topic list"), "orders")
	c.run("topic delete orders --yes")
	require.NotContains(t, c.run("topic list"), "orders")
}

func TestProduceAndConsume(t *testing.T) {
	c, node := startCLI(t)
	c.refuses("topic produce lines", "there is no topic")
	c.run("topic create lines -p 2 --set max.message.bytes=2000")
	require.Empty(t, c.run("topic consume lines"))
	require.Equal(t, "Wrote 4 records to lines.\n", c.feed("a:1\r\nb:\n:\x1b[2J\u009b\nd:\xff:", "topic produce lines -p 1 --key-separator :"))

	require.Equal(t, "1\n\n\x1b[2J\u009b\n\xff:\n", c.run("topic consume lines"), "a pipe gets the bytes")
	require.Equal(t, "b=\n", c.run("topic consume lines --from 1 -n 1 --key-separator ="))
	require.Equal(t, "1\n", c.run("topic consume lines --from 1h -n 1 --follow"))
	for _, nothing := range []string{"--from end", "--from 99", "-p 0", "--from 2999-01-01T00:00:00Z"} {
		require.Empty(t, c.run("topic consume lines "+nothing))
	}
	asJSON := c.run("topic consume lines --from 2 --json")
	require.Contains(t, asJSON, `"value":"\u001b[2J\u009b"`)
	require.Contains(t, asJSON, `"value_base64":"/zo="`)
	c.refuses("topic consume lines -p 2", "partitions 0 to 1")
	c.refuses("topic consume lines --from yesterday", "--from takes")

	requireOneLineFailure(t, fixture.Run(t, "k:v\nbare\nk:v\n", c.argv("topic produce lines --key-separator :")...),
		`line 2 lacks the key separator ":"; 1 record acknowledged`)
	requireOneLineFailure(t, fixture.Run(t, strings.Repeat("x", 3000), c.argv("topic produce lines")...), "line 1 is larger than the topic's max.message.bytes")

	c.run("topic create nulls")
	require.NoError(t, fixture.Client(t, node).ProduceSync(fixture.Context(t),
		&kgo.Record{Topic: "nulls", Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}}).FirstErr())
	require.Regexp(t, `^{"headers":\[{"key":"h","value":"v"}\],"key":null,"offset":0,"partition":0,"timestamp":\d{13},"value":null}\n$`, c.run("topic consume nulls --json"))
}

func TestDescribeShowsBothTiers(t *testing.T) {
	c, _ := startCLI(t)
	c.run("topic create tiers --set varve.archive.lag.ms=50 --set local.retention.ms=0")
	c.feed("one\ntwo\nthree\n", "topic produce tiers")
	fixture.Eventually(t, func(t require.TestingT) {
		p := decode[describedTopic](c, "topic describe tiers").Partitions[0]
		require.Equal(t, []int64{0, 3, 3, 3}, []int64{p.Start, p.ArchiveEnd, p.LocalStart, p.End})
	})
	c.refuses("topic alter tiers --set remote.storage.enable=false", "has data in the bucket")
	c.refuses("topic alter tiers --set remote.storage.enable=false --set remote.log.delete.on.disable=true", "may delete records")
	c.run("topic alter tiers --set remote.log.copy.disable=true --unset local.retention.ms")
	c.feed("four\n", "topic produce tiers")
	require.Regexp(t, `\n0 +1 +1 +1 +0-2 +3-3 +4\n`, c.run("topic describe tiers"))
	require.Equal(t, "one\ntwo\nthree\nfour\n", c.run("topic consume tiers"))
}

func TestMistakesGetOneLine(t *testing.T) {
	t.Parallel()
	nobody, err := harness.NewAddress()
	require.NoError(t, err)
	data := filepath.Join(t.TempDir(), "data")
	for words, reason := range map[string]string{
		"topic list --brokers " + nobody.At(nobody.Kafka): "no broker answers at " + nobody.Host,
		"topic crate x":                 "did you mean create?",
		"topic describe":                "usage: varve topic describe TOPIC",
		"\x1b[2J":                       `\x1b[2J`,
		"serve --prot\x1b 1":            `--prot\x1b; see varve serve --help`,
		"serve --set num.partition=3":   "did you mean num.partitions?",
		"serve --node-id one":           "whole number",
		"serve --voters 1=127.0.0.1":    "--node-id",
		"serve --config " + data + ".x": "no such file",
		"dev --nodes 0":                 "between 1 and 9",
	} {
		if strings.HasPrefix(words, "serve") {
			words += fmt.Sprintf(" --bind %s --data-dir %s", nobody.Host, data)
		}
		requireOneLineFailure(t, fixture.Run(t, "", append([]string{fixture.Binary(t)}, strings.Fields(words)...)...), reason)
	}
	require.NoDirExists(t, data)
}
