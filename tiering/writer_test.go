package tiering

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/objectstore"
	"varve/objectstore/faulty"
	"varve/objectstore/memory"
	"varve/tiering/layout"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

func TestUploadTakesFourRequestsAndIdlingNone(t *testing.T) {
	w, s := newWorld(t), newSource(1, 3, 100)
	writer := w.elect()
	_, err := writer.Append(t.Context(), w.pointer, s.sealed(0, 1), w.now)
	require.NoError(t, err)
	before := w.store.Counts()
	w.upload(writer, s, 2)
	require.Equal(t, before.Calls+4, w.store.Counts().Calls)
	require.Equal(t, before.ByOp[objectstore.OpPut]+3, w.store.Counts().ByOp[objectstore.OpPut])

	w.settle(writer, keepAll)
	idle, calls := w.pointer, w.store.Counts().Calls
	writer, later := w.elect(), w.now.Add(1000*time.Hour)
	require.False(t, writer.Due(idle, keepAll, later))
	p, err := writer.Maintain(t.Context(), idle, keepAll, later)
	require.NoError(t, err)
	p, err = writer.Append(t.Context(), p, s.sealed(1, 3), later)
	require.NoError(t, err)
	require.Equal(t, idle, p)
	require.Equal(t, calls, w.store.Counts().Calls)
}

func TestRetentionTakesWholeObjects(t *testing.T) {
	const perObject = 4
	s := newSource(2, 25*perObject, 100)
	size := int64(len(s.data))
	for name, test := range map[string]struct {
		keep  func(now int64) Retention
		start kafka.Offset
	}{
		"at the byte floor":   {func(int64) Retention { return Retention{Millis: -1, Bytes: size - s.cuts[40].Size} }, s.cuts[40].End},
		"one byte above it":   {func(int64) Retention { return Retention{Millis: -1, Bytes: size - s.cuts[40].Size + 1} }, s.cuts[36].End},
		"no bytes":            {func(int64) Retention { return Retention{Millis: -1} }, s.index.End},
		"just old enough":     {func(now int64) Retention { return Retention{Millis: now - s.cuts[4].MaxTimestamp, Bytes: -1} }, 0},
		"all too old":         {func(now int64) Retention { return Retention{Millis: now - s.index.MaxTimestamp - 1, Bytes: -1} }, s.index.End},
		"longest age":         {func(int64) Retention { return Retention{Millis: noLimit, Bytes: noLimit} }, 0},
		"within an object":    {func(int64) Retention { return Retention{Start: 77, Millis: -1, Bytes: -1} }, 77},
		"start beyond an end": {func(int64) Retention { return Retention{Start: 1 << 40, Millis: -1, Bytes: -1} }, s.index.End},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			writer := w.elect()
			w.upload(writer, s, perObject)
			keep := test.keep(w.now.UnixMilli())
			require.Equal(t, test.start > 0, writer.Due(w.pointer, keep, w.now))
			_, err := writer.Maintain(t.Context(), w.pointer, keep, w.now)
			require.NoError(t, err)
			require.False(t, writer.Due(w.pointer, keep, w.now))
			require.Equal(t, size-s.cuts[s.batchAt(test.start)/perObject*perObject].Size, w.pointer.Bytes)
			w.settle(writer, keepAll)
			w.requireHolds(s, test.start)
			w.requireNoOrphan()
		})
	}
}

func TestRecordsWithoutATimeAgeFromTheirUpload(t *testing.T) {
	w := newWorld(t)
	b := batch.Build(batch.Record{Timestamp: kafka.NoTimestamp})
	b.Place(0, 0)
	writer := w.elect()
	p, err := writer.Append(t.Context(), w.pointer, segment.Sealed{
		Range: segment.Range{File: bytes.NewReader(b), Len: b.Size()}, End: 1, Epochs: segment.Epochs{{}},
	}, w.now)
	require.NoError(t, err)
	keep := Retention{Millis: 5000, Bytes: -1}
	require.False(t, writer.Due(p, keep, w.now.Add(5*time.Second)))
	require.True(t, writer.Due(p, keep, w.now.Add(6*time.Second)))
	require.False(t, p.OlderThan(w.now.UnixMilli()))
	require.True(t, p.OlderThan(w.now.UnixMilli()+1))
}

func TestSegmentAboveTheEndReplacesEverything(t *testing.T) {
	w, s := newWorld(t), newSource(5, 40, 100)
	writer := w.elect()
	for i := range 20 {
		_, err := writer.Append(t.Context(), w.pointer, s.sealed(i, i+1), w.now)
		require.NoError(t, err)
	}
	_, err := writer.Append(t.Context(), w.pointer, s.sealed(19, 25), w.now)
	require.ErrorContains(t, err, "overlaps")

	// The log's start has moved into a batch.
	from := 25 + slices.IndexFunc(s.batches[25:], func(b batch.Batch) bool { return b.Count() > 1 })
	sealed := s.sealed(from, 40)
	sealed.Start++
	_, err = writer.Append(t.Context(), w.pointer, sealed, w.now)
	require.NoError(t, err)
	w.settle(writer, keepAll)
	w.requireHolds(s, sealed.Start)
	w.requireNoOrphan()
}

func TestLocalDamageIsNeverUploaded(t *testing.T) {
	for name, at := range map[string]int64{"a record": 90, "the first offset": 7, "the length": 9} {
		for _, damaged := range []int{2, 5} {
			w, s := newWorld(t), newSource(6, 6, 100)
			s.data[s.cuts[damaged].Size+at] ^= 0x40
			_, err := w.elect().Append(t.Context(), w.pointer, s.sealed(1, 6), w.now)
			var damage *segment.DamageError
			require.ErrorAs(t, err, &damage, name)
			require.GreaterOrEqual(t, damage.Pos, s.cuts[damaged].Size, name)
			require.Equal(t, []string{layout.Marker(1)}, w.names())
		}
	}
}

func TestOwnership(t *testing.T) {
	ctx, w := t.Context(), newWorld(t)
	require.NoError(t, w.archive.Claim(ctx), "a claim can be repeated")
	refusal := w.open(Owner{1, "theirs"}).Claim(ctx)
	require.ErrorIs(t, refusal, ErrForeign)
	require.ErrorContains(t, refusal, `cluster "ours"`)

	s, writer := newSource(1, 4, 100), w.elect()
	w.upload(writer, s, 1)
	require.NoError(t, w.open(Owner{2, "restored"}).Claim(ctx))
	before := w.names()
	_, err := writer.Maintain(ctx, w.pointer, keepAll, w.now.Add(testDelay))
	require.ErrorIs(t, err, ErrSuperseded)
	require.ErrorIs(t, w.archive.Purge(ctx, w.id.Topic), ErrSuperseded)
	_, err = w.elect().Append(ctx, segment.Pointer{}, s.sealed(0, 1), w.now)
	require.ErrorIs(t, err, ErrSuperseded)
	require.Equal(t, before, w.names())

	require.NoError(t, w.bucket.Delete(ctx, layout.Marker(1)))
	require.ErrorIs(t, w.open(testOwner).Claim(ctx), ErrForeign, "a later generation owns the store")
}

func TestClaimSurvivesALostReply(t *testing.T) {
	w := &world{t: t, store: faulty.Wrap(memory.New())}
	a := w.open(testOwner)
	require.ErrorIs(t, a.Check(t.Context()), ErrUnclaimed)
	require.ErrorIs(t, a.Purge(t.Context(), kafka.TopicID{1}), ErrUnclaimed)
	w.store.SetHook(func(_ context.Context, call faulty.Call) faulty.Verdict {
		if call.Op == objectstore.OpCreate {
			return faulty.LandButFail
		}
		return faulty.Pass
	})
	require.ErrorIs(t, a.Claim(t.Context()), faulty.ErrInjected)
	require.NoError(t, a.Claim(t.Context()))
}

func TestPurgeTakesOneTopicAndResumes(t *testing.T) {
	w, s := newWorld(t), newSource(1, 600, 10)
	w.upload(w.elect(), s, 1)
	doomed := w.id.Topic
	w.id.Topic, w.pointer = kafka.TopicID{2}, segment.Pointer{}
	w.upload(w.elect(), s, 100)
	want := slices.DeleteFunc(w.names(), func(name string) bool { return strings.Contains(name, doomed.String()) })
	for failAfter := 0; ; failAfter++ {
		w.store.SetHook(faulty.FailAt(w.store.Counts().Calls+failAfter, faulty.CutShort))
		if w.archive.Purge(t.Context(), doomed) == nil {
			break
		}
	}
	require.Equal(t, want, w.names())
}
