package groups

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

// verb runs `varve group` with words that are split at spaces. TOPIC stands for the venue's, in them and in the output.
func (v venue) verb(t *testing.T, words string) fixture.Outcome {
	argv := slices.Concat([]string{fixture.Binary(t), "group"}, strings.Fields(strings.ReplaceAll(words, "TOPIC", v.topic)))
	outcome := fixture.Run(t, "", append(argv, "--brokers", v.node.Broker())...)
	outcome.Stdout = strings.ReplaceAll(outcome.Stdout, v.topic, "TOPIC")
	return outcome
}

// prints takes any run of white space for one space.
func (v venue) prints(t *testing.T, words, want string) {
	t.Helper()
	outcome := v.verb(t, words)
	require.Zero(t, outcome.Status, outcome.Stderr)
	require.Contains(t, strings.Join(strings.Fields(outcome.Stdout), " "), want)
}

func (v venue) refuses(t *testing.T, words, reason string) {
	t.Helper()
	outcome := v.verb(t, words)
	require.Equal(t, []any{1, ""}, []any{outcome.Status, outcome.Stdout})
	require.Contains(t, outcome.Stderr, reason)
}

func TestVerbsShowBothTypesOfGroup(t *testing.T) {
	t.Parallel()
	v := openVenue(t)
	v.prints(t, "list --json", "[]")
	v.refuses(t, "describe nobody", `there is no group "nobody"`)
	v.produce(t, "read")
	consume(t, v.consumer(t), 2, "read")
	modern := v.peerOf(t, "new\x1b[2J")
	modern.id = "m"
	modern.beat(1, 0)
	require.Equal(t, map[int32]error{0: nil}, modern.commit(9, 1, "", 0))
	v.produce(t, "unread")
	v.produce(t, "unread")

	v.prints(t, "list", `GROUP TYPE STATE COORDINATOR new\x1b[2J consumer Stable 1 TOPIC classic Stable 1`)
	v.prints(t, "describe TOPIC", "Type classic State Stable Coordinator 1 Assignor cooperative-sticky Lag 4")
	v.prints(t, "describe TOPIC", "LAG MEMBER TOPIC 0 1 3 2 kgo-")
	v.prints(t, "describe "+modern.group, "TOPIC 0 1 3 2 m TOPIC 1 - 3 - m")
	v.prints(t, "describe --json "+modern.group, `"protocol":"consumer"}],"lag":2,"partitions":[`+
		`{"topic":"TOPIC","partition":0,"committed":1,"end":3,"lag":2,"member":"m"},`+
		`{"topic":"TOPIC","partition":1,"committed":null,"end":3,"lag":null,"member":"m"}]}`)
	for _, group := range []string{"TOPIC", modern.group} {
		v.refuses(t, "seek --to start --dry-run "+group, "has 1 member; stop them first")
		v.refuses(t, "delete --yes "+group, "has 1 member; stop them first")
	}

	modern.beat(1, -1)
	v.prints(t, "seek --to end --yes "+modern.group, "FROM TO TOPIC 0 1 3")
	v.refuses(t, "delete "+modern.group, "pass --yes")
	v.refuses(t, "delete --yes nobody "+modern.group, "there is no group")
	v.prints(t, "delete --dry-run "+modern.group, "Would delete group")
	v.prints(t, "delete --yes --json "+modern.group, `{"dry_run":false,"groups":["new\u001b[2J"]}`)
	require.Len(t, fixture.Do[*kmsg.ListGroupsResponse](t, modern.conn, 5, &kmsg.ListGroupsRequest{}).Groups, 1)
}

func TestSeekMovesWhereAGroupReadsNext(t *testing.T) {
	t.Parallel()
	v := openVenue(t)
	producer := fixture.Client(t, v.node, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	now := time.Now()
	for age := 3; age > 0; age-- {
		record := &kgo.Record{Topic: v.topic, Value: fmt.Append(nil, age), Timestamp: now.Add(-time.Duration(age) * time.Hour)}
		require.NoError(t, producer.ProduceSync(fixture.Context(t), record).FirstErr())
	}
	for words, reason := range map[string]string{
		"seek g TOPIC":                  "pass --to",
		"seek g --to 1 --yes":           "there is no group",
		"seek g TOPIC --to 1":           "pass --yes",
		"seek g TOPIC --to noon --yes":  "--to takes start, end",
		"seek g TOPIC/2 --to 1 --yes":   "has partitions 0 to 1, not 2",
		"seek g TOPIC/one --to 1 --yes": "neither TOPIC nor TOPIC/PARTITION",
		"seek g absent --to 1 --yes":    "there is no topic",
	} {
		v.refuses(t, words, reason)
	}
	v.prints(t, "seek g TOPIC --to 99 --dry-run", "Would move group g: TOPIC PARTITION FROM TO TOPIC 0 - 3 TOPIC 1 - 0")
	v.prints(t, "list --json", "[]")
	v.prints(t, "seek TOPIC TOPIC/0 --to 1 --yes --json", `"partitions":[{"topic":"TOPIC","partition":0,"from":null,"to":1}]`)
	v.prints(t, "seek TOPIC --to start --yes", "TO TOPIC 0 1 0")
	v.prints(t, "seek TOPIC --yes --to "+now.Format(time.RFC3339), "TO TOPIC 0 0 3")
	v.prints(t, "seek TOPIC --to 90m --yes", "TO TOPIC 0 3 2")
	consume(t, v.consumer(t), 1, "1")
}
