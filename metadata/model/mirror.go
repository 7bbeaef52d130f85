package model

import (
	"varve/wire/kafka"
	"varve/wire/segment"
)

// MirrorArchive is how a replay broker adopts a pointer that another cluster committed. It does nothing for a
// partition that is absent.
//
// Clients distrust a leader whose epoch is below that of a record, so the partition's epoch keeps up with the
// archive's. It also rises if the archive ends earlier than it did, which makes consumers check their positions.
func MirrorArchive(image *Image, id kafka.PartitionID, pointer segment.Pointer) Txn {
	var txn Txn
	p, current := image.Partition(id), image.Archive(id)
	if p == nil || current != nil && current.Pointer == pointer {
		return txn
	}
	draft := p.Edit()
	if current != nil && pointer.End < current.End {
		draft.newEpoch()
	}
	draft.LeaderEpoch = max(draft.LeaderEpoch, pointer.LastEpoch)
	txn = draft.txn(image)
	txn.compare(partitionKey(p.Topic, p.Index), p.Revision)
	txn.put(archiveKey(id), pointer)
	return txn
}
