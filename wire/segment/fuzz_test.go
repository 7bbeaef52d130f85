package segment

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"

	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/wiretest"
)

// snapshot has each structure of which summaries, origins and the ends of objects are made.
type snapshot struct {
	index     Index
	epochs    Epochs
	producers Producers
	aborts    Aborts
	backlog   Backlog
}

func (s *snapshot) encode() []byte {
	return s.backlog.AppendTo(s.aborts.AppendTo(s.producers.AppendTo(s.epochs.AppendTo(s.index.AppendTo(nil)))))
}

func decodeSnapshot(body []byte) (s snapshot, err error) {
	format := Format{Name: "snapshot"}
	err = format.Decode(format.Encode(func(dst []byte) []byte { return append(dst, body...) }), func(r *kbin.Reader) {
		s = snapshot{DecodeIndex(r), DecodeEpochs(r), DecodeProducers(r), DecodeAborts(r), DecodeBacklog(r)}
	})
	return s, err
}

// FuzzSnapshot reads a snapshot, and then a segment with its help, as a starting node does.
func FuzzSnapshot(f *testing.F) {
	seed := snapshot{index: NewIndex(0), epochs: Epochs{{1, 0}, {3, 2}}, aborts: Aborts{{7, 0, 1}}, backlog: Backlog{DirtyBytes: 9}}
	var file []byte
	for i := range 4 {
		b := batch.Build(batch.Record{Timestamp: int64(i), Value: []byte("value")})
		if b.SetTransaction(int64(7+i/3), 1, int32(i)); i == 1 {
			b = batch.BuildMarker(7, 1, batch.Marker{CoordinatorEpoch: 2}, 1)
		}
		b.Place(kafka.Offset(i), 1)
		seed.index.Add(b)
		seed.index.entries = append(seed.index.entries, entry{seed.index.End, seed.index.Size, seed.index.MaxTimestamp})
		_, err := seed.producers.Apply(b, 5)
		require.NoError(f, err)
		file = append(file, b...)
	}
	f.Add(seed.encode(), file, int64(1))
	seed.index.entries[2].pos = 1 << 40
	f.Add(seed.encode(), file, int64(1))
	f.Add(append(AppendNumbers(nil, 0, 0, 0, 0), wiretest.HugeCount()...), []byte{}, int64(0))

	f.Fuzz(func(t *testing.T, body, file []byte, at int64) {
		var s snapshot
		var err error
		if wiretest.AllocatesAtMost(t, 256*len(body), func() { s, err = decodeSnapshot(body) }); err != nil {
			return
		}
		file = withChecksums(file)
		source := bytes.NewReader(file)
		if s.index.Size <= int64(len(file)) {
			wiretest.AllocatesAtMost(t, 8*len(file), func() {
				read, _ := s.index.Locate(source, Query{From: kafka.Offset(at), Until: math.MaxInt64, MaxBytes: 150, AtLeastOne: true})
				require.True(t, read.Pos >= 0 && read.Len >= 0 && read.Pos+read.Len <= int64(len(file)), "a read of %d at %d", read.Len, read.Pos)
			})
			if found, ok, _ := s.index.SeekTime(source, at, 0, math.MaxInt64); ok {
				require.GreaterOrEqual(t, found.Timestamp, at)
			}
			_, _ = s.index.MaxTimestampIn(source, kafka.Offset(at), math.MaxInt64)
		}
		s.epochs.EndOf(kafka.LeaderEpoch(at), s.index.End)
		s.aborts.Overlapping(kafka.Offset(at), math.MaxInt64)

		scanner := NewScanner(source, int64(len(file)))
		defer scanner.Close()
		for scanner.Next() {
			if b := scanner.Whole(); b != nil {
				require.Equal(t, file[scanner.Pos():scanner.End()], []byte(b))
				_, _, _ = s.producers.Check(b)
				_, _ = s.producers.Apply(b, at)
			}
		}
		stored := s.encode()
		again, err := decodeSnapshot(stored)
		require.NoError(t, err)
		require.Equal(t, stored, again.encode())
		require.Equal(t, s.producers.Standings(), again.producers.Standings())
	})
}

// withChecksums returns a copy of file in which each batch that can be found has the right checksum.
func withChecksums(file []byte) []byte {
	const checksumAt, checkedFrom = 17, 21
	file = bytes.Clone(file)
	for rest := file; batch.CheckHeader(rest) == nil && batch.Batch(rest).Size() <= int64(len(rest)); {
		size := batch.Batch(rest).Size()
		binary.BigEndian.PutUint32(rest[checksumAt:], batch.Checksum(rest[checkedFrom:size]))
		rest = rest[size:]
	}
	return file
}
