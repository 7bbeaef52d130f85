package replica_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/replica"
	"varve/wire/batch"
	"varve/wire/kafka"
)

func (n *node) writeInTransaction(producer kafka.Producer, sequence int32) error {
	b := batch.Build(batch.Record{Timestamp: n.now.UnixMilli()})
	b.SetTransaction(producer.ID, producer.Epoch, sequence)
	_, err := n.write(b, true)
	return err
}

func (n *node) mark(producer kafka.Producer, coordinatorEpoch int32, bumped bool) error {
	_, err := n.partition().WriteMarker(producer, batch.Marker{Commit: true, CoordinatorEpoch: coordinatorEpoch}, bumped)
	n.work()
	return err
}

func TestFirstWriteNeedsAConfirmationThatNoMarkerHasOvertaken(t *testing.T) {
	n, producer := newNode(t, nil), kafka.Producer{ID: 5}
	require.NoError(t, n.start())
	require.ErrorIs(t, n.writeInTransaction(producer, 0), kerr.NotEnoughReplicas)
	opening := n.partition().Open("mine", producer, 0)
	require.ErrorIs(t, n.writeInTransaction(producer, 0), kerr.NotEnoughReplicas)

	// The first batch was told to try again, and the second must not get ahead of it.
	require.True(t, n.partition().Open("mine", producer, 1).Confirm())
	require.ErrorIs(t, n.writeInTransaction(producer, 1), kerr.OutOfOrderSequenceNumber)

	require.NoError(t, n.mark(producer, 0, false))
	require.False(t, opening.Confirm())
	require.ErrorIs(t, n.writeInTransaction(producer, 0), kerr.NotEnoughReplicas)

	require.True(t, n.partition().Open("mine", producer, 0).Confirm())
	require.NoError(t, n.writeInTransaction(producer, 0))
	require.Nil(t, n.partition().Open("mine", producer, 1))
	require.NoError(t, n.writeInTransaction(producer, 1))

	plain := batch.Build(batch.Record{Timestamp: n.now.UnixMilli()})
	plain.SetProducer(producer.ID, 1, 0)
	_, err := n.write(plain, true)
	require.ErrorIs(t, err, kerr.InvalidTxnState)
}

func TestDeposedCoordinatorCannotConfirmAWriteAfterItsSuccessorsMarker(t *testing.T) {
	n, producer := newNode(t, nil), kafka.Producer{ID: 5}
	require.NoError(t, n.start())
	require.True(t, n.partition().Open("mine", producer, 0).Heeds(0))
	require.NoError(t, n.mark(producer, 3, false))
	require.False(t, n.partition().Open("mine", producer, 0).Heeds(2))
	require.True(t, n.partition().Open("mine", producer, 0).Heeds(3))
}

func TestStaleMarkersAreRefusedAfterARestart(t *testing.T) {
	n, producer := newNode(t, map[string]string{"varve.archive.lag.ms": "100"}), kafka.Producer{ID: 5, Epoch: 1}
	require.NoError(t, n.start())
	require.NoError(t, n.mark(producer, 3, true))
	require.NoError(t, n.mark(producer, 3, true), "a repeat is harmless while nothing is open")
	require.True(t, n.partition().Open("mine", producer, 0).Confirm())
	require.NoError(t, n.writeInTransaction(producer, 0))
	n.pass(time.Minute)
	require.NoError(t, n.set.Close(1))
	require.NoError(t, n.start())

	require.ErrorIs(t, n.mark(producer, 3, true), kerr.InvalidProducerEpoch)
	require.ErrorIs(t, n.mark(kafka.Producer{ID: 5}, 3, false), kerr.InvalidProducerEpoch)
	require.ErrorIs(t, n.mark(producer, 2, false), kerr.TransactionCoordinatorFenced)
	stable := func() kafka.Offset {
		found, err := n.partition().Lookup(t.Context(), replica.Lookup{Timestamp: replica.Latest, LeaderEpoch: kafka.NoEpoch, Committed: true})
		require.NoError(t, err)
		return found.Offset
	}
	require.EqualValues(t, 2, stable())
	require.NoError(t, n.mark(kafka.Producer{ID: 5, Epoch: 2}, 3, true))
	require.EqualValues(t, 4, stable())
}

func TestAnotherTransactionalIDCannotDisturbAnOpening(t *testing.T) {
	n, producer := newNode(t, nil), kafka.Producer{ID: 5}
	require.NoError(t, n.start())
	p := n.partition()
	forgotten := p.Open("idle", kafka.Producer{ID: 6}, 0)
	for i := range 9000 {
		p.Open("early"+strconv.Itoa(i), kafka.Producer{ID: int64(100 + i)}, 0)
	}
	opening := p.Open("mine", producer, 3)
	for i := range 20_000 {
		p.Open("theirs", kafka.Producer{ID: int64(100 + i)}, 0)
	}
	for i := range 2000 {
		p.Open("late"+strconv.Itoa(i), kafka.Producer{ID: int64(100 + i)}, 0)
	}
	require.False(t, forgotten.Confirm(), "openings are bounded")
	later := kafka.Producer{ID: 5, Epoch: 9}
	p.Open("theirs", later, 0)
	require.True(t, opening.Confirm())
	require.ErrorIs(t, n.writeInTransaction(later, 0), kerr.NotEnoughReplicas)
	theirs := p.Open("theirs", producer, 0)
	require.NoError(t, n.writeInTransaction(producer, 3))
	require.False(t, theirs.Confirm())
}

func TestAnOpeningGivesWayToTheNextEpochOfItsID(t *testing.T) {
	n, producer := newNode(t, nil), kafka.Producer{ID: 5}
	require.NoError(t, n.start())
	require.True(t, n.partition().Open("mine", producer, 0).Confirm())
	n.partition().Open("mine", kafka.Producer{ID: 5, Epoch: 1}, 0)
	require.ErrorIs(t, n.writeInTransaction(producer, 0), kerr.NotEnoughReplicas)
}
