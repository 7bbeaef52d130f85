package controller

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/metadata/model"
	"varve/wire/kafka"
)

func threeReplicas(t *testing.T) *keyspace {
	k := newKeyspace(t, "", "", "", "")
	k.create("t", []kafka.NodeID{1, 2, 3})
	return k
}

func TestTheLastLeaderComesBackWithAnEmptyDisk(t *testing.T) {
	k := threeReplicas(t)
	k.expire(3)
	k.expect("leader 1 of [1 2 3], isr [1 2], elr [], min 2")
	k.expire(2)
	k.expect("leader 1 of [1 2 3], isr [1], elr [2], min 2")
	k.rejoin(1, model.LostEverything)
	k.rejoin(3, model.LostNothing)
	k.expect("leader -1 of [1 2 3], isr [], elr [2], min 2")
	k.report(1, kafka.NoEpoch, 0)
	k.report(3, 0, 10)
	k.expect("leader -1 of [1 2 3], isr [], elr [2], min 2")
	k.rejoin(2, model.LostNothing)
	k.expect("leader 2 of [1 2 3], isr [2], elr [], min 2")
}

func TestRecoveryWaitsForEveryReplicaAndElectsTheHighest(t *testing.T) {
	for lost, reason := range map[model.Loss]string{model.LostTail: "crashed", model.LostEverything: "wiped"} {
		k := threeReplicas(t)
		for node := range kafka.NodeID(3) {
			k.rejoin(node+1, lost)
		}
		k.settle()
		k.report(1, 0, 99)
		k.report(2, 1, 7)
		k.rejoin(2, model.LostNothing)
		k.report(3, 1, 5)
		k.expect("leader -1 of [1 2 3], isr [], elr [], min 2")
		k.report(2, 1, 7)
		k.expect("leader 2 of [1 2 3], isr [2], elr [], min 2, " + reason)
	}
}

func TestALossIsNotForgottenByASecondRestart(t *testing.T) {
	k := threeReplicas(t)
	k.expire(1, 2, 3)
	k.expect("leader -1 of [1 2 3], isr [], elr [1 2 3], min 2")
	k.rejoin(1, model.LostTail)
	k.rejoin(1, model.LostNothing)
	k.expect("leader -1 of [1 2 3], isr [], elr [2 3], min 2")
}

func TestUncleanElectionsTakeTheBestLiveReplica(t *testing.T) {
	for _, bySetting := range []bool{true, false} {
		k := threeReplicas(t)
		k.expire(1, 2, 3)
		k.rejoin(1, model.LostEverything)
		k.rejoin(2, model.LostTail)
		k.settle()
		_, err := ElectUnclean(k.Image(), k.first(), k.now)
		require.ErrorIs(t, err, kerr.EligibleLeadersNotAvailable)
		if bySetting {
			k.commit(model.SetTopicConfig(k.Image().Topic("t"), map[string]string{"unclean": "true"}))
		}
		k.report(1, kafka.NoEpoch, 0)
		k.expect("leader -1 of [1 2 3], isr [], elr [3], min 2")
		k.report(2, 0, 4)
		if !bySetting {
			k.expect("leader -1 of [1 2 3], isr [], elr [3], min 2")
			k.commit(ElectUnclean(k.Image(), k.first(), k.now))
		}
		k.expect("leader 2 of [1 2 3], isr [2], elr [], min 2, unclean")
	}
}

func TestStoppingBrokersHandOverAndLeadershipReturns(t *testing.T) {
	k := threeReplicas(t)
	stop := func(node kafka.NodeID) { k.commit(model.MarkStopping(k.Image(), node, k.Image().Broker(node).Epoch)) }
	stop(1)
	require.True(t, Awaits(k.Image(), k.first(), 1))
	k.expect("leader 2 of [1 2 3], isr [2 3], elr [], min 2")
	k.rejoin(1, model.LostNothing)
	k.settle()
	k.catchUp(1)
	k.expect("leader 2 of [1 2 3], isr [2 3 1], elr [], min 2")
	k.now = k.controller.Deadline()
	k.expect("leader 1 of [1 2 3], isr [2 3 1], elr [], min 2")

	stop(1)
	stop(2)
	stop(3)
	k.expect("leader 1 of [1 2 3], isr [1], elr [2 3], min 2")
	require.False(t, Awaits(k.Image(), k.first(), 1))
}

func TestADamagedReplicaStaysOutUntilItRebuilds(t *testing.T) {
	k := threeReplicas(t)
	id, epoch := k.first().ID(), k.Image().Broker(1).Epoch
	k.commit(model.ReportOffline(k.Image(), id, 1, epoch))
	k.expect("leader 2 of [1 2 3], isr [2 3], elr [], min 2")
	_, err := model.ChangeISR(k.Image(), k.first(), []kafka.NodeID{1, 2, 3}, map[kafka.NodeID]int64{1: epoch})
	require.ErrorIs(t, err, kerr.IneligibleReplica)
	before := k.first().LeaderEpoch
	k.commit(model.ReportRebuilding(k.Image(), id, 1, epoch))
	require.Greater(t, k.first().LeaderEpoch, before)
	k.catchUp(1)
}

func TestReassignmentAddsThenMovesTheLeaderThenRemoves(t *testing.T) {
	k := threeReplicas(t)
	id := k.first().ID()
	k.commit(model.Reassign(k.Image(), id, []kafka.NodeID{4, 2, 3}))
	k.expect("leader 1 of [4 2 3 1], isr [1 2 3], elr [], min 2")
	k.commit(model.Reassign(k.Image(), id, nil))
	k.expect("leader 1 of [2 3 1], isr [1 2 3], elr [], min 2")

	k.commit(model.Reassign(k.Image(), id, []kafka.NodeID{4, 2}))
	k.expire(2)
	k.settle()
	k.catchUp(4)
	k.expect("leader 1 of [4 2 3 1], isr [1 3 4], elr [], min 2")
	k.rejoin(2, model.LostNothing)
	k.settle()
	k.catchUp(2)
	k.expect("leader 4 of [4 2], isr [4 2], elr [], min 2")
}

func TestInternalTopicsGrowWithoutRefusingWrites(t *testing.T) {
	k := newKeyspace(t, "")
	k.create(kafka.OffsetsTopic, []kafka.NodeID{1})
	k.add("")
	k.add("")
	k.add("")
	k.expect("leader 1 of [1 2], isr [1], elr [], min 1")
	k.catchUp(2)
	k.expect("leader 1 of [1 2 3], isr [1 2], elr [], min 2")
	k.catchUp(3)
	k.expect("leader 1 of [1 2 3], isr [1 2 3], elr [], min 2")
}

func TestLeaderlessPartitionsGoFirstAndIdleCostsNothing(t *testing.T) {
	k := newKeyspace(t, "", "")
	k.create("followed", slices.Repeat([][]kafka.NodeID{{1, 2}}, batchPartitions)...)
	k.create("led", []kafka.NodeID{2, 1})
	k.expire(2)
	plan := k.controller.Plan(k.Image(), k.now)
	require.Len(t, plan, 2)
	require.Equal(t, "/varve/partitions/led/0", plan[0].Puts[0].Key)
	k.settle()
	require.Empty(t, k.controller.due(k.Image(), k.now.Add(time.Second)))
}
