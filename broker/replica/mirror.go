package replica

import (
	"varve/broker/commitlog"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// mirrorArchive keeps a replay broker's partition as one whose records have all left the disk: its log is empty, and
// stands where the archive ends. The caller holds mu, and settles afterwards, which takes up the leadership again.
func (p *Partition) mirrorArchive() {
	if !p.set.Settings.Replay || p.state == nil || kafka.IsInternal(p.state.Topic) || p.discarding || p.closed {
		return
	}
	origin := commitlog.Origin{Offset: p.archive.End}
	if origin.Offset > 0 {
		origin.Epochs = segment.Epochs{{Epoch: p.archive.LastEpoch, Start: origin.Offset - 1}}
	}
	if p.log.Bounds().End == origin.Offset && p.start == p.archive.Start && !p.contradictsArchive() {
		return
	}
	p.log, p.role = p.set.Folder.EmptyAt(p.id, origin), noRole
	p.start, p.highWatermark, p.startEpoch = p.archive.Start, origin.Offset, segment.EpochStart{Start: kafka.NoOffset}
}
