package forward

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
	_ "unsafe" // for go:linkname

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/realtime"
)

// Raw system calls alone do not keep Go's scheduler off the path. Every 10 ms it
// preempts a running goroutine, and a locked one then waits for an ordinary
// thread to hand it back, which takes milliseconds on a busy machine. A pinned
// goroutine is never preempted. The runtime keeps these two names stable for
// outside use (go.dev/issue/67401).
//
// While pinned, the loop must not block in Go (no mutex, no waiting on a
// channel), and nothing in the process may stop the world.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

// quietRuntime turns off the runtime's own reasons to stop the world.
func quietRuntime() {
	runtime.GOMAXPROCS(4) // the loop, requests, and room for some slow closes
	debug.SetGCPercent(-1)
}

// becomeRealTime gives the calling goroutine a thread that runs ahead of
// ordinary work, for as long as the warden of package realtime lets it.
func becomeRealTime() {
	runtime.LockOSThread()
	// Where this is denied the link still works, and its log shows how late it is.
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: realtime.Link, Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
}

func (l *loop) pin()   { procPin(); l.pinned = true }
func (l *loop) unpin() { procUnpin(); l.pinned = false }

// collectGarbage stands in for the automatic collector. Frames make no garbage;
// links, connections and requests make a little.
func (l *loop) collectGarbage() {
	const allowance = 12 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for collectedAt := uint64(0); ; {
		time.Sleep(time.Second)
		metrics.Read(allocated)
		if total := allocated[0].Value.Uint64(); total-collectedAt > allowance {
			// Unpinned, the loop waits for the runtime's other threads, so they must not wait for the endpoints.
			restore := realtime.Lift(realtime.Link - 1)
			l.do(l.unpin)
			runtime.GC()
			l.do(l.pin)
			restore()
			collectedAt = total
		}
	}
}
