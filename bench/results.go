package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// machine is where and how a run was made.
type machine struct {
	OS    string `json:"os"`
	Arch  string `json:"arch"`
	Cores int    `json:"cores"`
	Go    string `json:"go"`
	MiB   int    `json:"mib_a_round"`
	Quick bool   `json:"quick"`
}

type result struct {
	Name    string   `json:"name"`
	Unit    string   `json:"unit"`
	Median  *float64 `json:"median"`
	Min     *float64 `json:"min"`
	Max     *float64 `json:"max"`
	Rounds  samples  `json:"rounds"`
	Target  string   `json:"target,omitempty"`
	Verdict string   `json:"verdict,omitempty"`
}

// writeResults leaves results.json, throughput.svg and latency.svg in dir. A chart with nothing to show is left out.
func writeResults(dir string, on machine, rows []row, latencies []latency) error {
	results := make([]result, len(rows))
	for i, r := range rows {
		results[i] = result{Name: r.name, Unit: r.unit, Rounds: r.samples, Target: r.target.String(), Verdict: r.verdict()}
		if len(r.samples) > 0 {
			results[i].Median, results[i].Min, results[i].Max = new(r.samples.median()), new(slices.Min(r.samples)), new(slices.Max(r.samples))
		}
	}
	text, err := json.MarshalIndent(map[string]any{"machine": on, "results": results}, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, "results.json"), append(text, '\n'), 0o644),
		drawThroughput(filepath.Join(dir, "throughput.svg"), rows), drawLatency(filepath.Join(dir, "latency.svg"), latencies))
}
