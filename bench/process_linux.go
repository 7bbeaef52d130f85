package main

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime is the user and system time of all the threads that a process has had.
func cpuTime(pid int) (time.Duration, error) {
	// This is the id that clock_getcpuclockid(3) gives. The clock counts nanoseconds, where /proc counts ticks.
	clock := int32(^pid<<3 | 2)
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}

// residentBytes includes the pages of the binary and of mapped files.
func residentBytes(pid int) (int64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	var total, resident int64
	_, err = fmt.Sscan(string(text), &total, &resident)
	return resident * int64(os.Getpagesize()), err
}
