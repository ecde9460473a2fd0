package realtime

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/worker"
)

// The priorities. Shorter work goes first, which keeps the sum of all waits least: a client's
// start is long, a server signs, and a running client does little. The warden must be able to interrupt them all.
const (
	Starting = 1
	Serving  = 2
	Asking   = 3
	Link     = 10
	warden   = 11
)

// Threads lists a process's threads, oldest first. One that is gone has none.
func Threads(process int) (threads []int) {
	dir, err := os.Open(fmt.Sprintf("/proc/%d/task", process))
	if err != nil {
		return nil
	}
	defer dir.Close() //nolint:errcheck // only read from
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		thread, _ := strconv.Atoi(name)
		threads = append(threads, thread)
	}
	return threads
}

// Working is Threads less the second of one of pqlab's own workers. That is Go's monitor,
// which wakes many times in a millisecond, and which no request waits for.
func Working(process int) []int {
	threads := Threads(process)
	if len(threads) > 1 && isPqlab(process) {
		return slices.Delete(threads, 1, 2)
	}
	return threads
}

// Grant gives a process a real-time priority under the warden's eye, if Allowed.
func Grant(process int, priority uint32) {
	if !Watch(process) {
		return
	}
	// What a program forks would be out of the warden's sight, so it starts at
	// the ordinary priority. The flag also covers new threads, and Go's runtime
	// spins on those. But pqlab's own workers, which are Go, fork nothing.
	attr := unix.SchedAttr{Policy: unix.SCHED_RR, Priority: priority, Flags: unix.SCHED_FLAG_RESET_ON_FORK}
	if isPqlab(process) {
		attr.Flags = 0
	}
	_ = setAll(Working(process), attr) // it may have ended already
}

// Lift gives a priority to those of this process's threads that have none, until restore.
// The process must be under watch. Where that is denied, it does nothing.
func Lift(priority uint32) (restore func()) {
	earlier := map[int]*unix.SchedAttr{}
	for _, thread := range Threads(os.Getpid()) {
		lifted := unix.SchedAttr{Policy: unix.SCHED_RR, Priority: priority, Flags: unix.SCHED_FLAG_RESET_ON_FORK}
		if attr, err := unix.SchedGetAttr(thread, 0); err == nil && attr.Priority == 0 && unix.SchedSetAttr(thread, &lifted, 0) == nil {
			earlier[thread] = attr
		}
	}
	return func() {
		for thread, attr := range earlier {
			_ = unix.SchedSetAttr(thread, attr, 0) // it may have ended
		}
	}
}

func isPqlab(process int) bool {
	ours, ourErr := os.Stat("/proc/self/exe")
	theirs, theirErr := os.Stat(fmt.Sprintf("/proc/%d/exe", process))
	return ourErr == nil && theirErr == nil && os.SameFile(ours, theirs)
}

func setAll(threads []int, attr unix.SchedAttr) (err error) {
	for _, thread := range threads {
		err = errors.Join(err, unix.SchedSetAttr(thread, &attr, 0))
	}
	return err
}

// Allowed reports whether this process may hand out real-time priority.
func Allowed() bool {
	_, err := wardenInput()
	return err == nil
}

// Watch puts a process under the warden's eye. Only then may it run in real time.
func Watch(process int) bool {
	input, err := wardenInput()
	if err == nil {
		_, err = input.Write(binary.NativeEndian.AppendUint32(nil, uint32(process)))
	}
	return err == nil
}

// wardenInput starts the warden, which ends when this process does.
var wardenInput = sync.OnceValues(func() (*os.File, error) {
	argv, err := worker.Argv(jobName)
	if err != nil {
		return nil, err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stderr, cmd.Env = theirs, os.Stderr, []string{"GOMAXPROCS=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err = errors.Join(cmd.Start(), theirs.Close()); err == nil {
		// The first thread hands its priority to those that it starts, and the warden sees to any that were too quick.
		err = unix.SchedSetAttr(cmd.Process.Pid, &wardenAttr, 0)
		go cmd.Wait() //nolint:errcheck // Watch fails once it is gone
	}
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return ours, nil
})
