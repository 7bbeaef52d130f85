package replica_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/broker/replica"
	"varve/wire/batch"
	"varve/wire/kafka"
)

type parked chan struct{}

func (p parked) Changed() chan<- struct{} { return p }

func TestWakeupsWaitForTheEndOfTheirRequest(t *testing.T) {
	leader, follower := newPair(t)
	follower.catchUp(leader)
	follower.work()
	follower.catchUp(leader)
	copier, consumer := make(parked, 1), make(parked, 1)
	leader.partition().Watch(copier, true)
	leader.partition().Watch(consumer, false)

	var later replica.Wakeups
	receipt, err := leader.partition().Produce(batch.Build(batch.Record{Timestamp: kafka.NoTimestamp}), true, &later)
	require.NoError(t, err)
	require.Empty(t, copier)
	later.Send()
	require.Len(t, copier, 1)

	at, _ := follower.partition().Position(1)
	_, err = follower.partition().Absorb(at, follower.ask(leader, at))
	require.NoError(t, err)
	at, _ = follower.partition().Position(1)
	_, err = leader.partition().Fetch(replica.Fetch{Position: at, Follower: 2, BrokerEpoch: follower.set.BrokerEpoch(), Later: &later})
	require.NoError(t, err)
	decided, _ := receipt.Ack.Outcome()
	require.False(t, decided)
	require.Empty(t, consumer)

	later.Send()
	decided, err = receipt.Ack.Outcome()
	require.True(t, decided)
	require.NoError(t, err)
	require.Len(t, consumer, 1)
	later.Send() // which must not decide anything twice
}
