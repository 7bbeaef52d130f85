//go:build outside

package faults

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"

	"varve/test/harness"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// logsOf lists the folders of the logs that a node has in service. The others have a suffix.
func logsOf(node *harness.Node) []string {
	logs := listing(filepath.Join(node.DataDir, "log"), "")
	return slices.DeleteFunc(logs, func(path string) bool { return filepath.Ext(path) != "" })
}

func segmentsOf(log string) []string { return listing(log, ".log") }

// listing returns, in order, the paths in a folder that have a suffix. A running node may remove the folder.
func listing(dir, suffix string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// flushedOffset is how far a stopped node's log claims to be durable, in its marks or in a summary.
func (n *nemesis) flushedOffset(log string) (flushed kafka.Offset) {
	for _, path := range listing(log, "marks") {
		if data := n.read(path); len(data) > 0 {
			require.NoError(n.t, segment.Format{Name: path, Magic: [4]byte([]byte("VLMK")), Version: 1}.Decode(data, func(r *kbin.Reader) {
				flushed, r.Src = kafka.Offset(r.Int64()), nil
			}))
		}
	}
	for _, path := range listing(log, ".summary") {
		data := n.read(path)
		head := data[4:][:binary.BigEndian.Uint32(data)]
		require.NoError(n.t, segment.Format{Name: path, Magic: [4]byte([]byte("VLSM")), Version: 1}.Decode(head, func(r *kbin.Reader) {
			flushed, r.Src = max(flushed, segment.DecodeExtent(r).End), nil
		}))
	}
	return flushed
}

func (n *nemesis) read(path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(n.t, err)
	return data
}

// split returns the batches of a segment that lie below an offset, and the bytes that follow them. Both are parts of data.
func split(data []byte, offset kafka.Offset) (below []batch.Batch, rest []byte) {
	for {
		b, after, err := batch.Cut(data)
		if err != nil || b.End() > offset {
			return below, data
		}
		below, data = append(below, b), after
	}
}

// loseUnflushed does to each log what a power cut may: from some byte after the flushed point, a segment is cut off or
// reads as zeros.
func (n *nemesis) loseUnflushed(victim *harness.Node) bool {
	lost := 0
	for _, log := range logsOf(victim) {
		flushed := n.flushedOffset(log)
		for _, path := range segmentsOf(log) {
			data := n.read(path)
			_, unflushed := split(data, flushed)
			if len(unflushed) == 0 {
				continue
			}
			gone := unflushed[pick(n.chance, []int{0, n.chance.IntN(len(unflushed))}):]
			if clear(gone); n.chance.IntN(3) > 0 {
				data = data[:len(data)-len(gone)]
			}
			require.NoError(n.t, os.WriteFile(path, data, 0o644))
			lost += len(gone)
		}
	}
	n.note("node %d lost %d bytes", victim.ID, lost)
	return lost > 0
}

// corrupt flips a bit in a record of each log's newest flushed batch, which is the least likely to be archived.
// It spares a summarised segment of an untiered log: that is not read at the start and never evicted, so the damage
// could stay unnoticed, and no further data could be destroyed.
func (n *nemesis) corrupt(victim *harness.Node) (corrupted bool) {
	for _, log := range logsOf(victim) {
		flushed := n.flushedOffset(log)
		for _, path := range slices.Backward(segmentsOf(log)) {
			data := n.read(path)
			durable, _ := split(data, flushed)
			_, noSummary := os.Stat(strings.TrimSuffix(path, ".log") + ".summary")
			durable = slices.DeleteFunc(durable, func(b batch.Batch) bool { return b.Count() == 0 })
			if len(durable) == 0 || noSummary == nil && !n.isTiered(log) {
				continue
			}
			records := durable[len(durable)-1][batch.HeaderSize:]
			records[n.chance.IntN(len(records))] ^= 1 << n.chance.IntN(8)
			require.NoError(n.t, os.WriteFile(path, data, 0o644))
			file, err := os.Stat(path)
			require.NoError(n.t, err)
			n.damaged[path], corrupted = file, true
			break
		}
	}
	return corrupted
}
