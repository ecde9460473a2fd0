package load

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// limit is the tightest CPU quota among this process's cgroups.
type limit struct {
	// cores is 0 where there is no quota.
	cores float64
	// usage is the file that counts that cgroup's CPU time.
	usage string
}

// findLimit reads both versions of cgroups, under a root that tests replace.
func findLimit(root string) (tightest limit) {
	mount := filepath.Join(root, "sys/fs/cgroup")
	for line := range strings.Lines(readText(filepath.Join(root, "proc/self/cgroup"))) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 || parts[1] != "" && !slices.Contains(strings.Split(parts[1], ","), "cpu") {
			continue
		}
		// Any ancestor can hold the quota, and a container sees only the top.
		for group := filepath.Clean("/" + parts[2]); ; group = filepath.Dir(group) {
			quota, usage := readText(filepath.Join(mount, group, "cpu.max")), filepath.Join(mount, group, "cpu.stat")
			if parts[1] != "" {
				quota = readText(filepath.Join(mount, "cpu", group, "cpu.cfs_quota_us")) + readText(filepath.Join(mount, "cpu", group, "cpu.cfs_period_us"))
				usage = filepath.Join(mount, "cpuacct", group, "cpuacct.usage")
			}
			if cores := ratio(strings.Fields(quota)); cores > 0 && (tightest.cores == 0 || cores < tightest.cores) {
				tightest = limit{cores, usage}
			}
			if group == "/" {
				break
			}
		}
	}
	return tightest
}

// ratio divides a quota by its period. No quota reads "max" or -1, and gives no positive ratio.
func ratio(fields []string) float64 {
	if len(fields) != 2 {
		return 0
	}
	quota, _ := strconv.ParseFloat(fields[0], 64)
	period, _ := strconv.ParseFloat(fields[1], 64)
	return quota / max(period, 1)
}

func (l limit) used() time.Duration {
	if l.usage == "" {
		return 0
	}
	text, unit := readText(l.usage), time.Nanosecond
	if rest, found := strings.CutPrefix(text, "usage_usec "); found {
		text, unit = rest, time.Microsecond
	}
	first, _, _ := strings.Cut(text, "\n")
	count, _ := strconv.ParseInt(first, 10, 64)
	return time.Duration(count) * unit
}

// readText is empty for a file that is not there, as most of these are not.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
