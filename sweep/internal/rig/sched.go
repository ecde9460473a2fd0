//go:build linux

package rig

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Real-time priorities, below the builtin link's. A server's bursts are short
// and a client's start is long, so the server goes first.
const (
	startingPriority = 1
	talkingPriority  = 2
)

// tasks is a whole process, or one thread of it.
type tasks struct{ process, thread int }

func (t tasks) threads() []int {
	if t.thread != 0 {
		return []int{t.thread}
	}
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", t.process)) // a process that is gone has none
	threads := make([]int, 0, len(entries))
	for _, entry := range entries {
		thread, _ := strconv.Atoi(entry.Name())
		threads = append(threads, thread)
	}
	return threads
}

// prefer puts timed work ahead of everything else: pqlab's own analysis, the
// setting up of other lanes, and other programs. Where that is denied, the
// guard still measures what the work waited.
func (t tasks) prefer(priority uint32) {
	for _, thread := range t.threads() {
		_ = unix.SchedSetAttr(thread, &unix.SchedAttr{Policy: unix.SCHED_RR, Priority: priority}, 0)
	}
}

// usage is the kernel's account of how some threads were served.
type usage struct {
	// queued is time spent ready to run while no CPU was given.
	ran, queued time.Duration
	known       bool
}

func (t tasks) usage() (u usage) {
	for _, thread := range t.threads() {
		var ran, queued time.Duration
		data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/schedstat", t.process, thread))
		if _, err := fmt.Sscan(string(data), &ran, &queued); err == nil {
			u = usage{u.ran + ran, u.queued + queued, true}
		}
	}
	return u
}

func (u usage) since(earlier usage) usage {
	return usage{max(u.ran-earlier.ran, 0), max(u.queued-earlier.queued, 0), u.known && earlier.known}
}
