package inspect

import (
	"cmp"
	"errors"
	"slices"

	"varve/objectstore"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// Kind says what is wrong.
type Kind string

// The kinds of finding. All but the last are damage.
const (
	// Missing is an object that the archive needs and the store does not have.
	Missing Kind = "missing"
	// Checksum is an object whose bytes are not those that were written: changed, cut short or extended.
	Checksum Kind = "checksum"
	// Mismatch is a sound object that is not the one that the manifest describes.
	Mismatch Kind = "mismatch"
	// Frozen is an object in a storage class from which it cannot be read.
	Frozen Kind = "frozen"
	// Gap is offsets that no object holds, and Overlap is offsets that two do.
	Gap     Kind = "gap"
	Overlap Kind = "overlap"
	// Orphan is an object that nothing refers to, and that no list of garbage names.
	Orphan Kind = "orphan"
)

// Finding is one thing that is wrong.
type Finding struct {
	Kind Kind
	// Partition is zero for an object that belongs to none.
	Partition kafka.PartitionID
	Object    string
	// Offsets are those affected. They are empty where that is not known, or none is.
	Offsets Range
	Detail  string
}

// Tally counts objects.
type Tally struct {
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
}

func (t *Tally) add(other Tally) { t.Objects, t.Bytes = t.Objects+other.Objects, t.Bytes+other.Bytes }

// Findings names the first [maxFindings] of Count, by partition and object.
type Findings struct {
	Count int64
	Named []Finding
}

func (f *Findings) add(findings ...Finding) {
	f.Count += int64(len(findings))
	f.Named = append(f.Named, findings[:min(len(findings), maxFindings-len(f.Named))]...)
}

func (f *Findings) sort() {
	slices.SortFunc(f.Named, func(a, b Finding) int {
		return cmp.Or(a.Partition.Compare(b.Partition), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Kind, b.Kind))
	})
}

// Report is the outcome of [Bucket.Verify]. Each object in the partitions' folders is in one of the tallies.
type Report struct {
	Partitions      int
	Damage, Orphans Findings

	// Live is what the newest recorded roots refer to.
	Live Tally
	// Garbage is what the cluster has listed for deletion, and all of a deleted topic.
	Garbage Tally
	// Undecided was written after its partition's newest commit: the next one will adopt it or list it as garbage.
	// It also has what cannot be judged because part of the manifest is unreadable.
	Undecided Tally
	Orphaned  Tally
	// Foreign is in the archive's folders, under names that Varve does not give.
	Foreign Tally
}

// classify returns the kind of damage that an error stands for. It returns false if the error says nothing of the
// object's state, as when the store is out of reach or this release is too old.
func classify(err error) (Kind, bool) {
	_, unusable := errors.AsType[*contentError](err)
	switch {
	case errors.Is(err, objectstore.ErrNotFound):
		return Missing, true
	case errors.Is(err, objectstore.ErrFrozen):
		return Frozen, true
	case errors.Is(err, errMismatch):
		return Mismatch, true
	}
	return Checksum, errors.Is(err, objectstore.ErrRange) || unusable && !errors.Is(err, segment.ErrNewerFormat)
}

// detail is the text of an error without the object's name.
func detail(err error) string {
	if content, ok := errors.AsType[*contentError](err); ok {
		return content.cause.Error()
	}
	if errors.Is(err, objectstore.ErrNotFound) {
		return "the store does not have it"
	}
	return err.Error()
}
