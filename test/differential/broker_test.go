//go:build outside

package differential

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

var runningKafka = flag.String("kafka", "", "the plaintext and the SASL HOST:PORT, with a comma between, of a Kafka on loopback that has the suite's settings, in place of starting one")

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

		// Scripts are played by a super user, except where they log in.
		"authorizer.class.name":   "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":             "User:ANONYMOUS",
		"sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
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
		"listener.security.protocol.map":                              "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
	}
	var accounts strings.Builder
	for _, r := range roles() {
		fmt.Fprintf(&accounts, " user_%s=%q", r.user, password)
	}
	settings["listener.name.sasl_plaintext.plain.sasl.jaas.config"] = "org.apache.kafka.common.security.plain.PlainLoginModule required" + accounts.String() + ";"
	settings["listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config"] = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	maps.Copy(settings, commonSettings())
	return settings
}

// broker is one side of the comparison.
type broker struct {
	name, address string
	// guarded is the address of a second listener, on which clients log in.
	guarded   string
	tiered    bool
	clusterID string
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
	newListener := func() string {
		address, err := harness.NewAddress()
		require.NoError(t, err)
		return address.At(address.View) // Kafka wants another port, even on another host
	}
	kafka = &broker{name: "Kafka"}
	if kafka.address, kafka.guarded, _ = strings.Cut(*runningKafka, ","); kafka.address == "" {
		kafka.guarded = newListener()
		kafka.address = fixture.StartKafka(t, 1, harness.KafkaOptions{Settings: kafkaSettings(), Listener: "SASL_PLAINTEXT://" + kafka.guarded}).Brokers()[0]
	}
	node, guarded := fixture.Prepare(t, harness.Options{Settings: commonSettings()}), newListener()
	node.Settings["listeners"] = "PLAINTEXT://" + node.Broker() + ",SASL_PLAINTEXT://" + guarded
	require.NoError(t, node.Start())
	varve = &broker{name: "Varve", address: node.Broker(), guarded: guarded, tiered: true, advertised: map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}}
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
	c.createUsers()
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
