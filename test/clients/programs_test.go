//go:build outside

package clients

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/test/fixture"
	"varve/test/harness"
)

func otherClients(t *testing.T) []client {
	python := fixture.Tool(t, "python/bin/python")
	jars, classes := fixture.Tool(t, "java/lib")+"/*", t.TempDir()
	fixture.Output(t, "", "javac", "-cp", jars, "-d", classes, "testdata/java/Client.java")
	return []client{
		program("java", codecs(), "java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", jars+":"+classes, "Client"),
		{"kcat", codecs(), kcatProduce, kcatConsume},
		program("confluent-kafka", codecs(), python, "-X", "utf8", "testdata/python/confluent_client.py"),
		program("kafka-python", codecs(), python, "-X", "utf8", "testdata/python/kafka_python_client.py"),
		program("kafkajs", codecs()[:2],
			"env", "NODE_PATH="+fixture.Tool(t, "node/node_modules"), "node", "testdata/node/client.js"),
	}
}

func TestOtherClientsResumeWhereTheyCommitted(t *testing.T) {
	t.Parallel()
	for _, c := range otherClients(t) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			requireResumes(t, c)
		})
	}
}

func TestAllClientsReadEachOthersCodecsFromBothTiers(t *testing.T) {
	t.Parallel()
	requireSharedCodecs(t, slices.Concat(otherClients(t), goClients()))
}

func TestOtherClientsReadACompactedTopic(t *testing.T) {
	t.Parallel()
	requireCompactedIsRead(t, otherClients(t), true)
}

// A first byte takes four times as long as a default fetch waits. Each client has a topic of its own, so none is helped
// by another's download.
func TestAllClientsFinishFromASlowBucket(t *testing.T) {
	t.Parallel()
	bucket := fixture.Bucket(t)
	node := fixture.Start(t, harness.Options{Store: bucket.URL()})
	clients, sent := slices.Concat(otherClients(t), goClients()), messages("slow", 1000)
	for _, c := range clients {
		fixture.CreateTopic(t, node, c.name, 1, fixture.Evicting())
		franzProduce(t, node.Broker(), c.name, "gzip", sent)
		fixture.Open(t, node, c.name, 0).AwaitEviction(t)
	}
	require.NoError(t, node.Restart())
	bucket.SetDelay(2 * time.Second)
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, sent, contents(c.consume(t, node.Broker(), c.name, c.name, len(sent))))
		})
	}
}

// program is a client in another language. `produce BROKER TOPIC CODEC` reads a key and a value from each line, and
// `consume BROKER TOPIC GROUP COUNT` prints partition, offset, key and value. Tabs part the fields.
func program(name string, supported []codec, argv ...string) client {
	return client{
		name:   name,
		codecs: supported,
		produce: func(t *testing.T, broker, topic string, compression codec, messages []message) {
			fixture.Output(t, toLines(messages), slices.Concat(argv, []string{"produce", broker, topic, string(compression)})...)
		},
		consume: func(t *testing.T, broker, topic, group string, count int) []received {
			return fromLines(t, fixture.Output(t, "", slices.Concat(argv, []string{"consume", broker, topic, group, strconv.Itoa(count)})...))
		},
	}
}

func kcatProduce(t *testing.T, broker, topic string, compression codec, messages []message) {
	argv := []string{"kcat", "-P", "-b", broker, "-t", topic, "-K", `\t`}
	if compression != asIs {
		argv = append(argv, "-X", "compression.codec="+string(compression))
	}
	fixture.Output(t, toLines(messages), argv...)
}

func kcatConsume(t *testing.T, broker, topic, group string, count int) []received {
	return fromLines(t, fixture.Output(t, "", "kcat", "-b", broker, "-X", "auto.offset.reset=earliest",
		"-c", strconv.Itoa(count), "-f", `%p\t%o\t%k\t%s\n`, "-G", group, topic))
}

func toLines(messages []message) string {
	var lines strings.Builder
	for _, m := range messages {
		fmt.Fprintf(&lines, "%s\t%s\n", m.Key, m.Value)
	}
	return lines.String()
}

func fromLines(t *testing.T, output string) []received {
	var got []received
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		require.Len(t, fields, 4, line)
		r := received{message: message{fields[2], fields[3]}}
		_, err := fmt.Sscan(line, &r.Partition, &r.Offset)
		require.NoError(t, err, line)
		got = append(got, r)
	}
	return got
}
