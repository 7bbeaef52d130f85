package commitlog

import "varve/wire/kafka"

// EmptyAt returns a log that starts and ends at origin, for a partition whose records are all elsewhere. It exists
// only in memory, and must not be written to.
func (f *Folder) EmptyAt(id kafka.PartitionID, origin Origin) *Log {
	l := f.Empty(id)
	l.origin, l.epochs = origin, origin.Epochs
	l.end, l.flushed, l.committed = origin.Offset, origin.Offset, origin.Offset
	return l
}
