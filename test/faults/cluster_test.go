//go:build outside

package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/objectstore/s3/s3test"
	"varve/test/faults/network"
	"varve/test/faults/workload"
	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/kafka"
)

const (
	// The node that is no voter also gives reassignments somewhere to go.
	nodes, voters = 4, 3
	replicas      = 3
	// deleteRetention is how long a compacted topic keeps a tombstone or a marker.
	deleteRetention = 2 * time.Second
)

// cluster is nodes on a network of their own. Each is a rack.
type cluster struct {
	harness.Cluster
	t       *testing.T
	network *network.Network
	bucket  *s3test.Server
	admin   *kadm.Client
	topics  workload.Config
	tiered  []kafka.TopicID
	// damaged is the files that were corrupted, by path, while a node may still count on them.
	damaged map[string]os.FileInfo
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{t: t, damaged: map[string]os.FileInfo{}}
	var err error
	c.network, err = network.New(nodes)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.network.Close()) })
	c.bucket, err = s3test.StartOn(network.Outside)
	require.NoError(t, err)
	t.Cleanup(c.bucket.Close)

	var members []string
	for id := 1; id <= voters; id++ {
		members = append(members, fmt.Sprintf("%d=%s", id, network.Address(id)))
	}
	session, heartbeat := milliseconds(workload.SessionTimeout), milliseconds(workload.HeartbeatInterval)
	for id := 1; id <= nodes; id++ {
		node := fixture.Prepare(t, harness.Options{
			Store: c.bucket.URL(), Wrapper: network.Wrapper(id), Env: []string{"NO_PROXY=*"},
			Flags: []string{"--insecure", "--node-id", strconv.Itoa(id), "--rack", c.racks()[id-1], "--voters", strings.Join(members, ",")},
			Settings: harness.Settings{
				"replica.lag.time.max.ms": "2000", "leader.imbalance.check.interval.seconds": "10", "offsets.topic.num.partitions": "3",
				"log.retention.check.interval.ms": "500", "varve.archive.delete.delay.ms": "2000", "varve.cache.bytes": "2000000",
				"transaction.state.log.num.partitions": "2", "transaction.state.log.segment.bytes": "16384", "offsets.topic.segment.bytes": "16384",
				"log.cleaner.backoff.ms": "1000", "log.cleaner.delete.retention.ms": milliseconds(deleteRetention),
				"group.min.session.timeout.ms": session, "group.initial.rebalance.delay.ms": "0",
				"group.consumer.session.timeout.ms": session, "group.consumer.min.session.timeout.ms": session,
				"group.consumer.heartbeat.interval.ms": heartbeat, "group.consumer.min.heartbeat.interval.ms": heartbeat,
			},
		})
		dir := filepath.Join(t.ArtifactDir(), fmt.Sprintf("node%d", id))
		node.ID, node.Address, node.DataDir = int32(id), harness.AddressOn(network.Address(id)), dir
		t.Cleanup(func() { assert.NoError(t, os.WriteFile(dir+".txt", []byte(node.Log()), 0o644)) })
		c.Nodes = append(c.Nodes, node)
	}
	require.NoError(t, c.Start())
	c.admin = kadm.NewClient(fixture.Client(t, c.Node(1), kgo.SeedBrokers(c.Brokers()...), kgo.MetadataMinAge(100*time.Millisecond)))
	c.awaitWhole()
	tiered := harness.Settings{"segment.bytes": "16384", "varve.archive.lag.ms": "2000", "local.retention.ms": "3000"}
	compacted := harness.Settings{"cleanup.policy": "compact", "segment.bytes": "8192", "min.cleanable.dirty.ratio": "0.05", "max.compaction.lag.ms": "2000"}
	c.topics = workload.Config{
		Brokers: c.Brokers(), Racks: c.racks(), DeleteRetention: deleteRetention,
		Ledger: c.createTopic("ledger", 4, true, tiered), Copies: c.createTopic("copies", 2, true, tiered),
		Tables: []workload.Topic{c.createTopic("local-table", 2, false, compacted), c.createTopic("tiered-table", 2, true, tiered, compacted)},
	}
	c.awaitWhole()
	return c
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

func (c *cluster) createTopic(name string, partitions int32, tiered bool, more ...harness.Settings) workload.Topic {
	settings := harness.Settings{"min.insync.replicas": "2", "retention.ms": "-1", "remote.storage.enable": strconv.FormatBool(tiered)}
	for _, some := range more {
		maps.Copy(settings, some)
	}
	if id := fixture.CreateTopic(c.t, c.Node(1), name, partitions, settings); tiered {
		c.tiered = append(c.tiered, kafka.TopicID(id))
	}
	return workload.Topic{Name: name, Partitions: partitions}
}

func (c *cluster) racks() (racks []string) {
	for id := 1; id <= nodes; id++ {
		racks = append(racks, fmt.Sprintf("rack%d", id))
	}
	return racks
}

// note adds a line to the timeline, with the time as the nodes' logs show it.
func (c *cluster) note(format string, args ...any) {
	fmt.Fprintln(c.t.Output(), time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (c *cluster) requireRunning(node *harness.Node) {
	c.t.Helper()
	if !node.Running() {
		c.t.Fatalf("node %d ended by itself: %v", node.ID, node.Wait(c.t.Context()))
	}
}

// await polls until there is no objection. It fails at once if a node has ended.
func (c *cluster) await(what string, objection func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		for _, node := range c.Nodes {
			c.requireRunning(node)
		}
		err := objection()
		if err == nil {
			return
		}
		require.True(c.t, time.Now().Before(deadline), "waited %s for %s: %v", patience, what, err)
	}
}

func answersOK(node *harness.Node, route string) error {
	status, body, err := node.Get(route)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s of node %d: %s", route, node.ID, body)
	}
	return err
}

func (c *cluster) awaitReady() {
	c.t.Helper()
	for _, node := range c.Nodes {
		c.await("a node to start", func() error { return answersOK(node, "/readyz") })
	}
}

// awaitWhole waits until each node is safe to stop and sees full ISRs, and no damaged file is in use.
func (c *cluster) awaitWhole() {
	c.t.Helper()
	c.await("the cluster to be whole", func() error {
		for path, damaged := range c.damaged {
			if now, err := os.Stat(path); err == nil && os.SameFile(now, damaged) {
				return fmt.Errorf("the damaged %s is still in use", path)
			}
			delete(c.damaged, path)
		}
		for _, node := range c.Nodes {
			// The first brings the node's metadata up to date for the second.
			if err := errors.Join(answersOK(node, "/safe-to-stop"), seesFullISRs(node)); err != nil {
				return err
			}
		}
		return nil
	})
}

func seesFullISRs(node *harness.Node) error {
	conn, err := harness.Dial(node.Broker())
	if err != nil {
		return err
	}
	defer conn.Close()
	response, err := conn.Do(&kmsg.MetadataRequest{Version: 12})
	if err != nil {
		return err
	}
	metadata := response.(*kmsg.MetadataResponse)
	if len(metadata.Brokers) != nodes {
		return fmt.Errorf("node %d sees %d brokers", node.ID, len(metadata.Brokers))
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if len(p.Replicas) != replicas || len(p.ISR) != replicas || !slices.Contains(p.ISR, p.Leader) {
				return fmt.Errorf("node %d sees %s/%d with leader %d, replicas %v and ISR %v", node.ID, *topic.Topic, p.Partition, p.Leader, p.Replicas, p.ISR)
			}
		}
	}
	return nil
}

func (c *cluster) isTiered(log string) bool {
	return slices.ContainsFunc(c.tiered, func(id kafka.TopicID) bool { return strings.HasPrefix(filepath.Base(log), id.String()) })
}

// awaitArchived waits until no replica holds a record of a tiered topic.
func (c *cluster) awaitArchived() {
	c.t.Helper()
	c.await("the tiered topics to move to the bucket", func() error {
		for _, node := range c.Nodes {
			for _, log := range logsOf(node) {
				for _, path := range segmentsOf(log) {
					if file, err := os.Stat(path); err == nil && file.Size() > 0 && c.isTiered(log) {
						return fmt.Errorf("%s is left", path)
					}
				}
			}
		}
		return nil
	})
}

func (c *cluster) awaitReadsFromBucket() {
	c.t.Helper()
	for _, node := range c.Nodes {
		c.await("each node to serve records from the bucket", func() error {
			_, err := node.Metric("varve_cache_misses_total")
			return err
		})
	}
}

// request gives an operator's request a few seconds. Under other faults it may well fail.
func (c *cluster) request(send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), 3*time.Second)
	defer cancel()
	return send(ctx)
}
