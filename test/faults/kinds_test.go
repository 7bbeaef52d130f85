//go:build outside

package faults

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"varve/objectstore/s3/s3test"
	"varve/test/faults/network"
	"varve/test/harness"
)

func (n *nemesis) kinds() []kind {
	return []kind{
		{"kill -9", oneNode, n.kill},
		{"kill -9, and again during the start", oneNode, n.killTwice},
		{"kill -9 of every node", allNodes, n.killAll},
		{"SIGTERM", oneNode, n.terminate},
		{"freeze", oneNode, n.freeze},
		{"cut from everything", oneNode, n.cutOff},
		{"cut from peers", oneNode, n.cutFromPeers},
		{"cut from one peer", oneNode, n.cutFromOnePeer},
		{"cut one way", oneNode, n.cutOneWay},
		{"cut of replication alone", oneNode, n.cutReplication},
		{"wiped log folder", oneDisk, n.crashAnd(n.wipe("log"))},
		{"wiped data folder", oneDisk, n.crashAnd(n.wipe(""))},
		{"lost unflushed bytes", oneDisk, n.crashAnd(n.loseUnflushed)},
		{"corrupted segment", oneDisk, n.crashAnd(n.corrupt)},
		{"bucket refuses", theBucket, n.outage(s3test.Refuse)},
		{"bucket hangs", theBucket, n.outage(s3test.Hang)},
		{"bucket is slow", theBucket, n.slowBucket},
		{"election of other leaders", nothing, n.move(false)},
		{"reassignment", nothing, n.move(true)},
	}
}

func (n *nemesis) kill(victim *harness.Node) func() {
	n.requireRunning(victim)
	victim.Kill()
	return func() { require.NoError(n.t, victim.Launch()) }
}

func (n *nemesis) killTwice(victim *harness.Node) func() {
	n.kill(victim)()
	time.Sleep(time.Duration(n.chance.IntN(400)) * time.Millisecond)
	return n.kill(victim)
}

// killAll loses nothing, since the page cache outlives the processes.
func (n *nemesis) killAll(*harness.Node) func() {
	var restarts []func()
	for _, index := range n.chance.Perm(nodes) {
		restarts = append(restarts, n.kill(n.Nodes[index]))
	}
	return func() {
		for _, restart := range restarts {
			restart()
		}
	}
}

func (n *nemesis) terminate(victim *harness.Node) func() {
	require.NoError(n.t, victim.Stop(), "stopping node %d", victim.ID)
	return func() { require.NoError(n.t, victim.Launch()) }
}

func (n *nemesis) freeze(victim *harness.Node) func() {
	require.NoError(n.t, victim.Freeze())
	return func() {
		n.requireRunning(victim)
		require.NoError(n.t, victim.Thaw())
	}
}

func (n *nemesis) peersOf(node *harness.Node) (hosts []string) {
	for _, other := range n.Nodes {
		if other != node {
			hosts = append(hosts, other.Address.Host)
		}
	}
	return hosts
}

// flows lists, for each of the others, the traffic from a node and the traffic to it.
func flows(node *harness.Node, port int, others ...string) (out, in []network.Flow) {
	for _, other := range others {
		out = append(out, network.Flow{From: node.Address.Host, To: other, Port: port})
		in = append(in, network.Flow{From: other, To: node.Address.Host, Port: port})
	}
	return out, in
}

func (n *nemesis) cut(out, in []network.Flow) func() {
	mend, err := n.network.Cut(slices.Concat(out, in)...)
	require.NoError(n.t, err)
	return func() { require.NoError(n.t, mend()) }
}

func (n *nemesis) cutOff(victim *harness.Node) func() {
	return n.cut(flows(victim, 0, append(n.peersOf(victim), network.Outside)...))
}

// cutFromPeers leaves a deposed leader its clients and the bucket.
func (n *nemesis) cutFromPeers(victim *harness.Node) func() {
	return n.cut(flows(victim, 0, n.peersOf(victim)...))
}

func (n *nemesis) cutFromOnePeer(victim *harness.Node) func() {
	return n.cut(flows(victim, 0, pick(n.chance, n.peersOf(victim))))
}

// cutOneWay has requests arrive and their answers vanish, or the reverse.
func (n *nemesis) cutOneWay(victim *harness.Node) func() {
	out, in := flows(victim, 0, append(n.peersOf(victim), network.Outside)...)
	return n.cut(pick(n.chance, [][]network.Flow{out, in}), nil)
}

// cutReplication keeps the victim live, so that leaders must shrink their ISRs themselves, its own to one.
func (n *nemesis) cutReplication(victim *harness.Node) func() {
	return n.cut(flows(victim, victim.Address.Replication, n.peersOf(victim)...))
}

// crashAnd kills a node and harms its files. If harm finds none to harm, the node starts again at once.
func (n *nemesis) crashAnd(harm func(*harness.Node) bool) func(*harness.Node) func() {
	return func(victim *harness.Node) func() {
		restart := n.kill(victim)
		if harm(victim) {
			return restart
		}
		restart()
		return nil
	}
}

func (n *nemesis) wipe(folder string) func(*harness.Node) bool {
	return func(victim *harness.Node) bool {
		dir := filepath.Join(victim.DataDir, folder)
		require.DirExists(n.t, dir)
		require.NoError(n.t, os.RemoveAll(dir))
		return true
	}
}

func (n *nemesis) outage(outage s3test.Outage) func(*harness.Node) func() {
	return func(*harness.Node) func() {
		n.bucket.SetOutage(outage)
		return func() { n.bucket.SetOutage(s3test.Up) }
	}
}

// slowBucket stretches uploads, so that other faults strike in the middle of them.
func (n *nemesis) slowBucket(*harness.Node) func() {
	n.bucket.SetDelay(700 * time.Millisecond)
	return func() { n.bucket.SetDelay(0) }
}

// move gives every partition, those of the internal topics too, other replicas or only another order of them, and asks
// that the first one lead.
func (n *nemesis) move(elsewhere bool) func(*harness.Node) func() {
	return func(*harness.Node) func() {
		err := n.request(func(ctx context.Context) error {
			topics, err := n.admin.ListTopicsWithInternal(ctx)
			if err != nil {
				return err
			}
			var targets kadm.AlterPartitionAssignmentsReq
			topics.EachPartition(func(p kadm.PartitionDetail) {
				target := slices.Clone(p.Replicas)
				for _, node := range n.Nodes {
					if elsewhere && !slices.Contains(target, node.ID) {
						target = append(target, node.ID)
					}
				}
				n.chance.Shuffle(len(target), reflect.Swapper(target))
				targets.Assign(p.Topic, p.Partition, target[:replicas])
			})
			moved, err := n.admin.AlterPartitionAssignments(ctx, targets)
			if err = errors.Join(err, moved.Error()); err != nil || elsewhere {
				return err
			}
			_, err = n.admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, topics.TopicsSet())
			return err
		})
		if err != nil {
			n.note("the request failed: %v", err)
			return nil
		}
		return func() {}
	}
}
