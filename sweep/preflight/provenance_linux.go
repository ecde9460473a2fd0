package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep/rig"
)

// Provenance describes this run, with every stack that the preflight found.
func (f *Checks) Provenance(ctx context.Context) (archive.Run, error) {
	run := archive.Run{
		ID: archive.NewRunID(), Started: time.Now().UTC(), Host: thisHost(), CertificateCommands: f.certificateCommands,
	}
	if governor := examineGovernor(); governor.state == "no" {
		f.warn("%s", governor.detail)
	}
	run.Host.TCP = f.tcpSettings
	for _, name := range slices.Sorted(maps.Keys(f.stacks)) {
		if f.stacks[name].err != nil {
			continue
		}
		info, err := f.stacks[name].value.Describe(ctx)
		if err != nil {
			return run, err
		}
		run.Stacks = append(run.Stacks, archive.Stack{
			Name: info.Name, Version: info.Version, ProviderVersion: info.ProviderVersion, LiboqsVersion: info.LiboqsVersion, SHA256: info.SHA256,
		})
	}
	return run, nil
}

// CheckSameStacks refuses to add to results that this host measured with other
// binaries under the same name.
func CheckSameStacks(now archive.Run, earlier []archive.Run) error {
	for _, run := range earlier {
		for _, was := range run.Stacks {
			i := slices.IndexFunc(now.Stacks, func(s archive.Stack) bool { return s.Name == was.Name })
			if i < 0 || run.Host.Name != now.Host.Name {
				continue
			}
			for _, part := range slices.Sorted(maps.Keys(was.SHA256)) {
				if hash := now.Stacks[i].SHA256[part]; hash != was.SHA256[part] {
					return fmt.Errorf("stack %s has changed since this archive was begun: its %s had SHA-256 %.12s and now has %.12s; restore it, or choose a new --out",
						was.Name, part, was.SHA256[part], cmp.Or(hash, "none"))
				}
			}
		}
	}
	return nil
}

// CheckUnchanged keeps a batch from being stored under the hashes of a stack that has since been replaced.
func CheckUnchanged(setup rig.Setup) error {
	if err := setup.Stack.CheckUnchanged(); err != nil || setup.ClientStack == nil {
		return err
	}
	return setup.ClientStack.CheckUnchanged()
}

func thisHost() archive.Host {
	name, _ := os.Hostname() // provenance that cannot be read stays empty
	return archive.Host{
		Name: name, Kernel: firstLine("/proc/sys/kernel/osrelease"), CPU: cpuModel(), CPUs: runtime.NumCPU(),
		Governor: firstLine("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
	}
}

func firstLine(path string) string {
	data, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(data), "\n")
	return line
}

func cpuModel() string {
	data, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return runtime.GOARCH
}
