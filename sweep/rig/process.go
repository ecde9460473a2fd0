//go:build linux

package rig

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// status returns the fields that follow the name in /proc/PID/stat, or none for a process that is gone.
func status(process int) []string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process))
	return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
}

// isStopped reports whether a signal or a debugger holds a process still.
func isStopped(process int) bool {
	fields := status(process)
	return len(fields) > 0 && strings.EqualFold(fields[0], "T")
}

// isEnding is true from before a process's sockets close, which its peers see sooner than its parent sees it end.
func isEnding(process int) bool {
	const flagsField, exiting = 6, 0x4
	fields := status(process)
	if len(fields) <= flagsField {
		return true
	}
	flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
	return flags&exiting != 0
}

// meddledWith returns an error for a client that failed by another's signal, as
// from the out-of-memory killer. A crash of its own is a measurement.
func meddledWith(client *os.ProcessState, inTime, stopped bool) error {
	if stopped {
		return errors.New("the client hung, stopped by a signal from outside pqlab")
	}
	ending, _ := client.Sys().(syscall.WaitStatus)
	if inTime && ending.Signaled() && slices.Contains([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}, ending.Signal()) {
		return fmt.Errorf("the client was ended from outside pqlab (%s)", client)
	}
	return nil
}
