package workload

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"varve/test/faults/history"
)

// work is a kind of it that every run must have done, or its checks would hold for want of anything to check.
type work string

const (
	offsetCommits work = "offset commits acknowledged"
	endOffsets    work = "end offsets given"
	stableOffsets work = "last stable offsets given"
)

func (w *Workload) count(done work) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done[done]++
}

func nothingDone() map[work]int {
	done := map[work]int{offsetCommits: 0, endOffsets: 0, stableOffsets: 0, version2.does(lateEnds): 0}
	for _, f := range flows() {
		for _, what := range []string{commits, aborts, zombies, abandonments, lateProduces, copiedBatches} {
			done[f.does(what)] = 0
		}
	}
	for _, g := range readingGroups() {
		done[g.does(leavers)], done[g.does(vanishers)] = 0, 0
	}
	return done
}

// Verdict is what the checks make of a run so far.
type Verdict struct {
	Anomalies []history.Anomaly
	// Counts has a line for each kind of work.
	Counts []string
	// Idle names the kinds of work that never happened.
	Idle error
}

// Judge checks the history. Until ReadBack has ended, it finds every record unseen.
func (w *Workload) Judge() (v Verdict) {
	w.mu.Lock()
	done := maps.Clone(w.done)
	w.mu.Unlock()
	var report history.Report
	sends := map[history.Outcome]int{}
	var reads int
	w.recorder.With(func(h *history.History) {
		report = history.Check(h)
		for _, send := range h.Sends {
			sends[send.Outcome]++
		}
		for _, pass := range h.Passes {
			for _, poll := range pass.Polls {
				reads += len(poll.Records)
			}
		}
	})
	done["records acknowledged"], done["records read"] = sends[history.Succeeded], reads
	for _, table := range w.Tables {
		done[work(table.Name+": records found displaced")] = report.Displaced[table.Name]
		done[work(table.Name+": tombstones found purged")] = report.Purged[table.Name]
	}
	for _, kind := range slices.Sorted(maps.Keys(done)) {
		if v.Counts = append(v.Counts, fmt.Sprintf("%8d %s", done[kind], kind)); done[kind] == 0 {
			v.Idle = errors.Join(v.Idle, fmt.Errorf("0 %s", kind))
		}
	}
	v.Anomalies = report.Anomalies
	v.Counts = append(v.Counts, fmt.Sprintf("%8d records refused", sends[history.Failed]), fmt.Sprintf("%8d records of unknown outcome", sends[history.Unknown]))
	return v
}
