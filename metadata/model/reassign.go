package model

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// Reassign starts moving a partition to the target replicas, in place of any move that is under way; a nil target
// only cancels that one. The controller drops the old replicas once the new ones are in the ISR.
func Reassign(image *Image, id kafka.PartitionID, target []kafka.NodeID) (Txn, error) {
	p, err := existing(image, id)
	if err != nil {
		return Txn{}, err
	}
	original := Without(p.Replicas, p.Adding...)
	if target == nil {
		if !p.Reassigning() {
			return Txn{}, kafka.Errorf(kerr.NoReassignmentInProgress, "%s/%d is not being reassigned", p.Topic, p.Index)
		}
		target = original
	} else if err := checkReplicas(image, target, p.Replicas); err != nil {
		return Txn{}, err
	}
	abandoned := Without(p.Adding, target...)
	best := slices.Concat(p.ISR, p.ELR)
	if len(best) == 0 {
		best = p.LastKnown
	}
	if len(best) > 0 && len(Without(best, abandoned...)) == 0 {
		return Txn{}, kafka.Errorf(kerr.InvalidReplicaAssignment,
			"only the new replicas %v hold all of %s/%d, so they cannot be dropped", best, p.Topic, p.Index)
	}
	draft := p.Edit()
	draft.Drop(abandoned...)
	draft.Adding, draft.Removing = Without(target, original...), Without(original, target...)
	draft.Replicas = slices.Concat(target, draft.Removing)
	return draft.Txn(image), nil
}
