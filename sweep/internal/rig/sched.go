//go:build linux

package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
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
// guard still measures what the work waited. A Go process must be preferred
// whole: its runtime spins on other threads, which a lone real-time one starves.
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

// meter reads the usage of some threads, through files that it holds open.
type meter struct {
	files []int
	last  usage
}

// meter covers the threads that exist now. Go starts a few more later, which go uncounted.
func (t tasks) meter() *meter {
	m := &meter{last: usage{known: true}}
	for _, thread := range t.threads() {
		if fd, err := unix.Open(fmt.Sprintf("/proc/%d/task/%d/schedstat", t.process, thread), unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			m.files = append(m.files, fd)
		}
	}
	return m
}

// lap returns the usage since the last lap, or since the threads began.
func (m *meter) lap() usage {
	var total usage
	for _, fd := range m.files {
		var buffer [96]byte
		size, _ := unix.Pread(fd, buffer[:], 0) // a thread that is gone reads as nothing
		if fields := strings.Fields(string(buffer[:max(size, 0)])); len(fields) == 3 {
			ran, _ := strconv.ParseInt(fields[0], 10, 64)
			queued, _ := strconv.ParseInt(fields[1], 10, 64)
			total = usage{total.ran + time.Duration(ran), total.queued + time.Duration(queued), true}
		}
	}
	earlier := m.last
	m.last = total
	return usage{max(total.ran-earlier.ran, 0), max(total.queued-earlier.queued, 0), total.known && earlier.known}
}

func (m *meter) close() {
	if m == nil {
		return
	}
	for _, fd := range m.files {
		_ = unix.Close(fd) // only read from
	}
}

// pin keeps a thread, and whatever it starts, on some CPUs. Thread 0 is the caller's.
func pin(thread int, cpus []int) error {
	if cpus == nil {
		return nil
	}
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return os.NewSyscallError("pin to CPUs", unix.SchedSetaffinity(thread, &set))
}
