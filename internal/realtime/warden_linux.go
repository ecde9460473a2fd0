package realtime

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/worker"
)

// The warden is a process of its own, because pqlab gets no CPU while real-time
// work holds it all. RLIMIT_RTTIME would not do: it kills honest work, and a
// loop that sleeps for a moment never reaches it.
const jobName = "warden"

func init() { worker.Register(jobName, keepWatch) }

var wardenAttr = unix.SchedAttr{Policy: unix.SCHED_RR, Priority: warden}

const (
	round = 100 * time.Millisecond
	// Work may take this share of its cores for ever, and mostExcess more of each.
	// One that spins is therefore demoted within about half a second.
	fairShare  = 0.8
	mostExcess = 100 * time.Millisecond
)

// ward is a process under watch.
type ward struct {
	// cpu is all that it has used, and lately its part in the last round.
	cpu, lately time.Duration
	excess      time.Duration
	// demoted holds what its threads had, while they have it no longer.
	demoted map[int]*unix.SchedAttr
}

type watch struct {
	wards map[int]*ward
	// excess is that of all wards together, over all the cores.
	excess time.Duration
}

// keepWatch takes process ids from standard input, until that ends.
func keepWatch([]string) error {
	_ = setAll(Threads(os.Getpid()), wardenAttr) // where that is denied, the input ends at once
	if err := unix.SetNonblock(unix.Stdin, true); err != nil {
		return err
	}
	w := watch{wards: map[int]*ward{}}
	ids := make([]byte, 64<<10)
	for last := time.Now(); ; {
		// Only the input's end cuts a round short, so that a grant wakes nothing.
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin)}}, int(round.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		size, err := unix.Read(unix.Stdin, ids)
		if size == 0 || err != nil && !errors.Is(err, unix.EAGAIN) {
			return err
		}
		for id := range slices.Chunk(ids[:max(size, 0)], 4) {
			if process := int(binary.NativeEndian.Uint32(id)); w.wards[process] == nil {
				w.wards[process] = new(ward)
			}
		}
		now := time.Now()
		w.review(now.Sub(last))
		last = now
	}
}

// review demotes a ward that holds its cores, and the busiest wards if together they hold the machine.
func (w *watch) review(elapsed time.Duration) {
	cores, share := time.Duration(runtime.NumCPU()), time.Duration(fairShare*float64(elapsed))
	var total, busy time.Duration
	for process, ward := range w.wards {
		cpu, err := cpuTime(process)
		if err != nil {
			delete(w.wards, process)
			continue
		}
		ward.cpu, ward.lately = cpu, cpu-ward.cpu
		if ward.demoted == nil && ward.lately > 0 {
			total, busy = total+ward.lately, busy+1
		}
	}
	w.excess = min(max(w.excess+total/cores-share, 0), 2*mostExcess)
	for process, ward := range w.wards {
		// The persistent client's threads may fill the half of the machine that the pacer hands out.
		own := time.Duration(1)
		if ward.lately > share {
			own = max(min(time.Duration(len(Threads(process))), cores/2), 1)
		}
		ward.excess = min(max(ward.excess+ward.lately/own-share, 0), 2*mostExcess)
		switch {
		case ward.excess > mostExcess, w.excess > mostExcess && busy > 0 && ward.lately >= total/busy:
			ward.demote(process)
		case ward.demoted != nil && ward.excess == 0 && w.excess == 0 && isAsleep(process):
			for thread, attr := range ward.demoted {
				_ = unix.SchedSetAttr(thread, attr, 0) // it may have ended
			}
			ward.demoted = nil
		}
	}
}

func (w *ward) demote(process int) {
	if w.demoted == nil {
		w.demoted = map[int]*unix.SchedAttr{}
	}
	for _, thread := range Threads(process) {
		if attr, err := unix.SchedGetAttr(thread, 0); err == nil && attr.Priority > 0 {
			w.demoted[thread] = attr
			_ = unix.SchedSetAttr(thread, &unix.SchedAttr{Policy: unix.SCHED_NORMAL, Flags: attr.Flags}, 0) // it may have ended
		}
	}
}

// cpuTime reads the clock that clock_getcpuclockid(3) names.
func cpuTime(process int) (time.Duration, error) {
	const scheduled = 2
	var used unix.Timespec
	err := unix.ClockGettime(int32(^process<<3|scheduled), &used)
	return time.Duration(used.Nano()), err
}

// isAsleep tells work that is done from work that only gets little of a crowded machine.
func isAsleep(process int) bool {
	return !slices.ContainsFunc(Threads(process), func(thread int) bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/stat", process, thread)) // one that is gone is not running
		return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" R"))
	})
}
