//go:build outside

package tools

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

// The main classes behind the scripts in Kafka's bin folder, below org.apache.kafka.tools.
const (
	topics            = "TopicCommand"
	acls              = "AclCommand"
	configs           = "ConfigCommand"
	consumerGroups    = "consumer.group.ConsumerGroupCommand"
	getOffsets        = "GetOffsetShell"
	deleteRecords     = "DeleteRecordsCommand"
	reassign          = "reassign.ReassignPartitionsCommand"
	leaderElection    = "LeaderElectionCommand"
	logDirs           = "LogDirsCommand"
	transactions      = "TransactionsCommand"
	features          = "FeatureCommand"
	clusterTool       = "ClusterTool"
	metadataQuorum    = "MetadataQuorumCommand"
	brokerAPIVersions = "BrokerApiVersionsCommand"
	consoleProducer   = "ConsoleProducer"
	consoleConsumer   = "consumer.ConsoleConsumer"
	producerPerf      = "ProducerPerformance"
	consumerPerf      = "ConsumerPerformance"
)

// shell runs tools against a cluster, one at a time, in a JVM that lasts.
type shell struct {
	*harness.Cluster
	t       *testing.T
	calls   *json.Encoder
	replies *os.File
	decoder *json.Decoder
}

func newShell(t *testing.T) shell {
	argv := fixture.Java(t, filepath.Join("testdata", "ToolRunner.java"))
	cmd := exec.Command(argv[0], argv[1:]...)
	calls, err := cmd.StdinPipe()
	require.NoError(t, err)
	replies, stdout, err := os.Pipe()
	require.NoError(t, err)
	defer stdout.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr = harness.Environ(), stdout, os.Stderr
	jvm, err := harness.Spawn(cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		jvm.Kill()
		replies.Close()
	})
	cluster := fixture.StartCluster(t, 3, harness.Options{Settings: harness.Settings{
		"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3", "auto.leader.rebalance.enable": "false",
		"varve.authorization": "on", "super.users": "User:ANONYMOUS"}})
	return shell{cluster, t, json.NewEncoder(calls), replies, json.NewDecoder(replies)}
}

// run splits the arguments at spaces and adds --bootstrap-server. Runs of blanks in the output become one space, and
// lines lose them at both ends.
func (s shell) run(stdin, tool, args string) (outcome fixture.Outcome) {
	s.t.Helper()
	argv, bootstrap := strings.Fields(args), []string{"--bootstrap-server", strings.Join(s.Brokers(), ",")}
	if tool == clusterTool {
		argv = append(argv, bootstrap...)
	} else {
		argv = append(bootstrap, argv...)
	}
	require.NoError(s.t, s.calls.Encode(map[string]any{"main": "org.apache.kafka.tools." + tool, "args": argv, "stdin": stdin}))
	require.NoError(s.t, s.replies.SetReadDeadline(time.Now().Add(5*harness.Patience)))
	require.NoError(s.t, s.decoder.Decode(&outcome), "%s %s", tool, args)
	var lines []string
	for line := range strings.Lines(outcome.Stdout) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	outcome.Stdout = strings.TrimSpace(strings.Join(lines, "\n"))
	s.t.Logf("%s %s: status %d\n%.4000s\n%.4000s", tool, args, outcome.Status, outcome.Stdout, outcome.Stderr)
	return outcome
}

// expect runs a tool that must succeed, and whose output must match each regular expression. ^ and $ match at lines.
func (s shell) expect(tool, args string, patterns ...string) string {
	s.t.Helper()
	outcome := s.run("", tool, args)
	require.Zero(s.t, outcome.Status)
	for _, pattern := range patterns {
		require.Regexp(s.t, "(?m)"+pattern, outcome.Stdout)
	}
	return outcome.Stdout
}

// await repeats a tool until its output matches, since it may ask a broker that has yet to hear of a change.
func (s shell) await(tool, args, pattern string) {
	s.t.Helper()
	for deadline, pace := time.Now().Add(harness.Patience), time.Tick(200*time.Millisecond); ; <-pace {
		outcome := s.run("", tool, args)
		if outcome.Status == 0 && regexp.MustCompile("(?m)"+pattern).MatchString(outcome.Stdout) {
			return
		}
		require.True(s.t, time.Now().Before(deadline), "no output matched %s", pattern)
	}
}

// refused runs a tool that must fail and give the reason.
func (s shell) refused(tool, args, reason string) {
	s.t.Helper()
	outcome := s.run("", tool, args)
	require.NotZero(s.t, outcome.Status)
	require.Contains(s.t, outcome.Stdout+outcome.Stderr, reason)
}

func (s shell) file(text string) string {
	path := filepath.Join(s.t.TempDir(), "input")
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// create makes a topic.
func (s shell) create(topic, args string) {
	s.t.Helper()
	s.expect(topics, "--create --topic "+topic+" "+args, "^Created topic "+topic)
	s.settle()
}

// settle returns once every node has heard of all changes so far. A node catches up before it judges a new topic.
func (s shell) settle() {
	for _, node := range s.Nodes {
		conn := fixture.Dial(s.t, node)
		fixture.Do[*kmsg.CreateTopicsResponse](s.t, conn, 7, &kmsg.CreateTopicsRequest{ValidateOnly: true,
			Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "unmade", NumPartitions: 1, ReplicationFactor: 1}}})
	}
}

func (s shell) produce(topic, lines, args string) {
	s.t.Helper()
	outcome := s.run(lines, consoleProducer, "--request-timeout-ms 60000 --message-send-max-retries 100 --topic "+topic+" "+args)
	require.Zero(s.t, outcome.Status)
	require.NotContains(s.t, outcome.Stderr, "ERROR")
}
