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

// prefer puts an isolated rig's work ahead of everything else: pqlab's own analysis, the
// setting up of other lanes, and other programs. Where that is denied, the
// guard still measures what the work waited.
func (r *Rig) prefer(process int, priority uint32) {
	if r.setup.Isolate {
		realtime.Grant(process, priority)
	}
}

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

// newMeter starts the first lap. Threads that Go starts later go uncounted.
func newMeter(process int, threads ...int) *meter {
	m := new(meter)
	for _, thread := range threads {
		if fd, err := unix.Open(fmt.Sprintf("/proc/%d/task/%d/schedstat", process, thread), unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			m.files = append(m.files, fd)
		}
	}
	m.lap()
	return m
}

// served is the usage of all a process's threads since they began.
func served(process int) usage {
	m := newMeter(process, realtime.Working(process)...)
	m.close()
	return m.last
}

func (u usage) since(earlier usage) usage {
	return usage{max(u.ran-earlier.ran, 0), max(u.queued-earlier.queued, 0), u.known}
}

// lap returns the usage since the last lap.
func (m *meter) lap() usage {
	earlier := m.last
	m.last = usage{}
	for _, fd := range m.files {
		var buffer [96]byte
		size, _ := unix.Pread(fd, buffer[:], 0) // a thread that is gone reads as nothing
		if fields := strings.Fields(string(buffer[:max(size, 0)])); len(fields) == 3 {
			ran, _ := strconv.ParseInt(fields[0], 10, 64)
			queued, _ := strconv.ParseInt(fields[1], 10, 64)
			m.last = usage{m.last.ran + time.Duration(ran), m.last.queued + time.Duration(queued), true}
		}
	}
	lap := m.last.since(earlier)
	lap.known = lap.known && earlier.known
	return lap
}

func (m *meter) close() {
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
