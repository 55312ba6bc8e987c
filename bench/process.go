package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// cpuTime is the time that a process has run for, to the kernel's tick.
func cpuTime(pid int) time.Duration {
	const tick = 10 * time.Millisecond
	stat := readProc(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')'):])
	user, _ := strconv.Atoi(fields[12])
	system, _ := strconv.Atoi(fields[13])
	return time.Duration(user+system) * tick
}

// peakMemory is the most bytes that a process has had resident.
func peakMemory(pid int) int {
	_, rest, _ := strings.Cut(readProc(pid, "status"), "VmHWM:")
	kibibytes, _ := strconv.Atoi(strings.Fields(rest)[0])
	return kibibytes << 10
}

func readProc(pid int, file string) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		panic(err) // the process has died, or this is not Linux
	}
	return string(content)
}
