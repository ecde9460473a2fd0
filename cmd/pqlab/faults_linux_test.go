package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/stack"
)

const (
	resumeWords   = "the same command resumes"
	raiseWords    = "prlimit --nofile"
	persistentKey = "client: persistent"
	libsslWorker  = "worker:libssl-client"
	shortTimeout  = "timeout: 2s"
)

// TestFaults has a case for each fault in docs/trust.md but the clock, whose tests are in package sweep.
func TestFaults(t *testing.T) {
	need.Root(t)
	stacktest.OpenSSL(t)
	// The cases mostly wait, so they run all at once and not one for each CPU.
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, test := range map[string]func(*testing.T){
		"archive's disk full":      archiveDiskFills,
		"TMPDIR full":              tmpFills(),
		"TMPDIR full, no captures": tmpFills("stack: go", "capture: none"),

		"server killed": signalled("s_server", syscall.SIGKILL, "the server died in mid-profile", "signal: killed"),
		"server hung":   signalled("s_server", syscall.SIGSTOP, "the server hung"),
		"client killed": signalled("s_client", syscall.SIGKILL, "the client was ended from outside"),
		"client hung":   signalled("s_client", syscall.SIGSTOP, "the client hung"),
		"worker killed": signalled(libsslWorker, syscall.SIGKILL, "the persistent client stopped", "signal: killed"),
		"worker hung":   signalled(libsslWorker, syscall.SIGSTOP, "the persistent client stopped"),
		"link killed":   signalled("worker:link", syscall.SIGKILL, "the builtin link's worker process has stopped"),
		"pqlab paused":  sweepIsPaused,

		"few descriptors":         lanesFitTheDescriptors,
		"descriptors under load":  loadRunsOutOfDescriptors,
		"descriptors in a server": serverRunsOutOfDescriptors,

		"two sweeps":       twoSweepsMeet,
		"files harmed":     filesAreHarmed,
		"stack changed":    stackChanges,
		"stack upgraded":   stackIsUpgradedInMidRun,
		"provider changed": providerChanges,
	} {
		cases.Go(func() { t.Run(name, test) })
	}
}

// smallDisk mounts a tmpfs that only this goroutine and the processes that it starts can see.
func (s *site) smallDisk(dir, size string) {
	// The thread is never unlocked, so it ends with the test and takes its mounts along.
	runtime.LockOSThread()
	s.must(unix.Unshare(unix.CLONE_NEWNS))
	s.must(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	s.must(unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	s.Cleanup(func() { s.must(unix.Unmount(dir, unix.MNT_DETACH)) })
}

func archiveDiskFills(t *testing.T) {
	s := newSite(t, "rtt: 10ms")
	disk := filepath.Dir(s.out)
	s.smallDisk(disk, "140k")
	finished := s.sweep().fails(s.out+" is full", "free some space")
	s.must(unix.Mount("", disk, "", unix.MS_REMOUNT, "size=16m"))
	s.completes(finished)
}

func tmpFills(keys ...string) func(*testing.T) {
	return func(t *testing.T) {
		s := newSite(t, keys...)
		s.smallDisk(s.tmp, "2m")
		// The filler has no name, so that it is not taken for litter.
		filler, err := os.OpenFile(s.tmp, os.O_WRONLY|unix.O_TMPFILE, 0o600)
		s.must(err)
		fill := func() {
			for err = nil; err == nil; {
				_, err = filler.Write(make([]byte, 4096))
			}
		}
		words := []string{"temporary folder " + s.tmp + " is full", "set TMPDIR"}

		p := s.midSweep()
		s.await("the sweep to end", func() bool { fill(); return p.ended() })
		finished := p.fails(append(words, resumeWords)...)
		fill()
		s.sweep().fails(words...)
		s.must(filler.Close())
		s.completes(finished)
	}
}

// connected reports whether an endpoint's host has an established connection.
func (d descendant) connected() bool {
	const currEstab = 8
	counters := textOf(fmt.Sprintf("/proc/%d/net/snmp", d.id))
	at := strings.LastIndex(counters, "Tcp: ")
	return !strings.Contains(d.command, "worker:") && at >= 0 && strings.Fields(counters[at:])[1+currEstab] != "0"
}

// strike harms each process whose command holds a word while a connection is open, until the sweep ends.
func (p *launched) strike(word string, harm func(id int)) {
	struck := map[int]bool{}
	p.site.await("the sweep to end", func() bool {
		family := p.descendants()
		for _, d := range family {
			// A worker has no place in a lab, so any connection will do.
			if strings.Contains(d.command, word) && !struck[d.id] && (d.connected() || strings.HasPrefix(word, "worker:") && slices.ContainsFunc(family, descendant.connected)) {
				struck[d.id] = true
				harm(d.id)
			}
		}
		return p.ended()
	})
}

// struckSweep returns a sweep that strike has ended. On a busy machine one may get through unharmed.
func (s *site) struckSweep(word string, harm func(id int)) *launched {
	for try := 1; ; try++ {
		p := s.midSweep()
		if p.strike(word, harm); !p.cmd.ProcessState.Success() || try == 5 {
			return p
		}
		p.succeeds("")
		s.must(os.RemoveAll(s.out))
	}
}

func signalled(victim string, signal syscall.Signal, words ...string) func(*testing.T) {
	return func(t *testing.T) {
		keys := []string{shortTimeout}
		if victim == libsslWorker {
			keys = append(keys, persistentKey)
		}
		s := newSite(t, keys...)
		p := s.struckSweep(victim, func(id int) { _ = syscall.Kill(id, signal) }) // it may just have ended
		s.completes(p.fails(append(words, resumeWords)...))
	}
}

func sweepIsPaused(t *testing.T) {
	s := newSite(t, shortTimeout)
	p := s.midSweep()
	s.await("a client", func() bool {
		p.signal(syscall.SIGSTOP)
		if p.ended() || slices.ContainsFunc(p.descendants(), func(d descendant) bool { return strings.Contains(d.command, "s_client") }) {
			return true
		}
		p.signal(syscall.SIGCONT)
		return false
	})
	time.Sleep(2500 * time.Millisecond) // the fault itself: a standstill past the timeout
	p.signal(syscall.SIGCONT)
	p.succeeds("", "pqlab stood still", "made again")
}

func lanesFitTheDescriptors(t *testing.T) {
	s := newSite(t, "lanes: auto", "batch: 1", "requests: 6", "rtt: 100ms")
	s.openFiles = 48
	if finished := s.sweep().fails("the limit of 48 open files is too low", raiseWords); finished != "" {
		t.Errorf("it began an archive: %s", finished)
	}
	s.openFiles = 160
	s.completes("", "room for 3 lanes", raiseWords)
}

func loadRunsOutOfDescriptors(t *testing.T) {
	s := newSite(t, persistentKey, "stack: go", "workers: 50", "requests: 50", "batch: 50")
	s.openFiles = 96
	finished := s.sweep().fails("too many open files", raiseWords)
	s.openFiles = 0
	s.completes(finished)
}

// serverRunsOutOfDescriptors uses nginx, which lives on and lets its clients time out.
func serverRunsOutOfDescriptors(t *testing.T) {
	stacktest.Nginx(t)
	s := newSite(t, "stack: nginx", shortTimeout)
	prlimit := need.Tool(t, "prlimit")
	p := s.struckSweep("nginx.conf", func(id int) {
		// Its own user may lower its limit, which root in a container may not.
		var owner unix.Stat_t
		if unix.Stat(fmt.Sprint("/proc/", id), &owner) == nil {
			lower := exec.Command(prlimit, "--nofile=3", fmt.Sprint("--pid=", id))
			lower.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
			_ = lower.Run() // it may just have ended
		}
	})
	s.completes(p.fails("the server had too many open files", raiseWords))
}

func twoSweepsMeet(t *testing.T) {
	s := newSite(t)
	first := s.midSweep()
	first.signal(syscall.SIGSTOP) // so that it outlasts the second
	finished := s.commits()
	second := s.sweep()
	second.ends(exitFailed, "another pqlab is writing to "+s.out, "--out")
	first.signal(syscall.SIGCONT)
	first.succeeds(finished)
	second.leavesNothing()
	if runs := strings.Count(s.commits(), " runs/"); runs != 1 {
		t.Errorf("%d runs are recorded", runs)
	}
}

func filesAreHarmed(t *testing.T) {
	s := newSite(t, "requests: 6", "batch: 1", "rtt: 10ms")
	s.completes("")
	folders, err := filepath.Glob(filepath.Join(s.out, "profiles", "*"))
	s.must(err)
	name := func(file string) string { return "profiles/" + filepath.Base(folders[0]) + "/" + file }
	path := func(file string) string { return filepath.Join(folders[0], file) }
	s.must(errors.Join(
		os.Truncate(path("0000.csv"), 100), growFile(path("0001.client.pcapng")),
		os.Remove(path("0002.csv")), os.Remove(path("0003.server.pcapng")),
		os.WriteFile(path("0009.csv"), []byte(textOf(path("0004.csv"))), 0o644)))
	s.launch("archive", "verify", s.out).ends(exitFailed,
		"damaged: "+name("0000.csv"), "damaged: "+name("0001.client.pcapng"), "missing: "+name("0002.csv"), "missing: "+name("0003.server.pcapng"),
		"extra: "+name("0009.csv"), "2 of 6 requests", "run the same sweep")

	var sound string
	for line := range strings.Lines(s.commits()) {
		if !strings.Contains(line, " profiles/") || strings.Contains(line, "/0004.") || strings.Contains(line, "/0005.") {
			sound += line
		}
	}
	s.completes(sound, "set-aside/")
	if aside, _ := filepath.Glob(filepath.Join(s.out, "set-aside", "*", name("*"))); len(aside) != 4*3-2+1 {
		t.Errorf("set aside: %q", aside)
	}
}

// growFile changes a file's hash, and leaves a program able to run.
func growFile(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return os.Truncate(path, info.Size()+1)
}

// copyIn copies a file under the site. Another process does it, since a program
// cannot run while any child of this one holds it open for writing.
func (s *site) copyIn(from, to string) string {
	to = filepath.Join(s.dir, to)
	s.must(os.MkdirAll(filepath.Dir(to), 0o755))
	s.must(exec.Command("cp", from, to).Run())
	return to
}

// addMine registers the stack "mine" in a store of the site's own.
func (s *site) addMine(flags ...string) {
	s.env = append(s.env, "PQLAB_HOME="+filepath.Join(s.dir, "store"))
	s.launch(append([]string{"stack", "add", "mine"}, flags...)...).ends(0)
}

// refusesChanges measures half a grid on the stack "mine", and then changes each of its parts in turn.
func (s *site) refusesChanges(parts map[string]string, add ...string) {
	s.addMine(add...)
	s.launch("sweep", "--grid", "grid.yaml", "--out", s.out, "--only", "rtt=0ms").ends(0)
	finished := s.commits()
	for part, path := range parts {
		info, err := os.Stat(path)
		s.must(errors.Join(err, growFile(path)))
		if now := s.sweep().fails("stack mine has changed", "its "+part+" had SHA-256", "restore it, or choose a new --out"); now != finished {
			s.Errorf("with another %s, the archive grew to:\n%s", part, now)
		}
		s.must(os.Truncate(path, info.Size()))
	}
	s.completes(finished)
}

// copyOpenSSL gives the site an OpenSSL of its own, and returns its files by part.
func (s *site) copyOpenSSL() map[string]string {
	prefix := filepath.Dir(stacktest.OpenSSL(s.T).Abilities().ProgramDirs[0])
	parts := map[string]string{"binary": "bin/openssl", "libssl": "lib/libssl.so.3", "libcrypto": "lib/libcrypto.so.3"}
	for part, file := range parts {
		parts[part] = s.copyIn(filepath.Join(prefix, file), filepath.Join("mine", file))
	}
	return parts
}

func stackChanges(t *testing.T) {
	s := newSite(t, "stack: mine", "rtt: [0ms, 10ms]", "requests: 2")
	parts := s.copyOpenSSL()
	s.refusesChanges(parts, "--openssl", parts["binary"])
}

func stackIsUpgradedInMidRun(t *testing.T) {
	s := newSite(t, "stack: mine", "lanes: 1", "requests: 16")
	parts := s.copyOpenSSL()
	s.addMine("--openssl", parts["binary"])
	library := parts["libssl"]
	original, reinstalled, upgraded := s.copyIn(library, "original"), s.copyIn(library, "reinstalled"), s.copyIn(library, "upgraded")
	s.must(growFile(upgraded))

	// The same bytes in a new file are no change.
	p := s.midSweep()
	s.must(os.Rename(reinstalled, library))
	batches := func() int { return strings.Count(s.commits(), ".csv\n") }
	before := batches()
	s.await("two more batches", func() bool { return batches() >= before+2 || p.ended() })

	p.signal(syscall.SIGSTOP)
	s.must(os.Rename(upgraded, library))
	before = batches()
	p.signal(syscall.SIGCONT)
	finished := p.fails("stack mine has changed in mid-run", "its libssl, "+library, "restore it and resume")
	// One batch may have ended before the upgrade, and been stored after it.
	if got := batches(); before < 3 || got > before+1 {
		t.Errorf("%d batches were stored before the upgrade, and %d in all", before, got)
	}
	s.must(os.Rename(original, library))
	s.completes(finished)
}

func providerChanges(t *testing.T) {
	oqs, err := stack.Find("openssl-3.4.1+oqs")
	if err != nil {
		t.Skipf("no package has oqs-provider: %v", err)
	}
	s := newSite(t, "stack: mine", "rtt: [0ms, 10ms]", "requests: 2")
	made, err := oqs.MakeCredentials(t.Context(), t.TempDir(), []string{"P-256"})
	s.must(err)
	command := made.Commands[0]
	provider := s.copyIn(command[slices.Index(command, "-provider")+1], "oqsprovider.so")
	s.refusesChanges(map[string]string{"provider": provider}, "--openssl", oqs.Abilities().ProgramDirs[0], "--provider", provider)
}
