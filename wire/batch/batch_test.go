package batch

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var lenient = Rules{MaxBytes: 1 << 20, MaxDecompressedBytes: math.MaxInt32, Now: 1000, MaxAge: math.MaxInt64, MaxLead: 3_600_000}

var sampleRecords = []Record{
	{Offset: 0, Timestamp: 20, Key: []byte("k"), Value: []byte("first")},
	{Offset: 1, Timestamp: 30, Key: nil, Value: []byte{}},
	{Offset: 2, Timestamp: 10, Key: []byte{}, Value: nil},
}

func sample() Batch { return Build(sampleRecords...) }

func recordsOf(t *testing.T, b Batch) (records []Record) {
	require.NoError(t, b.Records(func(r Record) bool {
		r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		records = append(records, r)
		return true
	}))
	return records
}

// edited returns the sample with a correct checksum over whatever edit did.
func edited(edit func(b Batch) Batch) Batch {
	b := edit(sample())
	b.finish()
	return b
}

func putInt32(at int, n int32) func(Batch) Batch {
	return func(b Batch) Batch {
		binary.BigEndian.PutUint32(b[at:], uint32(n))
		return b
	}
}

func flagged(flags int16) Batch {
	return edited(func(b Batch) Batch { b.setAttributes(flags, flags); return b })
}

func TestKmsgReadsWhatBuildWrites(t *testing.T) {
	b := sample()
	b.SetProducer(7, 2, math.MaxInt32)
	var parsed kmsg.RecordBatch
	require.NoError(t, parsed.ReadFrom(b))
	require.Equal(t, []int64{3, 2, 20, 30, 7, 2}, []int64{int64(parsed.NumRecords), int64(parsed.LastOffsetDelta),
		parsed.FirstTimestamp, parsed.MaxTimestamp, parsed.ProducerID, int64(parsed.ProducerEpoch)})
	var first kmsg.Record
	require.NoError(t, first.ReadFrom(parsed.Records))
	require.Equal(t, "first", string(first.Value))
	require.EqualValues(t, 1, b.LastSequence(), "sequences wrap to 0")
}

func TestEveryCodecKeepsTheRecords(t *testing.T) {
	for from := None; from <= Zstd; from++ {
		for to := None; to <= Zstd; to++ {
			b, err := sample().WithCodec(from)
			require.NoError(t, err)
			b, err = b.WithCodec(to)
			require.NoError(t, err)
			require.Equal(t, to, b.Codec())
			_, err = Validate(b, lenient)
			require.NoError(t, err)
			require.Equal(t, sampleRecords, recordsOf(t, b))
		}
	}
}

func TestJavasSnappyFraming(t *testing.T) {
	b := edited(func(b Batch) Batch {
		framed := append(slices.Clone(b[:HeaderSize]), xerialMagic+"\x00\x00\x00\x01\x00\x00\x00\x01"...)
		for part := range slices.Chunk(b[HeaderSize:], 7) {
			block := snappy.Encode(nil, part)
			framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...)
		}
		framed.setAttributes(codecMask, int16(Snappy))
		return framed
	})
	require.Equal(t, sampleRecords, recordsOf(t, b))
}

func TestRefusals(t *testing.T) {
	flipped := sample()
	flipped[len(flipped)-1] ^= 1
	placed := sample()
	placed.Place(5, 0)
	noSequence := sample()
	noSequence.SetProducer(1, 0, -1)
	for name, c := range map[string]struct {
		data []byte
		want *kerr.Error
	}{
		"nothing":           {nil, kerr.InvalidRecord},
		"short header":      {sample()[:30], kerr.InvalidRecord},
		"cut short":         {sample()[:HeaderSize+3], kerr.InvalidRecord},
		"negative length":   {putInt32(atLength, -1)(sample()), kerr.CorruptMessage},
		"wrong checksum":    {flipped, kerr.CorruptMessage},
		"old magic":         {edited(func(b Batch) Batch { b[atMagic] = 1; return b }), kerr.InvalidRecord},
		"two batches":       {append(sample(), sample()...), kerr.InvalidRecord},
		"base offset":       {placed, kerr.InvalidRecord},
		"count beyond span": {edited(putInt32(atCount, 4)), kerr.InvalidRecord},
		"missing record":    {edited(func(b Batch) Batch { return putInt32(atLastOffsetDelta, 3)(putInt32(atCount, 4)(b)) }), kerr.InvalidRecord},
		"surplus record":    {edited(func(b Batch) Batch { return putInt32(atLastOffsetDelta, 1)(putInt32(atCount, 2)(b)) }), kerr.InvalidRecord},
		"offset delta":      {edited(func(b Batch) Batch { b[HeaderSize+3] = 2; return b }), kerr.InvalidRecord},
		"control":           {flagged(controlFlag), kerr.InvalidRecord},
		"unknown codec":     {flagged(7), kerr.CorruptMessage},
		"not gzip":          {flagged(int16(Gzip)), kerr.CorruptMessage},
		"no sequence":       {noSequence, kerr.InvalidRecord},
		"too large":         {Build(Record{Value: make([]byte, 1<<20)}), kerr.MessageTooLarge},
		"from the future":   {Build(Record{Timestamp: 3_601_001}), kerr.InvalidTimestamp},
	} {
		_, err := Validate(c.data, lenient)
		require.ErrorIs(t, err, c.want, name)
	}
	keyed := lenient
	keyed.RequireKey = true
	_, err := Validate(sample(), keyed)
	require.ErrorContains(t, err, "record 1 has no key")
}

func TestBombsAreRefused(t *testing.T) {
	rules := lenient
	rules.MaxDecompressedBytes = 1 << 20
	for codec := Gzip; codec <= Zstd; codec++ {
		bomb, err := Build(Record{Value: make([]byte, 1<<20)}).WithCodec(codec)
		require.NoError(t, err)
		_, err = Validate(bomb, rules)
		require.ErrorIs(t, err, kerr.MessageTooLarge)
	}
	bomb, err := Build(Record{Value: make([]byte, MaxDecompressedBytes)}).WithCodec(Zstd)
	require.NoError(t, err)
	_, err = Validate(bomb, lenient)
	require.ErrorIs(t, err, kerr.MessageTooLarge)
}

func TestTimestampsAreCorrected(t *testing.T) {
	b, err := Validate(edited(putInt32(atMaxTimestamp+4, 999)), lenient)
	require.NoError(t, err)
	require.Equal(t, sample(), b)

	copied := edited(func(b Batch) Batch { b.setAttributes(logAppendTimeFlag, logAppendTimeFlag); return b })
	b, err = Validate(slices.Clone(copied), lenient)
	require.NoError(t, err)
	require.Equal(t, sample(), b)

	rules := lenient
	rules.LogAppendTime = true
	_, err = Validate(copied, rules)
	require.ErrorIs(t, err, kerr.InvalidTimestamp)
	b, err = Validate(sample(), rules)
	require.NoError(t, err)
	_, _, err = Cut(b)
	require.NoError(t, err)
	require.EqualValues(t, 1000, recordsOf(t, b)[2].Timestamp)
}

func TestValidationDoesNotAllocate(t *testing.T) {
	b := sample()
	require.Zero(t, testing.AllocsPerRun(10, func() { _, _ = Validate(b, lenient) }))
}

func TestMarkersRoundTrip(t *testing.T) {
	for _, want := range []Marker{{Commit: true, CoordinatorEpoch: 4}, {CoordinatorEpoch: 9}} {
		b, _, err := Cut(BuildMarker(3, 1, want, 50))
		require.NoError(t, err)
		require.True(t, b.IsControl() && b.IsTransactional())
		got, err := b.Marker()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestVarintsOfEveryLength(t *testing.T) {
	for want := int64(-20_000); want <= 20_000; want++ {
		c := cursor{data: binary.AppendVarint(binary.AppendVarint(nil, want), want<<20)}
		if got, next := c.varint32(), c.varint(); got != want || next != want<<20 || c.failed || len(c.data) != 0 {
			t.Fatalf("%d was read as %d, and what follows it as %d", want, got, next)
		}
	}
}

func BenchmarkValidate(b *testing.B) {
	records := Build(slices.Repeat([]Record{{Value: make([]byte, 1<<10)}}, 900)...)
	b.SetBytes(int64(len(records)))
	for b.Loop() {
		_, _ = Validate(records, lenient)
	}
}
