package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/archive"
)

// sitePatience bounds every wait, far above what a busy machine needs.
const sitePatience = 90 * time.Second

// site is a folder in which a test runs real sweeps, as processes, and does them harm.
type site struct {
	*testing.T
	dir, out, tmp string
	env           []string
	// openFiles, if set, is the sweeps' hard limit.
	openFiles int
}

// newSite writes a grid with no loss, so that any failed request is a wrong number.
// Each of keys is a line of it, and replaces the usual one.
func newSite(t *testing.T, keys ...string) *site {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	s := &site{T: t, dir: dir, out: filepath.Join(dir, "disk", "out"), tmp: filepath.Join(dir, "tmp")}
	s.must(err)
	grid := strings.Join(keys, "\n")
	for _, line := range []string{
		"stack: openssl-3.5.0", "tls: {a: {group: X25519MLKEM768, cert: P-256}}", "rtt: 60ms", "link: builtin",
		"warmup: 0", "requests: 10", "batch: 2", "lanes: 2", "timeout: 10s", "remeasure: 0", "capture: all",
	} {
		if key, _, _ := strings.Cut(line, " "); !strings.Contains("\n"+grid, "\n"+key) {
			grid += "\n" + line
		}
	}
	s.must(errors.Join(os.Mkdir(s.tmp, 0o755), os.Mkdir(filepath.Dir(s.out), 0o755),
		os.WriteFile(filepath.Join(dir, "grid.yaml"), []byte(grid), 0o644)))
	s.env = append(os.Environ(), "TMPDIR="+s.tmp)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) await(what string, happened func() bool) {
	s.Helper()
	for deadline := time.Now().Add(sitePatience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("waited %v for %s", sitePatience, what)
		}
	}
}

// launched is a pqlab that a site started.
type launched struct {
	site           *site
	cmd            *exec.Cmd
	stdout, stderr *os.File
	exited         chan struct{}
}

func (s *site) launch(args ...string) *launched {
	s.Helper()
	p := &launched{site: s, cmd: exec.Command("pqlab", args...), exited: make(chan struct{})}
	if s.openFiles > 0 {
		p.cmd = exec.Command("sh", append([]string{"-c", fmt.Sprintf(`ulimit -n %d && exec pqlab "$@"`, s.openFiles), "sh"}, args...)...)
	}
	// With files in place of pipes, Wait does not wait for what is left behind.
	var errs [2]error
	p.stdout, errs[0] = os.CreateTemp(s.dir, "stdout")
	p.stderr, errs[1] = os.CreateTemp(s.dir, "stderr")
	s.must(errors.Join(errs[:]...))
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = s.dir, s.env, p.stdout, p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	s.must(errors.Join(p.cmd.Start(), p.stdout.Close(), p.stderr.Close()))
	go func() {
		_ = p.cmd.Wait() // the outcome is read from ProcessState
		close(p.exited)
	}()
	s.Cleanup(func() {
		p.signal(syscall.SIGKILL)
		<-p.exited
	})
	return p
}

func (s *site) sweep() *launched {
	s.Helper()
	return s.launch("sweep", "--grid", "grid.yaml", "--out", s.out)
}

// midSweep returns a sweep that has finished a batch.
func (s *site) midSweep() *launched {
	s.Helper()
	p := s.sweep()
	s.await("a batch", func() bool { return strings.Contains(s.commits(), ".csv\n") || p.ended() })
	return p
}

// signal does nothing to a process that has ended.
func (p *launched) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

func (p *launched) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *launched) results() string  { return textOf(p.stdout.Name()) }
func (p *launched) messages() string { return textOf(p.stderr.Name()) }

// textOf is empty for a file that is not there.
func textOf(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// ends waits for the process, and requires an exit code and some words.
func (p *launched) ends(code int, words ...string) {
	p.site.Helper()
	p.site.await("pqlab to end", p.ended)
	said := p.results() + p.messages()
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.site.Fatalf("exit code %d, want %d:\n%s", got, code, said)
	}
	for _, word := range words {
		if !strings.Contains(said, word) {
			p.site.Errorf("no %q in:\n%s", word, said)
		}
	}
}

// descendant is a living process that a launched pqlab started, directly or not.
type descendant struct {
	id      int
	command string
}

// descendants finds them by the session that they share, which outlives their parents.
func (p *launched) descendants() (found []descendant) {
	const state, threads = 0, 17
	entries, err := os.ReadDir("/proc")
	p.site.must(err)
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil || id == p.cmd.Process.Pid {
			continue
		}
		if session, _ := unix.Getsid(id); session != p.cmd.Process.Pid {
			continue
		}
		stat := textOf(fmt.Sprintf("/proc/%d/stat", id))
		fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
		if len(fields) > threads && (fields[state] != "Z" || fields[threads] != "1") {
			found = append(found, descendant{id, strings.ReplaceAll(textOf(fmt.Sprintf("/proc/%d/cmdline", id)), "\x00", " ")})
		}
	}
	return found
}

// leftovers lists the temporary files under tmp and the processes that name it.
func leftovers(tmp string) []string {
	found, _ := filepath.Glob(filepath.Join(tmp, "*"))
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		arguments, _ := os.ReadFile(filepath.Join(process, "cmdline"))
		environment, _ := os.ReadFile(filepath.Join(process, "environ"))
		if bytes.Contains(append(arguments, environment...), []byte(tmp)) {
			found = append(found, string(arguments))
		}
	}
	return found
}

// leavesNothing requires that a pqlab's processes and temporary files go when it has gone.
func (p *launched) leavesNothing() {
	p.site.Helper()
	p.site.await("pqlab to end", p.ended)
	for deadline := time.Now().Add(sitePatience / 3); ; time.Sleep(20 * time.Millisecond) {
		files, _ := filepath.Glob(filepath.Join(p.site.tmp, "*"))
		processes := p.descendants()
		if len(files) == 0 && len(processes) == 0 {
			return
		} else if time.Now().After(deadline) {
			p.site.Fatalf("left behind: %v and %v", files, processes)
		}
	}
}

// commits returns the whole lines of the archive's log, which name what is finished and its hash.
func (s *site) commits() string {
	log := textOf(filepath.Join(s.out, "SHA256SUMS"))
	return log[:strings.LastIndexByte(log, '\n')+1]
}

// requireKept checks that what was finished is still there, byte for byte.
func (s *site) requireKept(finished string) archive.Verdict {
	s.Helper()
	now := s.commits()
	for line := range strings.Lines(finished) {
		if !strings.Contains(now, line) {
			s.Fatalf("lost or changed: %s", line)
		}
	}
	if now == "" {
		return archive.Verdict{}
	}
	verdict, err := archive.Verify(s.out)
	if s.must(err); !verdict.Intact() {
		s.Fatalf("the archive is damaged: %+v", verdict)
	}
	return verdict
}

// requireTrue checks that each stored request succeeded in no less than its three round trips, and has its keys.
func (s *site) requireTrue() {
	s.Helper()
	results, err := archive.Open(s.out)
	if _, absent := os.Stat(s.out); errors.Is(absent, fs.ErrNotExist) {
		return
	}
	s.must(err)
	for _, profile := range results.Manifest.Profiles {
		rtt, err := strconv.ParseFloat(profile.Axes["rtt_ms"], 64)
		s.must(err)
		batches, err := results.Batches(profile.ID)
		s.must(err)
		for _, batch := range batches {
			captured := 0
			for _, r := range batch.Requests {
				if !r.OK || r.TTFB.Value < 3*rtt || r.Group != profile.Axes["group"] || r.Unconfirmed != "" {
					s.Errorf("%s holds %+v", profile.ID, r)
				}
				if r.Captured {
					captured++
				}
			}
			capture, _ := results.CapturePaths(batch)
			if keys := bytes.Count([]byte(textOf(capture)), []byte("SERVER_TRAFFIC_SECRET_0")); keys != captured {
				s.Errorf("batch %d of %s has keys for %d of %d captured requests", batch.Index, profile.ID, keys, captured)
			}
		}
	}
}

// completes runs the same command again, and requires a whole archive that has kept what was finished.
func (s *site) completes(finished string, words ...string) {
	s.Helper()
	s.sweep().succeeds(finished, words...)
}

func (p *launched) succeeds(finished string, words ...string) {
	s := p.site
	s.Helper()
	p.ends(0, words...)
	p.leavesNothing()
	if v := s.requireKept(finished); v.Requests == 0 || v.Requests != v.PlannedRequests || len(v.Extra) > 0 || v.Unfinished {
		s.Fatalf("the archive is not whole: %+v", v)
	}
	s.requireTrue()
}

// fails requires a clean end to a sweep that met a fault, and returns what it had finished.
func (p *launched) fails(words ...string) (finished string) {
	s := p.site
	s.Helper()
	p.ends(exitFailed, words...)
	p.leavesNothing()
	if v := s.requireKept(""); len(v.Extra) > 0 || v.Unfinished {
		s.Errorf("the archive holds litter: %+v", v)
	}
	s.requireTrue()
	return s.commits()
}
