package forward

import (
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/lab/internal/model"
)

// wire is a link's model with its sockets.
type wire struct {
	link     *model.Link
	inlets   [2]int // where each direction's frames arrive; they leave by the other
	failures int    // receives and sends that the kernel refused
	polled   bool   // its frames wake nobody, and are collected every pollEvery
	// due is when its next frame leaves, and place is its index in the loop's schedule.
	due   time.Duration
	place int
}

// schedule is a heap of all wires, the one that is due first on top.
type schedule []*wire

func (s schedule) Len() int           { return len(s) }
func (s schedule) Less(i, j int) bool { return s[i].due < s[j].due }

func (s schedule) Swap(i, j int) {
	s[i], s[j] = s[j], s[i]
	s[i].place, s[j].place = i, j
}

func (s *schedule) Push(w any) {
	w.(*wire).place, *s = len(*s), append(*s, w.(*wire))
}

func (s *schedule) Pop() any {
	*s = slices.Delete(*s, len(*s)-1, len(*s))
	return nil
}

// reschedule follows whatever may have changed a wire's queues.
func (l *loop) reschedule(w *wire) {
	if due := w.link.Due(); due != w.due {
		w.due = due
		heap.Fix(&l.wires, w.place)
	}
}

// A frame is due a fixed time after the kernel's stamp, so on a long link it can
// lie unread for a while. Waking for each would interrupt its sender in mid-flight.
const (
	pollEvery        = 4 * time.Millisecond
	leastPolledDelay = 2 * pollEvery
)

// loop forwards the frames of every link on one thread. Only that thread touches
// the wires; others reach them through do. A frame costs at most one receive,
// one write, one setting of the timer and two waits.
type loop struct {
	epoll, timer, bell int
	polledSet          int // an epoll that nothing waits on
	polledWires        int
	nextPoll           time.Duration
	origin             time.Time
	tasks              chan task

	wires   schedule
	byInlet map[int32]*wire
	buffers model.Buffers
	batch   *batch
	events  [1024]unix.EpollEvent
	alarm   time.Duration // what the timer is set for
	pinned  bool
}

type task struct {
	run  func()
	done chan struct{}
}

func startLoop() (*loop, error) {
	l := &loop{origin: time.Now(), tasks: make(chan task, 256), byInlet: map[int32]*wire{}, batch: newBatch()}
	var errs [4]error
	l.polledSet, errs[3] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	l.epoll, errs[0] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	l.timer, errs[1] = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	l.bell, errs[2] = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	// Edge-triggered, the timer and the bell never need reading.
	if err := errors.Join(errors.Join(errs[:]...), watch(l.epoll, l.timer, unix.EPOLLET), watch(l.epoll, l.bell, unix.EPOLLET)); err != nil {
		return nil, fmt.Errorf("set up the forwarding loop: %w", err)
	}
	quietRuntime()
	go func() {
		becomeRealTime()
		err := l.run()
		if l.pinned {
			l.unpin()
		}
		// Exiting makes every lab's next Begin or End fail.
		fmt.Fprintf(os.Stderr, "builtin link: %v\n", err)
		os.Exit(1)
	}()
	l.do(l.pin)
	go l.collectGarbage()
	return l, nil
}

func (l *loop) setOf(w *wire) int {
	if w.polled {
		return l.polledSet
	}
	return l.epoll
}

func watch(set, fd int, flags uint32) error {
	return unix.EpollCtl(set, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | flags, Fd: int32(fd)})
}

// do runs f on the loop's thread, after the frames that have already arrived. f must not block.
func (l *loop) do(f func()) {
	t := task{run: f, done: make(chan struct{})}
	l.tasks <- t
	// An eventfd refuses a write only after 2^64 of them.
	_, _ = unix.Write(l.bell, binary.NativeEndian.AppendUint64(nil, 1))
	<-t.done
}

func (l *loop) add(w *wire) error {
	l.do(func() {
		w.due = model.Never
		if heap.Push(&l.wires, w); w.polled {
			l.polledWires++
		}
		for _, fd := range w.inlets {
			l.byInlet[int32(fd)] = w
		}
	})
	return os.NewSyscallError("watch a packet socket", errors.Join(watch(l.setOf(w), w.inlets[0], 0), watch(l.setOf(w), w.inlets[1], 0)))
}

// remove returns once the loop will never touch the wire's sockets again.
func (l *loop) remove(w *wire) {
	for _, fd := range w.inlets {
		_ = unix.EpollCtl(l.setOf(w), unix.EPOLL_CTL_DEL, fd, nil) // absent if add failed
	}
	l.do(func() {
		w.link.Close()
		heap.Remove(&l.wires, w.place)
		if w.polled {
			l.polledWires--
		}
		for _, fd := range w.inlets {
			delete(l.byInlet, int32(fd))
		}
	})
}

func (l *loop) run() error {
	for {
		const forever = ^uintptr(0)
		rung, err := l.collect(l.epoll, forever)
		if err != nil {
			return err
		}
		// Polling a little early, while awake anyway, saves waking for it.
		if now := time.Since(l.origin); l.polledWires > 0 && (rung || now >= l.nextPoll-pollEvery/2) {
			if _, err := l.collect(l.polledSet, 0); err != nil {
				return err
			}
			l.nextPoll = now + pollEvery
		}
		due := l.release()
		// Tasks come last, so that no event refers to a socket that one removed.
		for rung && len(l.tasks) > 0 {
			t := <-l.tasks
			t.run()
			close(t.done)
		}
		if rung {
			due = l.release() // a task may have taken in frames
		}
		if l.polledWires > 0 {
			due = min(due, l.nextPoll)
		}
		if err := l.setAlarm(due); err != nil {
			return err
		}
	}
}

// collect takes in the frames of the sockets that are ready, and reports whether the bell rang.
func (l *loop) collect(set int, timeout uintptr) (rung bool, err error) {
	events, err := l.wait(set, timeout)
	for _, event := range events {
		if w := l.byInlet[event.Fd]; w != nil {
			l.receive(w, int(event.Fd), w.polled) // a polled wire's next turn is far off
		}
		rung = rung || int(event.Fd) == l.bell
	}
	return rung, err
}

func (l *loop) wait(set int, timeout uintptr) ([]unix.EpollEvent, error) {
	call := unix.Syscall6 // lets the collector proceed without this thread
	if l.pinned {
		call = unix.RawSyscall6
	}
	// The events live in l, on the heap, where nothing moves them.
	n, _, errno := call(unix.SYS_EPOLL_PWAIT, uintptr(set), uintptr(unsafe.Pointer(&l.events)), uintptr(len(l.events)), timeout, 0, 0)
	switch errno {
	case 0:
		return l.events[:n], nil
	case unix.EINTR:
		return nil, nil
	}
	return nil, os.NewSyscallError("epoll_pwait", errno)
}

// end closes a wire's trial, once the frames that are waiting have been counted in it.
func (l *loop) end(w *wire) model.Log {
	for _, fd := range w.inlets {
		l.receive(w, fd, true)
	}
	return w.link.End()
}

func (l *loop) receive(w *wire, fd int, thoroughly bool) {
	defer l.reschedule(w)
	direction := model.ToServer
	if fd == w.inlets[model.ToClient] {
		direction = model.ToClient
	}
	// The bound keeps one flooded link from starving the rest.
	batches := 8
	if thoroughly {
		batches = 256
	}
	for range batches {
		n, errno := l.batch.receive(fd)
		if errno != 0 {
			if errno != unix.EAGAIN {
				w.failures++
			}
			return
		}
		// The kernel stamps by the wall clock, which can be stepped. Only a
		// frame's age is taken from it; the delay runs on the monotonic clock.
		now := time.Now()
		for i := range n {
			frame, stamp := l.batch.frame(i)
			age := max(0, time.Duration(now.UnixNano()-stamp))
			w.link.Arrive(direction, frame, now.Sub(l.origin)-age)
		}
		if n < batchSize {
			return
		}
	}
}

// release sends every frame that is due and returns when the next one is.
func (l *loop) release() time.Duration {
	for len(l.wires) > 0 {
		// A write runs the receiver's TCP, which takes time.
		w, now := l.wires[0], time.Since(l.origin)
		if w.due > now {
			return w.due
		}
		if direction, frame := w.link.Release(now); rawWrite(w.inlets[1-direction], frame) != 0 {
			w.failures++
		}
		l.reschedule(w)
	}
	return model.Never
}

func (l *loop) setAlarm(due time.Duration) error {
	if due == l.alarm {
		return nil
	}
	l.alarm = due
	if due == model.Never {
		return nil // a timer left running costs one idle pass
	}
	// Zero would disarm the timer.
	setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(1, due-time.Since(l.origin))))}
	if _, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(l.timer), 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0); errno != 0 {
		return os.NewSyscallError("timerfd_settime", errno)
	}
	return nil
}
