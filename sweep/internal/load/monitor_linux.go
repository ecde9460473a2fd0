// Package load watches how much CPU is really there for a sweep: what its
// affinity and cgroup allow, less what other work and the hypervisor take.
package load

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	interval = 100 * time.Millisecond
	// tick is the unit of /proc/stat, whatever the kernel's own.
	tick = 10 * time.Millisecond
	// memory is how many samples are kept: longer than any ordinary batch.
	memory = 6000
	// smoothing is how many samples the free CPU is averaged over.
	smoothing = 20
)

// sample is a reading of running totals.
type sample struct {
	at time.Time
	machineTime
	// inGroup is the limiting cgroup's CPU time, and own the sweep's.
	inGroup, own time.Duration
}

// machineTime is the time that CPUs were not idle. The other two are parts of busy.
type machineTime struct {
	busy, niced, stolen time.Duration
}

// Monitor samples the machine until it is stopped.
type Monitor struct {
	cpus  unix.CPUSet
	limit limit
	// niced is whether this process has lowered its own priority.
	niced   bool
	stop    chan struct{}
	stopped sync.WaitGroup

	mu        sync.Mutex
	samples   []sample
	endpoints time.Duration
}

// Start begins to watch the CPUs that this process may use.
func Start() *Monitor {
	m := &Monitor{limit: findLimit("/"), stop: make(chan struct{})}
	_ = unix.SchedGetaffinity(os.Getpid(), &m.cpus) // an empty set counts as one CPU
	// The system call returns 20 less the nice value.
	priority, err := unix.Getpriority(unix.PRIO_PROCESS, os.Getpid())
	m.niced = err != nil || priority < 20
	m.CatchUp()
	m.stopped.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-m.stop:
				return
			case <-ticker.C:
				m.CatchUp()
			}
		}
	})
	return m
}

// Stop ends the sampling.
func (m *Monitor) Stop() {
	close(m.stop)
	m.stopped.Wait()
}

// Spent tells the monitor of CPU time that the sweep's clients and servers used,
// so that it is not taken for other work.
func (m *Monitor) Spent(cpu time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.endpoints += cpu
}

// CatchUp takes a sample now, so that Stolen covers everything until now.
func (m *Monitor) CatchUp() {
	m.mu.Lock()
	defer m.mu.Unlock()
	var self unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &self) // cannot fail for the caller itself
	s := sample{at: time.Now(), inGroup: m.limit.used(), own: m.endpoints + time.Duration(self.Utime.Nano()+self.Stime.Nano())}
	if stat, err := os.ReadFile("/proc/stat"); err == nil {
		s.machineTime = readStat(string(stat), m.cpus.IsSet)
	} else if last := len(m.samples) - 1; last >= 0 {
		// The machine looks idle, and the guard still sees the harm.
		s.machineTime = m.samples[last].machineTime
	}
	if len(m.samples) == 2*memory {
		m.samples = slices.Delete(m.samples, 0, memory)
	}
	m.samples = append(m.samples, s)
}

// readStat sums the time of some CPUs.
func readStat(stat string, counts func(cpu int) bool) (sum machineTime) {
	const user, nice, system, irq, softIRQ, steal = 1, 2, 3, 6, 7, 8
	for line := range strings.Lines(stat) {
		if !strings.HasPrefix(line, "cpu") {
			break
		}
		fields := strings.Fields(line)
		if cpu, err := strconv.Atoi(fields[0][len("cpu"):]); err != nil || !counts(cpu) || len(fields) <= steal {
			continue
		}
		spent := func(column int) time.Duration {
			ticks, _ := strconv.ParseInt(fields[column], 10, 64)
			return time.Duration(ticks) * tick
		}
		sum.busy += spent(user) + spent(nice) + spent(system) + spent(irq) + spent(softIRQ) + spent(steal)
		sum.niced += spent(nice)
		sum.stolen += spent(steal)
	}
	return sum
}

// Cores is the most CPU that the sweep is allowed.
func (m *Monitor) Cores() float64 {
	cores := float64(max(m.cpus.Count(), 1))
	if m.limit.cores > 0 {
		return min(cores, m.limit.cores)
	}
	return cores
}

// Free is how many cores other work has left over the last two seconds. The
// kernel's share of the sweep, and the link's, count as other work. Work under
// nice does not, since it gives way, but it still uses up a quota.
func (m *Monitor) Free() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, then := m.samples[len(m.samples)-1], m.samples[max(len(m.samples)-1-smoothing, 0)]
	if len(m.samples) < smoothing/4 {
		return m.Cores() // too few ticks to go by
	}
	others := func(used time.Duration) float64 {
		return max(used-(now.own-then.own), 0).Seconds() / now.at.Sub(then.at).Seconds()
	}
	competing := now.busy - then.busy
	if !m.niced {
		competing -= now.niced - then.niced
	}
	free := float64(max(m.cpus.Count(), 1)) - others(competing)
	if m.limit.cores > 0 {
		free = min(free, m.limit.cores-others(now.inGroup-then.inGroup))
	}
	return max(free, 0)
}

// Stolen is the most time that the hypervisor took from one CPU, on average, in
// any tenth of a second that overlaps a span. A total would grow with the span,
// and so blame slow requests for being slow.
func (m *Monitor) Stolen(from, to time.Time) (most time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := max(m.firstAfter(from), 1); i < len(m.samples) && m.samples[i-1].at.Before(to); i++ {
		most = max(most, m.samples[i].stolen-m.samples[i-1].stolen)
	}
	return most / time.Duration(max(m.cpus.Count(), 1))
}

// Standstill is the longest that this process has not run since a moment, as
// after Ctrl-Z. It is 0 unless that is over a second.
func (m *Monitor) Standstill(since time.Time) (longest time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.samples[m.firstAfter(since):] {
		longest, since = max(longest, s.at.Sub(since)), s.at
	}
	if longest = max(longest, time.Since(since)); longest <= time.Second {
		return 0
	}
	return longest
}

// Busy is the mean number of cores that all work on the machine used, over the
// samples that lie within a span, or around it where it is too short to hold two.
func (m *Monitor) Busy(from, to time.Time) float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	first, last := m.firstAfter(from), m.firstAfter(to)-1
	if last <= first {
		first, last = max(first-1, 0), min(last+1, len(m.samples)-1)
	}
	if last <= first {
		return 0
	}
	return (m.samples[last].busy - m.samples[first].busy).Seconds() / m.samples[last].at.Sub(m.samples[first].at).Seconds()
}

func (m *Monitor) firstAfter(moment time.Time) int {
	first, _ := slices.BinarySearchFunc(m.samples, moment, func(s sample, t time.Time) int { return s.at.Compare(t) })
	return first
}
