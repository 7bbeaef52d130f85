package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
)

// profiled calls run and, unless dir is empty, leaves profiles of the process there.
func profiled(dir string, run func() error) error {
	if dir == "" {
		return run()
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("varve.profile.dir: %w", err)
	}
	cpu, cpuErr := os.Create(filepath.Join(dir, "cpu.pprof"))
	heap, heapErr := os.Create(filepath.Join(dir, "heap.pprof"))
	if err := errors.Join(cpuErr, heapErr); err != nil {
		return fmt.Errorf("varve.profile.dir: %w", err)
	}
	defer cpu.Close()
	defer heap.Close()
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return errors.Join(run(), pprof.WriteHeapProfile(heap))
}
