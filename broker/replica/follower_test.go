package replica_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/commitlog"
	"varve/broker/commitlog/disk/memdisk"
	"varve/broker/replica"
	"varve/metadata/model"
	"varve/objectstore/faulty"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// newPair returns a leader, and a second node that has just been given its partition.
func newPair(t *testing.T) (leader, follower *node) {
	leader = newNode(t, map[string]string{"varve.archive.lag.ms": "1000"})
	require.NoError(t, leader.start())
	second, config := *leader, *leader.settings
	second.disk, second.settings, config.NodeID = memdisk.New(), &config, 2
	require.NoError(t, second.start())
	leader.apply(model.Reassign(leader.Image(), orders, []kafka.NodeID{1, 2}))
	leader.work()
	second.work()
	return leader, &second
}

func (n *node) ask(leader *node, at replica.Position) replica.Answer {
	fetched, err := leader.partition().Fetch(replica.Fetch{Position: at, Follower: 2, BrokerEpoch: n.set.BrokerEpoch(), MaxBytes: 1 << 20})
	require.NoError(n.t, err)
	defer fetched.Release()
	data, err := fetched.Bytes()
	require.NoError(n.t, err)
	return replica.Answer{Edges: fetched.Edges, Redirect: fetched.Redirect, Records: data}
}

// catchUp fetches until the follower is in the ISR with all of the log. It takes in no metadata.
func (n *node) catchUp(leader *node) {
	for range 3 {
		at, ok := n.partition().Position(1)
		require.True(n.t, ok)
		_, err := n.partition().Absorb(at, n.ask(leader, at))
		require.NoError(n.t, err)
		leader.work()
	}
	leader.control()
	leader.work()
	require.Len(n.t, leader.Image().Partition(orders).ISR, 2)
}

func (n *node) writeOne(value string) {
	_, err := n.write(batch.Build(batch.Record{Timestamp: n.now.UnixMilli(), Value: []byte(value)}), false)
	require.NoError(n.t, err)
}

func TestFollowerWithAStaleImageDoesNotTakeTheArchiveForExpired(t *testing.T) {
	leader, follower := newPair(t)
	for range 10 {
		leader.writeOne("x")
	}
	leader.pass(2 * time.Second)
	follower.catchUp(leader)
	require.EqualValues(t, 10, follower.partition().Status().LocalStart)

	leader.apply(model.MarkDead(leader.Image(), 1), nil)
	leader.control()
	follower.pass(2 * time.Second)
	require.Equal(t, strings.Split("xxxxxxxxxx", ""), follower.values())
	require.Zero(t, leader.Image().Archive(orders).Start)
}

func TestLateFetchDoesNotMoveAFollowerBack(t *testing.T) {
	leader, follower := newPair(t)
	leader.set.SetArchiving(false)
	follower.catchUp(leader)
	follower.work()
	abandoned, _ := follower.partition().Position(1)
	leader.writeOne("x")
	follower.catchUp(leader)
	follower.ask(leader, abandoned)
	for range 60 {
		leader.set.Heard(2) // an idle session names no partition
		leader.pass(time.Second)
	}
	require.Len(t, leader.Image().Partition(orders).ISR, 2)
}

type changes int

func (c *changes) Changed() chan<- struct{} {
	*c++
	return nil
}

func TestFollowerThatLeavesTheISRSendsItsConsumersAway(t *testing.T) {
	leader, follower := newPair(t)
	follower.catchUp(leader)
	follower.work()
	follower.catchUp(leader)
	fetch := replica.Fetch{Follower: kafka.NoNode, AnyReplica: true, Position: replica.Position{LeaderEpoch: kafka.NoEpoch}}
	_, err := follower.partition().Fetch(fetch)
	require.NoError(t, err)

	var woken changes
	follower.partition().Watch(&woken, false)
	leader.writeOne("x")
	leader.pass(time.Minute)
	follower.work()
	require.NotZero(t, woken)
	_, err = follower.partition().Fetch(fetch)
	require.ErrorIs(t, err, kerr.NotLeaderForPartition)
}

func TestMetadataAndTicksDoNotWaitForACut(t *testing.T) {
	leader, follower := newPair(t)
	leader.writeOne("x")
	leader.pass(2 * time.Second)
	flushes := 0
	follower.disk.Fault = func(op, _ string) error {
		if op == "sync" { // the follower is restarting its log, on this very goroutine
			flushes++
			follower.set.Tick()
			follower.set.Apply(leader.Image(), model.Change{Full: true})
		}
		return nil
	}
	follower.catchUp(leader)
	require.NotZero(t, flushes)
}

func TestLeaderFindsTheDamageThatAFollowerKeepsRefusing(t *testing.T) {
	leader, follower := newPair(t)
	follower.catchUp(leader)
	leader.writeOne("to be spoilt")
	at, _ := follower.partition().Position(1)
	sent := follower.ask(leader, at)
	require.Equal(t, sent, follower.ask(leader, at), "a repeat alone is no damage")

	file, err := leader.disk.Open("log/"+orders.String()+"/00000000000000000000.log", false)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte{0xff}, int64(len(sent.Records)-1))
	require.NoError(t, err)
	_, err = leader.partition().Fetch(replica.Fetch{Position: at, Follower: 2, BrokerEpoch: follower.set.BrokerEpoch(), AtLeastOne: true})
	require.ErrorIs(t, err, kerr.KafkaStorageError)
	require.ErrorAs(t, leader.partition().Status().Failure, new(*commitlog.DamageError))
}

func TestDamageDuringAnUploadIsNotArchived(t *testing.T) {
	leader, _ := newPair(t)
	leader.writeOne("to be spoilt")
	file, err := leader.disk.Open("log/"+orders.String()+"/00000000000000000000.log", false)
	require.NoError(t, err)
	leader.store.SetHook(func(context.Context, faulty.Call) faulty.Verdict {
		_, err := file.WriteAt([]byte{0xff}, batch.HeaderSize)
		require.NoError(t, err)
		return faulty.Pass
	})
	leader.pass(2 * time.Second)
	require.Empty(t, leader.Image().Archive(orders).Root)
	require.ErrorContains(t, leader.partition().Status().Failure, "changed while it was being uploaded")
}
