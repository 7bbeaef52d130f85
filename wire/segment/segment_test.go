package segment

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"varve/wire/batch"
	"varve/wire/kafka"
)

func TestIndexAnswersAsAScanWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var file []byte
		var batches []batch.Batch
		var records []batch.Record
		built := NewIndex(10)
		for range rapid.IntRange(0, 40).Draw(t, "batches") {
			drawn := make([]batch.Record, rapid.IntRange(1, 3).Draw(t, "records"))
			start := built.End + kafka.Offset(rapid.IntRange(0, 1).Draw(t, "gap"))
			for i := range drawn {
				drawn[i] = batch.Record{Offset: start + kafka.Offset(i), Timestamp: rapid.Int64Range(0, 50).Draw(t, "time"),
					Value: make([]byte, rapid.SampledFrom([]int{0, 900, 9000}).Draw(t, "size"))}
			}
			b := batch.Build(drawn...)
			b.Place(start, 4)
			built.Add(b)
			file, batches, records = append(file, b...), append(batches, b), append(records, drawn...)
		}
		index := DecodeIndex(&kbin.Reader{Src: built.AppendTo(nil)})
		require.Equal(t, built, index)

		offsets := rapid.Int64Range(0, int64(index.End)+2)
		q := Query{From: kafka.Offset(offsets.Draw(t, "from")), Until: kafka.Offset(offsets.Draw(t, "until")),
			MaxBytes: rapid.Int64Range(0, 80_000).Draw(t, "max"), AtLeastOne: rapid.Bool().Draw(t, "one")}
		want, next := []byte{}, kafka.Offset(0)
		for _, b := range batches {
			if b.End() <= q.From {
				continue
			}
			if b.End() > q.Until || int64(len(want)+len(b)) > q.MaxBytes && (len(want) > 0 || !q.AtLeastOne) {
				break
			}
			want, next = append(want, b...), b.End()
		}
		read, err := index.Locate(bytes.NewReader(file), q)
		require.NoError(t, err)
		got, err := read.Bytes()
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))
		require.Equal(t, next, read.Next)

		timestamp, latest := rapid.Int64Range(0, 51).Draw(t, "timestamp"), kafka.NoTimestamp
		var first Stamp
		for _, r := range records {
			if r.Offset >= q.From && r.Offset < q.Until {
				if latest = max(latest, r.Timestamp); r.Timestamp >= timestamp && first == (Stamp{}) {
					first = Stamp{r.Offset, r.Timestamp, 4}
				}
			}
		}
		found, ok, err := index.SeekTime(bytes.NewReader(file), timestamp, q.From, q.Until)
		require.NoError(t, err)
		require.Equal(t, first, found)
		require.Equal(t, first != Stamp{}, ok)
		gotLatest, err := index.MaxTimestampIn(bytes.NewReader(file), q.From, q.Until)
		require.NoError(t, err)
		require.Equal(t, latest, gotLatest)
	})
}

func TestEndOfEpoch(t *testing.T) {
	history := Epochs{}.With(2, 10).With(2, 15).With(4, 20).With(5, 20).With(7, 30)
	require.Equal(t, Epochs{{2, 10}, {5, 20}, {7, 30}}, history)
	for asked, want := range map[kafka.LeaderEpoch]EpochStart{
		-1: {-1, -1}, 1: {1, 10}, 2: {2, 20}, 4: {2, 20}, 5: {5, 30}, 7: {7, 40}, 8: {-1, -1},
	} {
		epoch, end := history.EndOf(asked, 40)
		require.Equal(t, want, EpochStart{epoch, end}, "epoch %d", asked)
	}
	require.Equal(t, history, history.From(20), "keeps the epoch of offset 19")
	require.Equal(t, history[1:], history.From(21))
}

func TestProducerSequences(t *testing.T) {
	var producers Producers
	var end kafka.Offset
	send := func(epoch int16, sequence int32) (kafka.Offset, error) {
		b := batch.Build(batch.Record{}, batch.Record{})
		b.SetProducer(1, epoch, sequence)
		// Every answer must survive a snapshot.
		producers = DecodeProducers(&kbin.Reader{Src: producers.AppendTo(nil)})
		if original, repeat, err := producers.Check(b); repeat || err != nil {
			return original.Start, err
		}
		b.Place(end, 0)
		end = b.End()
		_, err := producers.Apply(b, 100)
		return b.Start(), err
	}
	for i, c := range []struct {
		epoch    int16
		sequence int32
		offset   kafka.Offset
		err      error
	}{
		{1, math.MaxInt32 - 1, 0, nil}, // an unknown producer may start anywhere
		{1, 0, 2, nil}, {1, 2, 4, nil}, {1, 4, 6, nil}, {1, 6, 8, nil},
		{1, math.MaxInt32 - 1, 0, nil}, // the fifth from last is a repeat
		{1, 8, 10, nil},
		{1, math.MaxInt32 - 1, 0, kerr.OutOfOrderSequenceNumber}, // the sixth is forgotten
		{1, 11, 0, kerr.OutOfOrderSequenceNumber},
		{2, 10, 0, kerr.OutOfOrderSequenceNumber},
		{2, 0, 12, nil},
		{1, 10, 0, kerr.InvalidProducerEpoch},
	} {
		offset, err := send(c.epoch, c.sequence)
		require.ErrorIs(t, err, c.err, "step %d", i)
		require.Equal(t, c.offset, offset, "step %d", i)
	}
	producers.Expire(100)
	require.Equal(t, 1, producers.Len())
	producers.Expire(101)
	require.Zero(t, producers.Len())
}

func TestOpenTransactionOutlivesExpiryAndEndsInAnAbort(t *testing.T) {
	var producers Producers
	data, marker := batch.Build(batch.Record{}), batch.BuildMarker(1, 0, batch.Marker{}, 0)
	data.SetTransaction(1, 0, 0)
	data.Place(5, 0)
	marker.Place(9, 0)
	_, err := producers.Apply(data, 1)
	require.NoError(t, err)
	producers.Expire(1000)
	first, open := producers.FirstOpen()
	require.True(t, open)
	require.EqualValues(t, 5, first)
	abort, err := producers.Apply(marker, 1)
	require.NoError(t, err)
	aborts := Aborts{*abort}
	require.Equal(t, Aborts{{1, 5, 9}}, aborts.Overlapping(6, 7))
	require.Empty(t, aborts.Overlapping(0, 5))
	require.Empty(t, aborts.Overlapping(10, 20))
}
