package sim

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"varve/broker/catalog"
	"varve/tiering/layout"
	"varve/tiering/manifest"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// archiveLedger is the truth about a partition's archive.
type archiveLedger struct {
	pointer segment.Pointer
	// current is what the pointer's root refers to, and recorded what the newest root with a commit record does.
	current, recorded contents
	recordedRoot      string
	recordedEnd       kafka.Offset
	// roots holds every root that has been committed.
	roots map[string]contents
	// records has the offsets in each segment object that has been committed.
	records map[layout.Serial][]kafka.Offset
}

// bucketAudit is what the auditor remembers of single objects.
type bucketAudit struct {
	// committedObjects holds the segment objects that some root has referred to.
	committedObjects map[string]bool
	// swept holds, for a prefix that was listed for deletion, a name below which that was meant to find everything.
	swept map[string]string
	// late holds the objects that landed after that. Only a writer that is slower than the delete delay leaves one.
	late map[string]bool
	// superseded holds the objects that a cluster wrote after the marker of its successor.
	superseded map[string]bool
}

func newBucketAudit() bucketAudit {
	return bucketAudit{map[string]bool{}, map[string]string{}, map[string]bool{}, map[string]bool{}}
}

func (l *ledger) archiveKey() string {
	return fmt.Sprintf("%s%s/%d", archiveKeys, l.id.Topic, l.id.Index)
}

// archiveMoved takes in a new archive pointer.
func (l *ledger) archiveMoved(writer *process, next segment.Pointer) {
	w, prev := l.w, l.pointer
	l.pointer = next
	w.say("meta", "%s: %s moves the archive to %s", l, writer.node.name, shownPointer{&next})
	var serial layout.Serial
	if next.Root != "" {
		serial = must(layout.ParseSerial(next.Root))
	}
	switch {
	case writer.node.id != l.state.Leader || next.Root != prev.Root && serial.Epoch != l.state.LeaderEpoch:
		w.violate(Archive, "%s: %s moved the archive pointer after it was deposed", l, writer.node.name)
	case next.Start < prev.Start || next.End < prev.End || next.CleanedTo < prev.CleanedTo:
		w.violate(Archive, "%s: the archive went back from [%d, %d) to [%d, %d)", l, prev.Start, prev.End, next.Start, next.End)
	case next.Recorded && l.recordedRoot != next.Root:
		w.violate(Archive, "%s: the pointer says that root %s is recorded, but the bucket has no such record", l, next.Root)
	case next.Root != prev.Root:
		l.rootChanged(prev)
	case !prev.Recorded && next.Recorded && serial.Epoch != l.state.LeaderEpoch:
		w.Reached[lateRecord]++
	}
}

// rootChanged requires the new root to keep what the old one had, but for what compaction may remove, and to add only
// committed records.
func (l *ledger) rootChanged(prev segment.Pointer) {
	w, e, p := l.w, l.present(), l.pointer
	var err error
	if l.current, err = w.bucket.readManifest(l.id, p.Root); err != nil {
		w.violate(Archive, "%s: the committed root cannot be read: %v", l, err)
		return
	}
	e.checkStart("the archive", p.Start)
	covered := p.Start
	l.current.from = max(e.start, l.state.DeleteBefore)
	for _, entry := range l.current.objects {
		if entry.Start > covered {
			break
		}
		if _, known := l.records[entry.Serial]; !known {
			l.objectAdded(entry, prev)
		}
		covered, l.current.offsets = entry.End, append(l.current.offsets, l.records[entry.Serial]...)
	}
	if l.roots[p.Root] = l.current; covered != p.End {
		w.violate(Archive, "%s: the archive claims [%d, %d), but its objects end at %d", l, p.Start, p.End, covered)
	}
	if p.Start == prev.Start && p.End == prev.End && p.Unmerged == prev.Unmerged && p.Rewrites == prev.Rewrites && p.Backlog == prev.Backlog {
		w.Reached[committedToSweep]++
	}
	if l.settings.Compact {
		first, _ := slices.BinarySearch(l.current.offsets, l.current.from)
		e.checkTable("the archive", l.current.offsets[first:], p.End)
		e.checkCleaned(l.current.offsets[first:], p.CleanedTo)
	}
}

// objectAdded reads a segment object that was uploaded, or that has taken the place of others.
func (l *ledger) objectAdded(entry manifest.Entry, prev segment.Pointer) {
	w, from := l.w, entry.Start
	switch {
	case entry.Start >= prev.End:
		w.Reached[uploaded]++
	case l.pointer.Rewrites == prev.Rewrites:
		w.violate(Archive, "%s: the offsets [%d, %d) were replaced, and the pointer does not tell readers", l, entry.Start, entry.End)
	case l.pointer.Bytes == prev.Bytes && l.pointer.Backlog == prev.Backlog:
		w.Reached[merged]++
	default:
		w.Reached[compacted]++
	}
	if entry.Start < prev.End { // what lies below the start may be unknown to the present era
		from = min(max(from, l.current.from), entry.End)
	}
	w.auditor.committedObjects[layout.Segments.Name(l.id, entry.Serial)] = true
	var data []byte
	var offsets []kafka.Offset
	object, err := w.bucket.readObject(l.id, entry)
	if err == nil {
		data, err = object.batches(from)
	}
	if err == nil {
		from, err = l.present().witnessBatches("the archive", data, from, &offsets)
	}
	if l.records[entry.Serial] = offsets; err != nil || from != entry.End {
		w.violate(Archive, "%s: the archived offsets [%d, %d) can be read only up to %d: %v", l, entry.Start, entry.End, from, err)
	}
}

// needs reports whether the cluster, or a reader of the bucket alone, still needs an object.
func (l *ledger) needs(name string) bool {
	if l.deleted || l.pointer.Root == "" {
		return false
	}
	return slices.Contains(l.current.names, name) || slices.Contains(l.recorded.names, name)
}

// putting comes before an object lands.
func (a *auditor) putting(name string, data []byte) {
	if old, err := a.w.bucket.read(name); err == nil && !bytes.Equal(old, data) {
		a.w.violate(Archive, "the object %s was written twice, with different contents", name)
	}
	partition, serial := path.Split(name)
	if topic := path.Dir(path.Dir(name)) + "/"; name < a.swept[partition] || a.swept[topic] != "" {
		a.late[name] = true
	}
	if !strings.HasPrefix(name, string(layout.Commits)) {
		return
	}
	for _, l := range a.all {
		switch {
		case layout.Commits.Partition(l.id) != partition:
		case l.roots[serial].root == nil:
			a.w.violate(Archive, "%s: the bucket has a commit record for root %s, which was never committed", l, serial)
		case serial == l.pointer.Root:
			l.recorded, l.recordedRoot, l.recordedEnd = l.current, serial, l.pointer.End
			l.recorded.names = append(slices.Clip(l.current.names), name)
		case serial < l.recordedRoot:
			a.late[name] = true // a repeat, which may come after the record was deleted
		}
	}
}

// listing comes before a prefix is listed.
func (a *auditor) listing(prefix string) {
	for _, l := range a.all {
		for _, area := range layout.Areas() {
			if prefix == area.Partition(l.id) || prefix == area.Topic(l.id.Topic) {
				a.swept[prefix] = prefix + l.pointer.Root
			}
		}
	}
}

// deleting comes before objects are deleted.
func (a *auditor) deleting(names []string) {
	for _, name := range names {
		for _, l := range a.all {
			if l.needs(name) {
				a.w.violate(Archive, "%s: the object %s was deleted while a root refers to it", l, name)
			}
		}
		if strings.HasPrefix(name, string(layout.Segments)) && !a.committedObjects[name] {
			a.w.Reached[sweptOrphan]++
		}
	}
}

// orphan returns an object that nothing needs and that a sweep should have found, if there is one.
func (a *auditor) orphan() string {
	for _, name := range a.w.bucket.names("") {
		needed := strings.HasPrefix(name, layout.Owners) || catalog.Owns(name) || a.w.disowned(name) ||
			slices.ContainsFunc(a.all, func(l *ledger) bool { return l.needs(name) })
		if !needed && !a.late[name] {
			return name
		}
	}
	return ""
}
