package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kafkaPatience bounds the format and the start of Apache Kafka, which need seconds of CPU each.
const kafkaPatience = 5 * Patience

// LeanJVM is flags for a JVM that starts quickly and stays small, at the price of its top speed.
func LeanJVM() []string {
	return []string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-XX:-UsePerfData"}
}

// Java returns the command line of a lean JVM with Apache Kafka's jars on its class path. The arguments are further JVM
// flags, if any, then a main class or a .java file, then its own arguments. Logs go to standard error, from warnings up
// unless a flag sets org.slf4j.simpleLogger.defaultLogLevel.
func Java(args ...string) ([]string, error) { return JavaWith(LeanJVM(), args...) }

// JavaWith is [Java] with flags in place of [LeanJVM].
func JavaWith(flags []string, args ...string) ([]string, error) {
	jars, err := Tool("kafka/lib")
	if err != nil {
		return nil, err
	}
	common := []string{"-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", filepath.Join(jars, "*")}
	return slices.Concat([]string{"java"}, flags, common, args), nil
}

// KafkaOptions say how Apache Kafka is started.
type KafkaOptions struct {
	Settings Settings // added to server.properties
	JVMFlags []string // in place of [LeanJVM]
	// Listener is one more NAME://HOST:PORT, for a cluster of one node.
	Listener string
}

// Kafka is a cluster of Apache Kafka in KRaft mode, on loopback. Every node is a broker and a controller.
type Kafka struct {
	Nodes []*KafkaNode // Nodes[i] has id i+1
}

// KafkaNode is one JVM of a [Kafka], through any number of restarts.
type KafkaNode struct {
	*Process // the latest run
	ID       int32
	Address  Address
	DataDir  string

	argv    []string
	logFile string
}

// StartKafka is [FormatKafka] and then [Kafka.Start].
func StartKafka(ctx context.Context, dir string, nodes int, options KafkaOptions) (*Kafka, error) {
	k, err := FormatKafka(ctx, dir, nodes, options)
	if err != nil {
		return nil, err
	}
	if err := k.Start(); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// FormatKafka prepares that many nodes inside dir. Settings are Kafka's defaults, except that its internal topics ask
// for no more replicas than there are nodes.
func FormatKafka(ctx context.Context, dir string, nodes int, options KafkaOptions) (*Kafka, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	k := &Kafka{}
	for id := 1; id <= nodes; id++ {
		address, err := NewAddress()
		if err != nil {
			return nil, err
		}
		home := filepath.Join(dir, fmt.Sprintf("kafka%d", id))
		k.Nodes = append(k.Nodes, &KafkaNode{
			ID: int32(id), Address: address, DataDir: filepath.Join(home, "data"), logFile: filepath.Join(home, "output.txt"),
		})
	}
	clusterID := rand.Text()[:21] + "A" // 16 bytes in base 64, never with a leading dash
	for _, node := range k.Nodes {
		if err := node.format(ctx, clusterID, k.settings(node, options), options.JVMFlags); err != nil {
			return nil, err
		}
	}
	return k, nil
}

func (k *Kafka) settings(node *KafkaNode, options KafkaOptions) Settings {
	var voters []string
	for _, voter := range k.Nodes {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.ID, voter.Address.At(voter.Address.Raft)))
	}
	replicas, inSync := strconv.Itoa(min(3, len(k.Nodes))), strconv.Itoa(min(2, len(k.Nodes)))
	settings := Settings{
		"process.roles":             "broker,controller",
		"node.id":                   strconv.Itoa(int(node.ID)),
		"log.dirs":                  node.DataDir,
		"listeners":                 "PLAINTEXT://" + node.Broker() + ",CONTROLLER://" + node.Address.At(node.Address.Raft),
		"controller.listener.names": "CONTROLLER",
		"controller.quorum.voters":  strings.Join(voters, ","),

		"offsets.topic.replication.factor":                 replicas,
		"transaction.state.log.replication.factor":         replicas,
		"transaction.state.log.min.isr":                    inSync,
		"share.coordinator.state.topic.replication.factor": replicas,
		"share.coordinator.state.topic.min.isr":            inSync,
	}
	if options.Listener != "" {
		settings["listeners"] += "," + options.Listener
	}
	maps.Copy(settings, options.Settings)
	return settings
}

func (n *KafkaNode) format(ctx context.Context, clusterID string, settings Settings, flags []string) error {
	if err := os.MkdirAll(n.DataDir, 0o755); err != nil {
		return err
	}
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		text = fmt.Appendf(text, "%s=%s\n", name, settings[name])
	}
	properties := filepath.Join(filepath.Dir(n.logFile), "server.properties")
	if err := os.WriteFile(properties, text, 0o644); err != nil {
		return err
	}
	argv, err := Java("kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", properties)
	if err != nil {
		return err
	}
	formatter, err := spawnLogged(argv, nil, n.logFile)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, kafkaPatience)
	defer cancel()
	if err := formatter.Wait(ctx); err != nil {
		return fmt.Errorf("formatting Kafka node %d: %w\n%s", n.ID, err, n.Log())
	}
	if flags == nil {
		flags = LeanJVM()
	}
	n.argv, err = JavaWith(flags, "kafka.Kafka", properties)
	return err
}

// Start runs every node that is not running, and returns once each node lists them all as brokers.
func (k *Kafka) Start() error {
	for _, node := range k.Nodes {
		if node.Process != nil && node.Running() {
			continue
		}
		process, err := spawnLogged(node.argv, nil, node.logFile)
		if err != nil {
			return err
		}
		node.Process = process
	}
	for _, node := range k.Nodes {
		if err := node.awaitBrokers(len(k.Nodes)); err != nil {
			return fmt.Errorf("starting Kafka node %d: %w\n%s", node.ID, err, node.Log())
		}
	}
	return nil
}

func (n *KafkaNode) awaitBrokers(want int) error {
	for deadline := time.Now().Add(kafkaPatience); ; time.Sleep(readyPoll * 10) {
		got, err := countBrokers(n.Broker())
		switch {
		case !n.Running():
			return fmt.Errorf("it ended (%s)", n.cmd.ProcessState)
		case got == want:
			return nil
		case time.Now().After(deadline):
			return errors.Join(fmt.Errorf("it lists %d of %d brokers after %s", got, want, kafkaPatience), err)
		}
	}
}

func countBrokers(broker string) (int, error) {
	conn, err := Dial(broker)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	response, err := conn.Do(&kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{}})
	if err != nil {
		return 0, err
	}
	return len(response.(*kmsg.MetadataResponse).Brokers), nil
}

// Brokers lists every node's HOST:PORT for Kafka clients.
func (k *Kafka) Brokers() []string {
	var brokers []string
	for _, node := range k.Nodes {
		brokers = append(brokers, node.Broker())
	}
	return brokers
}

// Close kills every node. Their files stay.
func (k *Kafka) Close() {
	for _, node := range k.Nodes {
		if node.Process != nil {
			node.Kill()
		}
	}
}

// Broker is the HOST:PORT for Kafka clients.
func (n *KafkaNode) Broker() string { return n.Address.At(n.Address.Kafka) }

// Log is everything that the node has printed, in all its runs.
func (n *KafkaNode) Log() string { return readLog(n.logFile) }
