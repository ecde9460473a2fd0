package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

// scripts/test-kill.sh sets these.
var (
	killCount      = flag.Int("kills", 6, "how many sweeps to kill")
	killSeed       = flag.Uint64("kill-seed", 1, "the seed of the moments and signals")
	killNamespaces = flag.Bool("kill-namespaces", false, "at the end, wait until the kernel has freed every killed lab")
)

// stage is how far a sweep has got, by what it has printed.
func (p *launched) stage() string {
	switch {
	case p.results() != "":
		return "report"
	case strings.Contains(p.messages(), "measuring"):
		return "measuring"
	}
	return "start-up"
}

// markNamespaces gives an id to each namespace of a process's threads, in that of
// the calling thread. An id keeps nothing alive, and goes when its namespace is freed.
func (p *launched) markNamespaces() (marked int) {
	own, err := os.Readlink("/proc/thread-self/ns/net")
	p.site.must(err)
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/ns/net", p.cmd.Process.Pid))
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			continue // its thread has ended
		}
		const anyID = -1
		if name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd())); name != own {
			if err = netlink.SetNetNsIdByFd(int(file.Fd()), anyID); err == nil {
				marked++
			} else if errors.Is(err, unix.EEXIST) {
				err = nil
			}
		}
		p.site.must(errors.Join(err, file.Close()))
	}
	return marked
}

func (s *site) markedNamespaces() int {
	request := nl.NewNetlinkRequest(unix.RTM_GETNSID, unix.NLM_F_DUMP)
	request.AddData(nl.NewRtGenMsg())
	ids, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWNSID)
	s.must(err)
	return len(ids)
}

// kill starts a sweep and signals it at a random moment. It reports the stage that
// the signal met, or none if the sweep was done first.
func (s *site) kill(random *rand.Rand, signal syscall.Signal) (stage string, namespaces int) {
	// Start-up and the report are short, so they are aimed at.
	aim, within := "measuring", 900*time.Millisecond
	switch draw := random.IntN(10); {
	case draw < 3:
		aim, within = "start-up", 200*time.Millisecond
	case draw < 5:
		aim, within = "report", 100*time.Millisecond
	}
	finished := s.commits()
	p := s.sweep()
	s.await(aim, func() bool { return aim == "start-up" || p.stage() == aim || p.stage() == "report" || p.ended() })
	time.Sleep(time.Duration(random.Int64N(int64(within))))
	namespaces, finished = p.markNamespaces(), finished+s.commits()
	stage = p.stage()
	p.signal(signal)
	p.leavesNothing()
	switch code := p.cmd.ProcessState.ExitCode(); code {
	case 0:
		stage = ""
	case -1, exitInterrupted:
	default:
		s.Fatalf("exit code %d after %v:\n%s", code, signal, p.messages())
	}
	s.requireKept(finished)
	return stage, namespaces
}

func TestAKilledSweepLeavesNothingAndResumes(t *testing.T) {
	need.Root(t)
	stacktest.OpenSSL(t)
	s := newSite(t, "tls: fullpqc", "client: [s_client, persistent]", "rtt: [20ms, 40ms]", "requests: 12", "batch: 3", "lanes: 3")
	// The ids are kept in a namespace of this thread's own, which is never unlocked and ends with the test.
	runtime.LockOSThread()
	s.must(unix.Unshare(unix.CLONE_NEWNET))

	random := rand.New(rand.NewPCG(*killSeed, 2))
	bySignal, byStage := map[string]int{}, map[string]int{}
	var namespaces, archives, batches int
	finish := func() {
		finished := s.commits()
		s.completes(finished)
		archives, batches = archives+1, batches+strings.Count(s.commits(), ".csv\n")
		s.must(os.RemoveAll(s.out))
	}
	for kills := 0; kills < *killCount; {
		signal := []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL}[kills%6]
		stage, marked := s.kill(random, signal)
		if namespaces += marked; stage != "" {
			kills++
			bySignal[unix.SignalName(signal)]++
			byStage[stage]++
		}
		if (stage == "" || stage == "report") && kills < *killCount {
			finish()
		}
	}
	finish()
	t.Logf("%d kills: %v, during %v; %d archives of %d batches in all ended whole", *killCount, bySignal, byStage, archives, batches)
	if !*killNamespaces {
		return
	}
	// The kernel keeps a namespace until the connections of its killed programs have timed out.
	began, lingering := time.Now(), s.markedNamespaces()
	for s.markedNamespaces() > 0 {
		if time.Sleep(time.Second); time.Since(began) > 5*time.Minute {
			t.Fatalf("%d namespaces are left", s.markedNamespaces())
		}
	}
	t.Logf("of %d namespaces that were open at a kill, the kernel still had %d after the last, and none %.0f s later", namespaces, lingering, time.Since(began).Seconds())
}
