// Package manifest is a partition's list of segment objects: a small root over a tree of immutable pages, and a list
// of the garbage that changes to it have left. It does no I/O of its own.
//
// The root holds the newest entries directly. When more than a page's worth of one level stand in a row, the oldest
// of them move into a page, which takes their place one level up. Trimming opens the pages that it cuts into and puts
// their remaining entries back in the root. So the root holds at most two pages' worth of entries for each level.
// Replacing objects stores the pages above them anew.
package manifest

import (
	"varve/tiering/layout"
	"varve/tiering/object"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// Entry is a segment object, or a page with a summary of every object below it.
type Entry struct {
	Serial layout.Serial
	// Level is 0 for a segment object. A page holds entries of lower levels than its own.
	Level int
	segment.Extent
	// Date is what retention goes by: the latest record's time, or the upload's for an object whose records have none.
	Date      int64
	LastEpoch kafka.LeaderEpoch
	// Footer is where a segment object's footer lies.
	Footer  object.Span
	Backlog segment.Backlog
}

// Root is one version of the manifest.
type Root struct {
	// The archive serves [Start, End). The first entry may begin before Start.
	Start, End kafka.Offset
	LastEpoch  kafka.LeaderEpoch
	// CleanedTo is how far compaction has come: below it no key has two records, and no record is aborted.
	CleanedTo kafka.Offset
	// MergedTo is where the next merge starts to look, and Unmerged counts the small objects added since the last.
	MergedTo kafka.Offset
	Unmerged int
	// Rewrites counts the commits that have replaced objects.
	Rewrites int64
	// First repeats the entry of the first segment object, which may be inside a page.
	First Entry
	// Entries rise in offset and in epoch.
	Entries []Entry
	// Garbage is in the order in which it is to be deleted.
	Garbage []Garbage
}

// Pointer returns the pointer to r, if r is stored under serial, before any of its garbage has been deleted. It is
// active, since nothing is known of what was written after r.
func (r *Root) Pointer(serial layout.Serial) segment.Pointer {
	all := Summarize(r.Entries)
	p := segment.Pointer{
		Root: serial.String(), Start: r.Start, End: r.End, LastEpoch: r.LastEpoch,
		Bytes: all.Size, MaxTimestamp: all.MaxTimestamp,
		LatestDate: all.Date, Garbage: len(r.Garbage), Active: 1,
		CleanedTo: r.CleanedTo, Backlog: all.Backlog, Unmerged: r.Unmerged, Rewrites: r.Rewrites,
	}
	if e := r.First; len(r.Entries) > 0 {
		p.First = segment.FirstObject{
			Serial: e.Serial.String(), Start: e.Start, End: e.End, Bytes: e.Size, Date: e.Date,
			FooterPos: e.Footer.Pos, FooterLen: e.Footer.Len,
		}
	}
	if len(r.Garbage) > 0 {
		p.GarbageSince = r.Garbage[0].Since
	}
	return p
}

// Summarize returns what neighbouring entries come to together.
func Summarize(entries []Entry) Entry {
	all := Entry{Extent: segment.Extent{MaxTimestamp: kafka.NoTimestamp}}
	for i, e := range entries {
		if i == 0 {
			all.Start = e.Start
		}
		all.End, all.LastEpoch, all.Size = e.End, e.LastEpoch, all.Size+e.Size
		all.MaxTimestamp, all.Date = max(all.MaxTimestamp, e.MaxTimestamp), max(all.Date, e.Date)
		all.Backlog = all.Backlog.Then(e.Backlog)
	}
	return all
}

// Loader returns the entries of a page, which its caller does not change.
type Loader func(page Entry) ([]Entry, error)

// Step tells [Walk] what to do after an entry.
type Step int

const (
	// Skip goes on to the next entry, past everything below this one.
	Skip Step = iota
	// Enter goes through a page's entries first. For a segment object it is Skip.
	Enter
	// Stop ends the walk.
	Stop
)

// Walk visits entries in the order of their offsets, and loads only the pages that visit enters.
func Walk(entries []Entry, load Loader, visit func(Entry) Step) error {
	_, err := walk(entries, load, visit)
	return err
}

func walk(entries []Entry, load Loader, visit func(Entry) Step) (stopped bool, err error) {
	for _, e := range entries {
		step := visit(e)
		if step == Stop {
			return true, nil
		}
		if step == Skip || e.Level == 0 {
			continue
		}
		children, err := load(e)
		if err != nil {
			return true, err
		}
		if stopped, err := walk(children, load, visit); stopped {
			return true, err
		}
	}
	return false, nil
}
