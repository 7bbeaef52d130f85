package consumer

import (
	"maps"
	"slices"
)

// claim is the partitions that a member says it owns. It is nil if the member does not say.
type claim []Partition

// mayInclude reports whether the member may still own any of the partitions.
func (c claim) mayInclude(partitions grants) bool {
	return len(partitions) > 0 && (c == nil || slices.ContainsFunc(c, partitions.has))
}

func (c claim) isWithin(partitions grants) bool {
	return c != nil && !slices.ContainsFunc(c, func(p Partition) bool { return !partitions.has(p) })
}

func (g grants) has(p Partition) bool {
	_, ok := g[p]
	return ok
}

// split returns the partitions that pass the test, and the others.
func (g grants) split(keep func(Partition) bool) (kept, rest grants) {
	kept, rest = grants{}, grants{}
	for p, epoch := range g {
		if keep(p) {
			kept[p] = epoch
		} else {
			rest[p] = epoch
		}
	}
	return kept, rest
}

// reconcile takes a member one step towards its target. It gives up what it must before it gains anything or
// enters the target's epoch, and gains a partition only once nobody else holds it.
func (d *draft) reconcile(id string, owned claim, resubscribed bool) {
	old := d.holding(id)
	next := old
	isRead := func(p Partition) bool { return d.subscribes(d.profiles[id], d.Topics.Name(p.Topic)) }
	switch {
	case old.progress == revoking && owned.mayInclude(old.revoking):
		if resubscribed {
			next.assigned, next.revoking = old.assigned.split(isRead)
			maps.Copy(next.revoking, old.revoking)
		}
	case old.progress != reconciled || old.epoch != d.assigned().epoch || resubscribed:
		// The target may be older than the subscription.
		wanted := slices.DeleteFunc(slices.Clone(d.target(id)), func(p Partition) bool { return !isRead(p) })
		next = d.approach(id, wanted, owned)
	}
	if next.epoch != old.epoch || next.previousEpoch != old.previousEpoch || next.progress != old.progress ||
		!maps.Equal(next.assigned, old.assigned) || !maps.Equal(next.revoking, old.revoking) {
		d.put(holdingKind, id, &next)
	}
}

func (d *draft) approach(id string, wanted []Partition, owned claim) holding {
	old := d.holding(id)
	kept, lost := old.assigned.split(func(p Partition) bool {
		_, ok := slices.BinarySearchFunc(wanted, p, Partition.Compare)
		return ok
	})
	if owned.mayInclude(lost) {
		return holding{epoch: old.epoch, previousEpoch: old.epoch, progress: revoking, assigned: kept, revoking: lost}
	}
	next := holding{epoch: d.assigned().epoch, previousEpoch: old.epoch, assigned: kept}
	for _, p := range wanted {
		if owner, held := d.owners[p]; held && owner != id {
			next.progress = awaiting
		} else if !kept.has(p) {
			kept[p] = next.epoch
		}
	}
	return next
}

// canGain reports whether a partition that the member waits for has become free.
func (g *Group) canGain(id string) bool {
	return slices.ContainsFunc(g.target(id), func(p Partition) bool {
		_, held := g.owners[p]
		return !held
	})
}
