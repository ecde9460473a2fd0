package load

import (
	"os"
	"testing"
	"testing/fstest"
	"time"
)

func TestTheTightestQuotaIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		cores float64
		used  time.Duration
	}{
		"version 2, on an ancestor": {map[string]string{
			"proc/self/cgroup": "0::/pod/job\n", "sys/fs/cgroup/pod/job/cpu.max": "max 100000\n",
			"sys/fs/cgroup/pod/cpu.max": "150000 100000\n", "sys/fs/cgroup/pod/cpu.stat": "usage_usec 2000\nuser_usec 5\n",
			"sys/fs/cgroup/cpu.max": "400000 100000\n",
		}, 1.5, 2 * time.Millisecond},
		"version 1, in a container": {map[string]string{
			"proc/self/cgroup": "3:cpuset:/x\n2:cpu,cpuacct:/docker/abc\n", "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000\n",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n", "sys/fs/cgroup/cpuacct/cpuacct.usage": "7\n",
		}, 0.5, 7},
		"no quota": {map[string]string{
			"proc/self/cgroup": "1:cpu:/\n", "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
		}, 0, 0},
	} {
		root, files := t.TempDir(), fstest.MapFS{}
		for path, text := range c.files {
			files[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(root, files); err != nil {
			t.Fatal(err)
		}
		if got := findLimit(root); got.cores != c.cores || got.used() != c.used {
			t.Errorf("%s: %v cores, %v used", name, got.cores, got.used())
		}
	}
}

func TestOnlyOurCPUsCount(t *testing.T) {
	const stat = "cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 1 1 1 50 50 1 1 2 0 0\ncpu1 8 8 8 8 8 8 8 7 0 0\nintr 5\n"
	if got := readStat(stat, func(cpu int) bool { return cpu == 0 }); got != (machineTime{busy: 7 * tick, niced: tick, stolen: 2 * tick}) {
		t.Errorf("read %+v", got)
	}
}

func TestOtherWorkIsNotFreeButOursIs(t *testing.T) {
	m, start := new(Monitor), time.Now()
	m.cpus.Set(0)
	m.cpus.Set(1)
	for i := range time.Duration(30) {
		machine := machineTime{busy: i * interval * 3 / 2, stolen: i / 20 * 40 * time.Millisecond}
		m.samples = append(m.samples, sample{at: start.Add(i * interval), machineTime: machine, own: i * interval / 2})
	}
	if free := m.Free(); free != 1 {
		t.Errorf("%v cores free beside one hog on two", free)
	}
	during, before := m.Stolen(start.Add(1950*time.Millisecond), start.Add(time.Hour)), m.Stolen(start, start.Add(time.Second))
	if during != 20*time.Millisecond || before != 0 {
		t.Errorf("stolen %v during the theft and %v before it", during, before)
	}
}

func TestNicedWorkGivesWayButUsesAQuota(t *testing.T) {
	for name, c := range map[string]struct {
		niced       bool
		quota, free float64
	}{
		"to an ordinary sweep": {free: 2},
		"not to a niced sweep": {niced: true, free: 1},
		"under a quota":        {quota: 1.5, free: 0.5},
	} {
		m, start := &Monitor{niced: c.niced, limit: limit{cores: c.quota}}, time.Now()
		m.cpus.Set(0)
		m.cpus.Set(1)
		for i := range time.Duration(30) {
			hog := i * interval
			m.samples = append(m.samples, sample{at: start.Add(i * interval), machineTime: machineTime{busy: hog, niced: hog}, inGroup: hog})
		}
		if free := m.Free(); free != c.free {
			t.Errorf("%s: %v cores free, want %v", name, free, c.free)
		}
	}
}
