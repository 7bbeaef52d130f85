package history

import (
	"cmp"
	"slices"
)

// checkEnds requires that an end offset is at least every one that was given before it was asked for. A deposed leader
// that has yet to hear of it answers for its own epoch, so answers of later epochs do not bind it.
func (c *checker) checkEnds() {
	asked := slices.SortedFunc(slices.Values(c.Ends), func(a, b End) int { return cmp.Compare(a.Began, b.Began) })
	answered := slices.SortedFunc(slices.Values(c.Ends), func(a, b End) int { return cmp.Compare(a.Ended, b.Ended) })
	type question struct {
		partition Partition
		stable    bool
	}
	highest := map[question]map[int32]int64{} // by leader epoch
	for _, end := range asked {
		for ; len(answered) > 0 && answered[0].Ended < end.Began; answered = answered[1:] {
			earlier := answered[0]
			q := question{earlier.Partition, earlier.Stable}
			if highest[q] == nil {
				highest[q] = map[int32]int64{}
			}
			highest[q][earlier.LeaderEpoch] = max(highest[q][earlier.LeaderEpoch], earlier.Offset)
		}
		var floor int64
		for epoch, offset := range highest[question{end.Partition, end.Stable}] {
			if epoch <= end.LeaderEpoch {
				floor = max(floor, offset)
			}
		}
		if end.Offset < floor {
			kind := EndBackwards
			if end.Stable {
				kind = StableBackwards
			}
			c.flag(kind, end.Partition, "it had been %d, and after %s it was %d under leader epoch %d", floor, end.Ended, end.Offset, end.LeaderEpoch)
		}
	}
}

// checkBookmarks requires that a fetched offset is that of a commit which no acknowledged one had replaced.
func (c *checker) checkBookmarks() {
	type mark struct {
		group     string
		partition Partition
	}
	commits := map[mark][]Commit{}
	for _, commit := range c.Commits {
		if commit.Transaction != nil {
			commit.Outcome = commit.Transaction.Outcome
		}
		k := mark{commit.Group, commit.Partition}
		commits[k] = append(commits[k], commit)
	}
	for _, fetched := range c.Fetched {
		commits := commits[mark{fetched.Group, fetched.Partition}]
		latest := Bookmark{Span: Span{Began: -1}, Offset: NoCommit}
		for _, commit := range commits {
			if commit.Outcome == Succeeded && commit.Ended < fetched.Began && commit.Began > latest.Began {
				latest = commit.Bookmark
			}
		}
		explains := func(commit Commit) bool {
			replaced := commit.Outcome == Succeeded && commit.Ended < latest.Began
			return commit.Offset == fetched.Offset && commit.Outcome != Failed && commit.Began <= fetched.Ended && !replaced
		}
		if fetched.Offset != latest.Offset && !slices.ContainsFunc(commits, explains) {
			c.flag(WrongCommit, fetched.Partition, "group %s committed %d, and after %s fetched %d", fetched.Group, latest.Offset, fetched.Ended, fetched.Offset)
		}
	}
}
