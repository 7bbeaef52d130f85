package consumer

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// CheckCommit reports whether a member may commit offsets of the partitions. With an earlier epoch it may, as long
// as it has owned each of them ever since (KIP-1251).
func (g *Group) CheckCommit(memberID string, epoch int32, partitions []Partition) error {
	if err := g.checkMember(memberID); err != nil {
		return err
	}
	h := g.holding(memberID)
	if epoch >= h.epoch {
		return g.CheckEpoch(memberID, epoch)
	}
	for _, p := range partitions {
		since, owns := h.assigned[p]
		if !owns {
			since, owns = h.revoking[p]
		}
		if !owns || epoch < since {
			return g.CheckEpoch(memberID, epoch)
		}
	}
	return nil
}

// CheckEpoch reports whether the epoch is the member's present one.
func (g *Group) CheckEpoch(memberID string, epoch int32) error {
	if err := g.checkMember(memberID); err != nil {
		return err
	}
	present, code := g.holding(memberID).epoch, kerr.StaleMemberEpoch
	if epoch == present {
		return nil
	}
	if g.profiles[memberID].classic != nil {
		code = kerr.IllegalGeneration
	}
	return kafka.Errorf(code, "The member's epoch is %d, not %d.", present, epoch)
}
