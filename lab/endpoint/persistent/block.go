//go:build linux

package persistent

import (
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// After an ordinary system call has blocked, Go's monitor thread takes its
// processor back, and then wakes every 20 µs for a while. In a worker whose
// threads mostly wait, that cost more than the handshakes. So they give the
// processor up themselves. The runtime keeps these two names stable for outside
// use (go.dev/issue/67401).

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// block is ppoll.
func block(fds *[2]unix.PollFd, timeout *unix.Timespec) syscall.Errno {
	parkScheduler()
	return blockingPoll(fds, timeout)
}

//go:nosplit
func blockingPoll(fds *[2]unix.PollFd, timeout *unix.Timespec) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(fds)), uintptr(len(fds)), uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
	exitsyscall()
	return errno
}

// parkScheduler gives Go's scheduler a timer to wait on. With nothing to wait on,
// it would wake a thread to look for work each time that the last one blocks.
var parkScheduler = sync.OnceFunc(func() { time.AfterFunc(never, func() {}) })

// QuietRuntime is for the environment of a worker that many lanes share. A trace that is seldom
// due keeps Go's monitor thread in its long sleeps, which each system call would otherwise end.
const QuietRuntime = "GODEBUG=schedtrace=2147483647"

// withoutTrace drops the line that QuietRuntime opens the error output with, once a machine has been up for 25 days.
func withoutTrace(output string) string {
	if first, rest, _ := strings.Cut(output, "\n"); strings.HasPrefix(first, "SCHED ") {
		return rest
	}
	return output
}
