package sim

import (
	"cmp"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Summary is the outcome of many runs.
type Summary struct {
	Runs uint64
	// Violations are in the order of their seeds.
	Violations []*Violation
	// Reached counts the runs that reached each branch.
	Reached Coverage
}

// Sweep runs the seeds from first to last, both included, as many at once as workers says. After each run it calls
// progress, never twice at once, with the number of runs made and of violations found.
func Sweep(first, last uint64, plant Plant, workers int, progress func(runs uint64, violations int)) Summary {
	var summary Summary
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(workers)
	for seed, more := first, true; more; seed, more = seed+1, seed < last {
		group.Go(func() error {
			result := Run(Options{Seed: seed, Plant: plant})
			mu.Lock()
			defer mu.Unlock()
			if summary.Runs++; result.Violation != nil {
				summary.Violations = append(summary.Violations, result.Violation)
			}
			for b, count := range result.Reached {
				summary.Reached[b] += min(count, 1)
			}
			progress(summary.Runs, len(summary.Violations))
			return nil
		})
	}
	_ = group.Wait() // no run returns an error
	slices.SortFunc(summary.Violations, func(a, b *Violation) int { return cmp.Compare(a.Seed, b.Seed) })
	return summary
}
