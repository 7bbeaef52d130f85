package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"time"
)

// cpuTime is the user and system time of a process, to a hundredth of a second.
func cpuTime(pid int) (time.Duration, error) {
	var minutes, seconds float64
	err := scanPS(pid, "time=", "%f:%f", &minutes, &seconds)
	return time.Duration((60*minutes + seconds) * float64(time.Second)), err
}

// residentBytes includes the pages of the binary and of mapped files.
func residentBytes(pid int) (int64, error) {
	var kib int64
	err := scanPS(pid, "rss=", "%d", &kib)
	return kib << 10, err
}

func scanPS(pid int, column, format string, values ...any) error {
	text, err := exec.Command("ps", "-o", column, "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		return fmt.Errorf("ps for process %d: %w", pid, err)
	}
	_, err = fmt.Sscanf(string(text), format, values...)
	return err
}
