//go:build outside

package differential

import (
	"flag"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

var runningKafka = flag.String("kafka", "", "HOST:PORT of a Kafka on loopback that has the suite's settings, in place of starting one")

// commonSettings are given to both brokers.
func commonSettings() harness.Settings {
	return harness.Settings{
		"offsets.topic.num.partitions":          "3",
		"transaction.state.log.num.partitions":  "3",
		"group.initial.rebalance.delay.ms":      "0",
		"group.consumer.assignment.interval.ms": "0",
		"group.min.session.timeout.ms":          "10",
		"log.cleaner.backoff.ms":                "200",
		"log.cleaner.dedupe.buffer.size":        "4194304",
	}
}

// kafkaSettings also shorten the timers that Varve does not have, keep retention from running at a moment of its own,
// and keep a busy machine from fencing the broker.
func kafkaSettings() harness.Settings {
	settings := harness.Settings{
		"controller.quorum.append.linger.ms":                          "0",
		"group.coordinator.append.linger.ms":                          "0",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "200",
		"group.consumer.assignor.offload.enable":                      "false",
		"log.initial.task.delay.ms":                                   "86400000",
		"broker.session.timeout.ms":                                   "600000",
	}
	maps.Copy(settings, commonSettings())
	return settings
}

// broker is one side of the comparison.
type broker struct {
	name, address string
	tiered        bool
	clusterID     string
	// advertised is what Varve advertises, on both sides.
	advertised map[kmsg.Key]kmsg.ApiVersionsResponseApiKey

	// verifying is held for a transactional write. Kafka checks such writes with the coordinator in lots, and picks the error
	// codes of a whole lot by the version of its first request.
	verifying sync.Mutex

	// The clock is a topic whose retention.bytes counts up, to show how far the broker has applied its metadata.
	clock string
	mu    sync.Mutex
	ticks int
}

func startBrokers(t *testing.T) (kafka, varve *broker) {
	kafka = &broker{name: "Kafka", address: *runningKafka}
	if kafka.address == "" {
		kafka.address = fixture.StartKafka(t, 1, harness.KafkaOptions{Settings: kafkaSettings()}).Brokers()[0]
	}
	node := fixture.Start(t, harness.Options{Settings: commonSettings()})
	varve = &broker{name: "Varve", address: node.Broker(), tiered: true, advertised: map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}}
	for _, api := range fixture.Do[*kmsg.ApiVersionsResponse](t, fixture.Dial(t, node), 0, kmsg.NewPtrApiVersionsRequest()).ApiKeys {
		varve.advertised[kmsg.Key(api.ApiKey)] = api
	}
	kafka.advertised = varve.advertised
	return kafka, varve
}

// warmUp makes the clock and the coordinators' topics, and uses up producer id 0, which replies also use for "none".
func (c *client) warmUp() {
	c.broker.clock = c.name("clock")
	c.broker.clusterID = *c.peek(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).(*kmsg.MetadataResponse).ClusterID
	c.createTopic("clock", 1)
	c.settled(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"any"}})
	c.settled(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"any"}, CoordinatorType: 1})
	c.awaitMetadata()
	c.settled(&kmsg.ListGroupsRequest{})
	c.settled(kmsg.NewPtrListTransactionsRequest())
	c.settled(kmsg.NewPtrInitProducerIDRequest())
}

// awaitMetadata returns once the broker has acted on every change that its controller has acknowledged. Kafka shows a
// change before it acts on it, but it takes changes one lot at a time: when a second tick shows, the lot of the first is done.
func (c *client) awaitMetadata() {
	const setting = "retention.bytes"
	for range 2 {
		tick := c.tick(setting)
		c.await("the metadata to be applied", func() bool {
			configs := c.peek(describeConfigs(kmsg.ConfigResourceTypeTopic, c.broker.clock, setting)).(*kmsg.DescribeConfigsResponse).Resources[0].Configs
			return slices.ContainsFunc(configs, func(config kmsg.DescribeConfigsResponseResourceConfig) bool {
				shown, err := strconv.Atoi(*config.Value)
				return err == nil && shown >= tick
			})
		})
	}
}

func (c *client) tick(setting string) int {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	c.broker.ticks++
	response := c.peek(alterConfigs(kmsg.ConfigResourceTypeTopic, c.broker.clock, set(setting, strconv.Itoa(c.broker.ticks))))
	require.Equal(c.t, []int16{0}, errorCodes(response), c.broker.name)
	return c.broker.ticks
}
