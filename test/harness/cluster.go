package harness

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Cluster is several nodes with one raft group and one store.
type Cluster struct {
	Nodes []*Node // Nodes[i] has id i+1

	binary, dir string
	options     Options
	voters      int
}

// NewCluster prepares that many voters inside dir, and does not start them. Without options.Store they share a folder.
func NewCluster(binary, dir string, voters int, options Options) (*Cluster, error) {
	if options.Store == "" {
		bucket, err := filepath.Abs(filepath.Join(dir, "bucket"))
		if err != nil {
			return nil, err
		}
		if err := os.MkdirAll(bucket, 0o755); err != nil {
			return nil, err
		}
		options.Store = FolderStore(bucket)
	}
	c := &Cluster{binary: binary, dir: dir, options: options, voters: voters}
	for range voters {
		if _, err := c.newNode(); err != nil {
			return nil, err
		}
	}
	for _, node := range c.Nodes {
		c.enrol(node)
	}
	return c, nil
}

// FolderStore is the store URL of an absolute folder.
func FolderStore(dir string) string { return (&url.URL{Scheme: "file", Path: dir}).String() }

// Add prepares one more node, which is a broker and no voter. The caller starts it.
func (c *Cluster) Add() (*Node, error) {
	node, err := c.newNode()
	if err != nil {
		return nil, err
	}
	c.enrol(node)
	return node, nil
}

func (c *Cluster) newNode() (*Node, error) {
	id := len(c.Nodes) + 1
	node, err := NewNode(c.binary, filepath.Join(c.dir, fmt.Sprintf("node%d", id)), c.options)
	if err != nil {
		return nil, err
	}
	node.ID = int32(id)
	c.Nodes = append(c.Nodes, node)
	return node, nil
}

func (c *Cluster) enrol(node *Node) {
	var voters []string
	for _, voter := range c.Nodes[:c.voters] {
		voters = append(voters, fmt.Sprintf("%d=%s", voter.ID, voter.Address.At(voter.Address.Raft)))
	}
	node.Flags = slices.Concat(node.Flags, []string{"--node-id", strconv.Itoa(int(node.ID)), "--voters", strings.Join(voters, ",")})
}

// Start runs every node that is not running, and returns once those are ready.
func (c *Cluster) Start() error {
	stopped := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Process != nil && n.Running() })
	for _, node := range stopped {
		if err := node.Launch(); err != nil {
			return err
		}
	}
	for _, node := range stopped {
		if err := node.AwaitReady(); err != nil {
			return err
		}
	}
	return nil
}

// Node returns the node with an id.
func (c *Cluster) Node(id int32) *Node { return c.Nodes[id-1] }

// Brokers lists every node's HOST:PORT for Kafka clients.
func (c *Cluster) Brokers() []string {
	var brokers []string
	for _, node := range c.Nodes {
		brokers = append(brokers, node.Broker())
	}
	return brokers
}

// Close kills every node.
func (c *Cluster) Close() {
	for _, node := range c.Nodes {
		node.Close()
	}
}
