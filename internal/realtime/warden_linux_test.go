package realtime

import (
	"bufio"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/need"
)

func priorityOf(t *testing.T, process int) uint32 {
	t.Helper()
	attr, err := unix.SchedGetAttr(process, 0)
	if err != nil {
		t.Fatal(err)
	}
	return attr.Priority
}

func TestASpinnerIsDemotedUntilItRestsAndItsChildIsOrdinary(t *testing.T) {
	if need.Root(t); !Allowed() {
		t.Skip("real-time priority is denied here")
	}
	// It waits for a line, starts a child, spins until it is signalled, and waits again.
	cmd := exec.Command("sh", "-c", `trap 'rest=1' USR1; read go; sleep 30 & echo $!; while [ -z "$rest" ]; do :; done; read end`)
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	shell := cmd.Process.Pid
	t.Cleanup(func() { _, _ = unix.Kill(-shell, unix.SIGKILL), cmd.Wait() })
	await := func(priority uint32) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); priorityOf(t, shell) != priority; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("its priority never became %d", priority)
			}
		}
	}
	Grant(shell, Serving)
	await(Serving)
	fmt.Fprintln(input)
	var child int
	if _, err := fmt.Fscan(bufio.NewReader(output), &child); err != nil || priorityOf(t, child) != 0 {
		t.Errorf("its child should have the ordinary priority: %v", err)
	}
	await(0)
	if err := cmd.Process.Signal(unix.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	await(Serving)
}
