package lab

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"github.com/pqlab/pqlab/internal/worker"
)

// TestMain lets the test binary act as a process that holds labs.
func TestMain(m *testing.M) {
	worker.Register("hold-labs", holdLabs)
	os.Exit(m.Run())
}

// holdLabs prints the ids of four children, one on each host of two labs, and waits.
func holdLabs([]string) error {
	for range 2 {
		l, err := New(Config{Link: Builtin})
		if err != nil {
			return err
		}
		for _, h := range []*Host{l.Client, l.Server} {
			child := exec.Command("sleep", "60")
			if err := h.Start(child); err != nil {
				return err
			}
			fmt.Println(child.Process.Pid)
		}
	}
	_, err := io.ReadAll(os.Stdin)
	return err
}

// status returns a live process's parent and group.
func status(pid int) (parent, group int, alive bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	if err == nil {
		_, err = fmt.Sscan(string(stat[strings.LastIndex(string(stat), ")")+1:]), &state, &parent, &group)
	}
	return parent, group, err == nil && state != "Z"
}

func awaitDeath(t *testing.T, pid int) {
	t.Helper()
	eventually(t, fmt.Sprintf("process %d is gone", pid), func() bool { _, _, alive := status(pid); return !alive })
}

func linkWorkerOf(t *testing.T, owner int) int {
	t.Helper()
	paths, err := filepath.Glob("/proc/[0-9]*")
	check(t, err)
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(path))
		if parent, _, alive := status(pid); alive && parent == owner {
			if argv, _ := os.ReadFile(path + "/cmdline"); strings.Contains(string(argv), "worker:link") {
				return pid
			}
		}
	}
	t.Fatalf("process %d has no link worker", owner)
	return 0
}

// watchNamespace returns a test for whether the kernel has freed a process's
// namespace. A veth vanishes with its peer's namespace without keeping it alive.
func watchNamespace(t *testing.T, observer *Host, pid int) (freed func() bool) {
	name := fmt.Sprint("w", pid)
	target, err := netns.GetFromPid(pid)
	check(t, err)
	veth := netlink.NewVeth(netlink.NewLinkAttrs())
	veth.Name, veth.PeerName, veth.PeerNamespace = name, name, netlink.NsFd(target)
	check(t, errors.Join(observer.Do(func() error { return netlink.LinkAdd(veth) }), target.Close()))
	return func() bool {
		err := observer.Do(func() error { _, err := netlink.LinkByName(name); return err })
		return errors.As(err, new(netlink.LinkNotFoundError))
	}
}

func TestKillLeavesNothing(t *testing.T) {
	observer := open(t, Config{Link: Builtin}).Client
	argv, err := worker.Argv("hold-labs")
	check(t, err)
	holder := exec.Command(argv[0], argv[1:]...)
	holder.Stderr = os.Stderr
	_, inErr := holder.StdinPipe()
	output, outErr := holder.StdoutPipe()
	check(t, errors.Join(inErr, outErr, holder.Start()))
	t.Cleanup(func() { _ = holder.Process.Kill(); _ = holder.Wait() })

	children, lines := map[int]func() bool{}, bufio.NewReader(output)
	for range 4 {
		var pid int
		_, err := fmt.Fscanln(lines, &pid)
		check(t, err)
		if children[pid] = watchNamespace(t, observer, pid); children[pid]() {
			t.Fatal("a namespace in use reads as freed")
		}
	}
	linkWorker := linkWorkerOf(t, holder.Process.Pid)
	if _, group, _ := status(linkWorker); group != linkWorker {
		t.Error("the worker has no process group of its own")
	}

	check(t, holder.Process.Kill())
	awaitDeath(t, linkWorker) // which also holds the path namespaces
	for pid, freed := range children {
		awaitDeath(t, pid)
		eventually(t, "a host's namespace is freed", freed)
	}
}

func TestCloseKillsChildrenAndTheirs(t *testing.T) {
	observer, l := open(t, Config{Link: Builtin}).Client, open(t, Config{Link: Builtin})
	child := exec.Command("sh", "-c", "sleep 60 & echo $!; wait")
	output, err := child.StdoutPipe()
	check(t, errors.Join(err, l.Server.Start(child)))
	var grandchild int
	_, err = fmt.Fscanln(output, &grandchild)
	check(t, err)
	freed := watchNamespace(t, observer, grandchild)

	check(t, errors.Join(l.Close(), l.Close()))
	if child.Wait() == nil {
		t.Error("the child was not killed")
	}
	awaitDeath(t, grandchild)
	eventually(t, "the namespace is freed", freed)
	if l.Begin(Trial{}) == nil || l.Server.Start(exec.Command("true")) == nil {
		t.Error("a closed lab still works")
	}
}

func TestStartKeepsTheCallersAttributes(t *testing.T) {
	cmd := exec.Command("id", "-u")
	var output strings.Builder
	cmd.Stdout, cmd.Dir = &output, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	check(t, open(t, Config{Link: Builtin}).Client.Start(cmd))
	if err := cmd.Wait(); err != nil || output.String() != "65534\n" {
		t.Errorf("ran as %q: %v", output.String(), err)
	}
}

func TestLabsLeakNothing(t *testing.T) {
	open(t, Config{Link: Builtin})
	count := func(pid int, what string) int {
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/%s", pid, what))
		check(t, err)
		return len(entries)
	}
	self, linkWorker := os.Getpid(), linkWorkerOf(t, os.Getpid())
	ours, theirs, threads := count(self, "fd"), count(linkWorker, "fd"), count(self, "task")
	const labs = 10
	for range labs {
		check(t, open(t, Config{Link: Builtin}).Close())
		if _, err := New(Config{Link: Builtin, Congestion: "nonesuch"}); err == nil || !strings.Contains(err.Error(), `no congestion control "nonesuch"`) {
			t.Fatalf("got %v", err)
		}
	}
	eventually(t, "descriptors and threads are back", func() bool {
		return count(self, "fd") <= ours && count(linkWorker, "fd") <= theirs && count(self, "task") < threads+labs
	})
}

func TestDeadWorkerIsAnError(t *testing.T) {
	l := open(t, Config{Link: Builtin})
	check(t, l.Begin(Trial{}))
	linkWorker := linkWorkerOf(t, os.Getpid())
	check(t, syscall.Kill(linkWorker, syscall.SIGKILL))
	eventually(t, "the worker is reaped", func() bool { return syscall.Kill(linkWorker, 0) != nil })
	if _, err := l.End(); err == nil || !strings.Contains(err.Error(), "worker process has stopped") {
		t.Errorf("End gave %v", err)
	}
	if l.Begin(Trial{}) == nil {
		t.Error("Begin succeeded")
	}
	fresh := open(t, Config{Link: Builtin})
	connect(t, fresh, listen(t, fresh))
	// The kernel frees a namespace in the background. A host that lost its address would blame its server.
	time.Sleep(300 * time.Millisecond)
	listen(t, l)
}

func TestHostsSeeOnlyTheirOwnSockets(t *testing.T) {
	l := open(t, Config{Link: Builtin})
	listener := listen(t, l)
	for h, want := range map[*Host]bool{l.Client: false, l.Server: true} {
		if got, err := h.Listening(4433); got != want || err != nil {
			t.Errorf("%s listens: %v, %v", h.Addr, got, err)
		}
	}
	connect(t, l, listener)
	if client, server := sockets(t, l.Client), sockets(t, l.Server); client != 1 || server != 2 {
		t.Errorf("the client has %d sockets and the server %d, want 1 and 2", client, server)
	}
	check(t, listener.Close())
	if got, err := l.Server.Listening(4433); got || err != nil {
		t.Errorf("an accepted socket counts as listening: %v, %v", got, err)
	}
	check(t, l.Server.Do(func() (err error) { listener, err = net.Listen("tcp", ":443"); return err }))
	if got, err := l.Server.Listening(443); !got || err != nil {
		t.Errorf("a dual-stack listener was not found: %v", err)
	}
	check(t, listener.Close())
	settings, err := l.Server.TCPSettings()
	if err != nil || settings["net.ipv4.tcp_no_metrics_save"] != "1" || settings["net.ipv4.tcp_congestion_control"] != "cubic" {
		t.Errorf("settings: %v, %v", settings, err)
	}
}
