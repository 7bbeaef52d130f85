package sim

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"varve/broker/replica"
	"varve/metadata/model"
	"varve/wire/kafka"
)

// Plant names a safeguard that the simulator takes away, to show that its checks notice. It does so from its own side
// of the seams, so the product has no switch for it.
type Plant string

// The faults that can be planted.
const (
	// NoMaximalISR makes a leader stop waiting for a follower whose addition to the ISR is still under way.
	NoMaximalISR Plant = "no-maximal-isr"
	// NoEpochTruncation makes a leader judge a follower's log by its length alone.
	NoEpochTruncation Plant = "no-epoch-truncation"
	// UnfencedUpload lets a deposed leader move the archive pointer.
	UnfencedUpload Plant = "unfenced-upload"
	// StaleLocalCopy lets a follower serve from its own log what compaction has removed from the archive.
	StaleLocalCopy Plant = "stale-local-copy"
	// UnreadMarkers hides the marker of a restored cluster from the one that it replaces.
	UnreadMarkers Plant = "unread-markers"
)

// Plants lists the faults that can be planted.
func Plants() []Plant {
	return []Plant{NoMaximalISR, NoEpochTruncation, UnfencedUpload, StaleLocalCopy, UnreadMarkers}
}

const (
	partitionKeys = model.Prefix + "partitions/"
	archiveKeys   = model.Prefix + "archive/"
)

func writes(txn model.Txn, prefix string) bool {
	return slices.ContainsFunc(txn.Puts, func(put model.Put) bool { return strings.HasPrefix(put.Key, prefix) })
}

// position returns a follower's position as its leader hears it.
func (plant Plant) position(at replica.Position) replica.Position {
	if plant == NoEpochTruncation && at.LastEpoch != kafka.NoEpoch {
		at.LastEpoch = at.LeaderEpoch
	}
	return at
}

// shown returns an image as the process's replicas are given it.
func (p *process) shown(image *model.Image) *model.Image {
	if p.w.Plant != StaleLocalCopy {
		return image
	}
	for _, l := range p.w.auditor.all {
		if archive, state := image.Archive(l.id), image.Partition(l.id); archive != nil && state != nil && state.Leader != p.node.id {
			pointer := archive.Pointer
			pointer.CleanedTo = 0
			altered, _, err := image.Apply([]model.Event{{Key: l.archiveKey(), Value: must(json.Marshal(pointer)), Revision: archive.Revision}})
			image = must(altered, err)
		}
	}
	return image
}

// replicaMetadata is the metadata store as a process's replicas see it.
type replicaMetadata struct{ *process }

// Image implements [replica.Metadata].
func (m replicaMetadata) Image() *model.Image {
	image := m.shown(m.image)
	for _, id := range m.overlooked {
		shown, _, err := image.Apply([]model.Event{{Key: model.LiveKey(id)}})
		image = must(shown, err)
	}
	return image
}

// Commit implements [replica.Metadata].
func (m replicaMetadata) Commit(_ context.Context, txn model.Txn) error {
	switch plant := m.w.Plant; {
	case plant == UnfencedUpload && writes(txn, archiveKeys):
		txn.Compares = slices.DeleteFunc(slices.Clone(txn.Compares), func(c model.Compare) bool { return strings.HasPrefix(c.Key, partitionKeys) })
	case plant == NoMaximalISR && m.overlookJoiners(txn):
		return model.ErrConflict
	}
	return m.commit(txn)
}

// overlookJoiners sends a change that adds to the ISR in the background, and reports whether txn is one. Meanwhile
// the leader is shown the new members as dead, or it would at once propose them again and so go on waiting for them.
func (p *process) overlookJoiners(txn model.Txn) bool {
	// Only such a change compares the liveness of other nodes.
	joiners := slices.DeleteFunc(p.w.scenario.nodeIDs(), func(id kafka.NodeID) bool {
		return id == p.node.id || !slices.ContainsFunc(txn.Compares, func(c model.Compare) bool { return c.Key == model.LiveKey(id) })
	})
	if len(joiners) == 0 {
		return false
	}
	p.overlooked = append(p.overlooked, joiners...)
	p.spawn(func() {
		p.sleep(p.w.between(0, time.Second))
		_ = p.commit(txn) // the leader has had its answer
		p.overlooked = model.Without(p.overlooked, joiners...)
	})
	return true
}
