package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/fixture"
	"varve/test/harness"
)

// codec is a compression as Kafka's settings spell it.
type codec string

// asIs leaves a client's compression at its default.
const asIs codec = "default"

// codecs lists the compressions in the order of their numbers on the wire.
func codecs() []codec { return []codec{"none", "gzip", "snappy", "lz4", "zstd"} }

type message struct{ Key, Value string }

type received struct {
	Partition int32
	Offset    int64
	message
}

// client is one Kafka library. It departs from its defaults only to choose a codec, to start a new group at the
// earliest offset, and to commit exactly what it returns.
type client struct {
	name string
	// codecs are those that it reads and writes.
	codecs []codec
	// produce writes messages with the library's own partitioner.
	produce func(t *testing.T, broker, topic string, compression codec, messages []message)
	// consume joins a group, takes count messages, commits them and leaves.
	consume func(t *testing.T, broker, topic, group string, count int) []received
}

// messages are distinct, and repetitive enough that no client finds compression pointless.
func messages(label string, count int) []message {
	all := make([]message, count)
	for i := range all {
		all[i] = message{fmt.Sprintf("%s %d", label, i), fmt.Sprint(i, strings.Repeat(" årsvarv, 年縞", 20+i%7))}
	}
	return all
}

// requireResumes has a client read a topic in two sittings, between which the broker is killed and more is written.
func requireResumes(t *testing.T, c client) {
	const partitions, firstSitting = 3, 250
	topic, group := "resume-"+c.name, c.name
	node := fixture.Start(t, harness.Options{})
	fixture.CreateTopic(t, node, topic, partitions, nil)
	early, late := messages("early", 600), messages("late", 300)
	produce := func(batch []message) {
		// kafka-go's default is acks=0, which loses whatever reaches a broker before it leads the partition.
		for partition := range int32(partitions) {
			fixture.Open(t, node, topic, partition)
		}
		c.produce(t, node.Broker(), topic, asIs, batch)
	}

	produce(early)
	awaitCount(t, node, topic, len(early))
	got := c.consume(t, node.Broker(), topic, group, firstSitting)
	require.Len(t, got, firstSitting)
	requireCommitted(t, node, topic, group, got)
	awaitEmptyGroup(t, node, group)

	node.Kill()
	require.NoError(t, node.Start())
	produce(late)
	got = append(got, c.consume(t, node.Broker(), topic, group, len(early)+len(late)-firstSitting)...)
	requireCommitted(t, node, topic, group, got)

	require.Len(t, positions(t, got), partitions, "the partitions in use")
	require.ElementsMatch(t, slices.Concat(early, late), contents(got))
	awaitCount(t, node, topic, len(got))
}

// awaitCount waits until a topic has exactly count records. With acks=0, a producer ends before its writes do.
func awaitCount(t *testing.T, node *harness.Node, topic string, count int) {
	admin, ctx := fixture.Admin(t, node), fixture.Context(t)
	fixture.Eventually(t, func(t require.TestingT) {
		ends, err := admin.ListEndOffsets(ctx, topic)
		require.NoError(t, err)
		var total int64
		for _, end := range ends[topic] {
			total += end.Offset
		}
		require.EqualValues(t, count, total, "the records in %s", topic)
	})
}

// positions requires that each partition was read from 0 with no gap or repeat, and returns how far.
func positions(t *testing.T, got []received) map[int32]int64 {
	next := map[int32]int64{}
	for _, r := range got {
		require.Equal(t, next[r.Partition], r.Offset, "the next offset of partition %d", r.Partition)
		next[r.Partition]++
	}
	return next
}

func contents(got []received) []message {
	var all []message
	for _, r := range got {
		all = append(all, r.message)
	}
	return all
}

func requireCommitted(t *testing.T, node *harness.Node, topic, group string, got []received) {
	offsets, err := fixture.Admin(t, node).FetchOffsets(fixture.Context(t), group)
	require.NoError(t, err)
	committed := map[int32]int64{}
	for partition, offset := range offsets[topic] {
		if offset.At > 0 {
			committed[partition] = offset.At
		}
	}
	require.Equal(t, positions(t, got), committed, "the committed offsets")
}

func awaitEmptyGroup(t *testing.T, node *harness.Node, group string) {
	admin, ctx := fixture.Admin(t, node), fixture.Context(t)
	fixture.Eventually(t, func(t require.TestingT) {
		described, err := admin.DescribeGroups(ctx, group)
		require.NoError(t, err)
		require.Equal(t, "Empty", described[group].State)
	})
}

// requireSharedCodecs has every client write with each of its codecs, and every client read what all wrote, first from
// local disk and then from the bucket. A client that lacks some codecs reads a topic that holds only the others.
func requireSharedCodecs(t *testing.T, clients []client) {
	node := fixture.Start(t, harness.Options{})
	topics := map[string][]codec{"built-in": codecs()[:2], "further": codecs()[2:]}
	stored := map[string][]received{}
	for topic, compressions := range topics {
		fixture.CreateTopic(t, node, topic, 1, nil)
		stored[topic] = writeWithCodecs(t, node, topic, supporting(clients, compressions), compressions)
	}
	readAll := func(tier string) {
		t.Run(tier, func(t *testing.T) {
			for topic, compressions := range topics {
				for _, c := range supporting(clients, compressions) {
					t.Run(c.name+" reads "+topic, func(t *testing.T) {
						t.Parallel()
						group := strings.Join([]string{c.name, topic, tier}, "-")
						require.Equal(t, stored[topic], c.consume(t, node.Broker(), topic, group, len(stored[topic])))
					})
				}
			}
		})
	}
	readAll("local")
	for topic := range topics {
		partition := fixture.Open(t, node, topic, 0)
		require.Zero(t, partition.Offset(t, fixture.EarliestLocal))
		fixture.AlterTopic(t, node, topic, fixture.Evicting())
		partition.AwaitEviction(t)
	}
	readAll("tiered")
}

func supporting(clients []client, compressions []codec) []client {
	return slices.DeleteFunc(slices.Clone(clients), func(c client) bool {
		return slices.ContainsFunc(compressions, func(wanted codec) bool { return !slices.Contains(c.codecs, wanted) })
	})
}

// writeWithCodecs returns what the topic holds afterwards. It also requires that each client did compress, since some
// silently stop doing so when they dislike a broker's version ranges.
func writeWithCodecs(t *testing.T, node *harness.Node, topic string, clients []client, compressions []codec) []received {
	reader := fixture.Client(t, node, kgo.ConsumeTopics(topic))
	var stored []received
	for _, c := range clients {
		for _, compression := range compressions {
			label := c.name + " " + string(compression)
			sent := messages(label, 100)
			c.produce(t, node.Broker(), topic, compression, sent)
			var got []received
			for _, record := range fixture.Poll(t, reader, len(sent)) {
				require.Equal(t, compression, codecs()[record.Attrs.CompressionType()], label)
				got = append(got, fromFranz(record))
			}
			require.Equal(t, sent, contents(got), label)
			stored = append(stored, got...)
		}
	}
	return stored
}
