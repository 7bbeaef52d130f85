package batch

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/wiretest"
)

// FuzzBatch checks that a batch is either refused with one of Kafka's codes or read as another reader reads it. With
// a codec to wrap it in, the fuzzer works on the records inside; without, on the compressed bytes.
func FuzzBatch(f *testing.F) {
	for codec := None; codec <= Zstd; codec++ {
		b, err := sample().WithCodec(codec)
		require.NoError(f, err)
		f.Add([]byte(b), uint8(None))
		f.Add([]byte(sample()), uint8(codec))
	}
	block := snappy.Encode(nil, sample()[HeaderSize:])
	framed := append([]byte(flagged(int16(Snappy))[:HeaderSize]), xerialMagic+"\x00\x00\x00\x01\x00\x00\x00\x01"...)
	f.Add(append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...), uint8(None))
	for codec := Gzip; codec <= Zstd; codec++ {
		bomb, err := Build(Record{Value: make([]byte, 32<<20)}).WithCodec(codec)
		require.NoError(f, err)
		f.Add([]byte(bomb[:min(len(bomb), 8<<10)]), uint8(None))
	}
	f.Add([]byte(BuildMarker(3, 1, Marker{Commit: true}, 50)), uint8(None))

	rules := lenient
	rules.MaxDecompressedBytes = 1 << 20
	// codecState is what a decoder may need beside its output: lz4 has two blocks of up to 8 MiB.
	const codecState = 17 << 20
	f.Fuzz(func(t *testing.T, data []byte, wrap uint8) {
		if data = bytes.Clone(data); len(data) >= HeaderSize {
			Batch(data).finish()
			if codec := Codec(wrap % 5); codec != None && Batch(data).Codec() == None {
				var err error
				data, err = Batch(data).WithCodec(codec)
				require.NoError(t, err)
			}
		}
		var b Batch
		var err error
		wiretest.AllocatesAtMost(t, codecState+3*rules.MaxDecompressedBytes, func() { b, err = Validate(data, rules) })
		if err != nil {
			require.ErrorAs(t, err, new(*kerr.Error))
			return
		}
		_, _, err = Cut(b)
		require.NoError(t, err)
		plain, err := b.WithCodec(None)
		require.NoError(t, err)
		records := recordsOf(t, b)
		require.Len(t, records, int(b.Count()))
		requireKmsgReads(t, plain, records)

		thinned, err := plain.Filter(func(r Record) bool { return r.Offset == 0 })
		require.NoError(t, err)
		require.Equal(t, records[:1], recordsOf(t, thinned))
	})
}

func requireKmsgReads(t *testing.T, plain Batch, want []Record) {
	var theirs kmsg.RecordBatch
	require.NoError(t, theirs.ReadFrom(plain))
	rest := theirs.Records
	for _, ours := range want {
		length, n := binary.Varint(rest)
		var r kmsg.Record
		require.NoError(t, r.ReadFrom(rest[:n+int(length)]))
		require.True(t, bytes.Equal(ours.Key, r.Key) && bytes.Equal(ours.Value, r.Value))
		require.Equal(t, ours.Timestamp, theirs.FirstTimestamp+r.TimestampDelta64)
		require.LessOrEqual(t, ours.Timestamp, theirs.MaxTimestamp)
		rest = rest[n+int(length):]
	}
	require.Empty(t, rest)
}
