package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// samples holds one measurement for each round.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over divides round by round, so that each ratio compares neighbours in time.
func (s samples) over(reference samples) samples {
	ratios := make(samples, len(s))
	for i := range s {
		ratios[i] = s[i] / reference[i]
	}
	return ratios
}

// target bounds a row's median, unless it is made by [neverOver]. The zero value is no target.
type target struct {
	words string
	bound float64
	holds func(samples) bool
}

func atMost(bound float64) target {
	return target{"at most", bound, func(s samples) bool { return s.median() <= bound }}
}

func atLeast(bound float64) target {
	return target{"at least", bound, func(s samples) bool { return s.median() >= bound }}
}

func under(bound float64) target {
	return target{"under", bound, func(s samples) bool { return s.median() < bound }}
}

// neverOver judges by the worst round.
func neverOver(bound float64) target {
	return target{"never over", bound, func(s samples) bool { return slices.Max(s) <= bound }}
}

// row is a line of the report.
type row struct {
	name, unit string
	samples    samples
	target     target
}

func printRows(out io.Writer, rows []row) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "figure\tmedian\trange\trounds\ttarget\tverdict")
	for _, r := range rows {
		if len(r.samples) == 0 {
			fmt.Fprintf(table, "%s\t\t\t0\t\tnot measured\n", r.name)
			continue
		}
		goal, verdict := "", ""
		if r.target.holds != nil {
			goal, verdict = fmt.Sprintf("%s %g", r.target.words, r.target.bound), "MISSED"
			if r.target.holds(r.samples) {
				verdict = "met"
			}
		}
		fmt.Fprintf(table, "%s\t%s %s\t%s to %s\t%d\t%s\t%s\n", r.name, figure(r.samples.median()), r.unit,
			figure(slices.Min(r.samples)), figure(slices.Max(r.samples)), len(r.samples), goal, verdict)
	}
	return table.Flush()
}

// figure gives three significant digits and never an exponent.
func figure(value float64) string {
	decimals := 3
	for bound := 1.0; value >= bound && decimals > 0; bound *= 10 {
		decimals--
	}
	return fmt.Sprintf("%.*f", decimals, value)
}
