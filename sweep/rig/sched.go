//go:build linux

package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/realtime"
)

const (
	startingPriority = realtime.Starting
	talkingPriority  = realtime.Talking
)

// tasks is a whole process, or one thread of it.
type tasks struct{ process, thread int }

func (t tasks) threads() []int {
	if t.thread != 0 {
		return []int{t.thread}
	}
	return realtime.Threads(t.process)
}

// prefer puts timed work ahead of everything else: pqlab's own analysis, the
// setting up of other lanes, and other programs. Where that is denied, the
// guard still measures what the work waited.
func (t tasks) prefer(priority uint32) { realtime.Grant(t.process, priority) }

// Priority is as archive.Batch has it. A user's commands are never preferred.
func (r *Rig) Priority() string {
	switch {
	case !r.setup.Isolate || r.setup.ClientCommand != nil && r.setup.ServerCommand != nil:
		return "normal"
	case realtime.Allowed():
		return "real-time"
	}
	return "denied"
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
