// Package forward moves the builtin link's frames. The work happens in a
// worker process that serves many labs, so that neither pqlab's garbage
// collector nor its starting of children can make a frame late.
//
// Each link reaches the worker as three descriptors on its control socket: a
// private stream for requests, and a packet socket facing each host. Closing
// the stream ends the link, and closing the control socket ends the worker.
package forward

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/realtime"
	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab/internal/model"
)

const jobName = "link"

// patience bounds the wait for a worker that is alive but stuck.
const patience = 30 * time.Second

// request begins a trial, or ends one if Begin is nil.
type request struct{ Begin *model.Trial }

// Report is what a link did during a trial.
type Report struct {
	Log    model.Log
	Origin time.Time // the instant that the log's times count from
	Missed int       // frames that the link's sockets failed to receive or send
}

// Link is pqlab's end of one link in the worker.
type Link struct {
	mu      sync.Mutex
	stream  *os.File
	encoder *gob.Encoder
	decoder *gob.Decoder
	broken  error
}

// Open starts forwarding between two sockets from Socket. The caller closes its own copies.
func Open(facingClient, facingServer int, path model.Path) (*Link, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("connect to the builtin link's worker: %w", err)
	}
	stream := os.NewFile(uintptr(pair[0]), "link")
	l := &Link{stream: stream, encoder: gob.NewEncoder(stream), decoder: gob.NewDecoder(stream)}
	err = errors.Join(handOver(pair[1], facingClient, facingServer), unix.Close(pair[1]))
	if err == nil {
		_, err = l.exchange(path)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Begin starts a trial.
func (l *Link) Begin(trial model.Trial) error {
	_, err := l.exchange(request{Begin: &trial})
	return err
}

// End reports on the trial.
func (l *Link) End() (Report, error) { return l.exchange(request{}) }

// Close ends the link. The worker closes its sockets in the background.
func (l *Link) Close() error { return l.stream.Close() }

func (l *Link) exchange(message any) (Report, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken != nil {
		return Report{}, l.broken
	}
	var report Report
	err := l.stream.SetDeadline(time.Now().Add(patience))
	if err == nil {
		err = l.encoder.Encode(message)
	}
	if err == nil {
		err = l.decoder.Decode(&report)
	}
	if err != nil {
		l.broken = fmt.Errorf("the builtin link's worker process has stopped, so this lab carries no packets; run the command again: %w", err)
	}
	return report, l.broken
}

// workers take the links in turn, each once it is started. One thread forwards for
// about a thousand requests a second, which is what four cores can make.
var workers = struct {
	sync.Mutex
	controls []*os.File
	links    int
}{controls: make([]*os.File, (min(runtime.GOMAXPROCS(0), 16)+3)/4)}

// handOver passes descriptors to the worker, starting one if none is alive.
func handOver(descriptors ...int) error {
	workers.Lock()
	defer workers.Unlock()
	workers.links++
	control := &workers.controls[workers.links%len(workers.controls)]
	send := func() error {
		return unix.Sendmsg(int((*control).Fd()), []byte{0}, unix.UnixRights(descriptors...), nil, unix.MSG_NOSIGNAL)
	}
	if *control != nil {
		if err := send(); !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.ECONNRESET) {
			return os.NewSyscallError("pass a link to its worker", err)
		}
		_ = (*control).Close() // its peer is gone
	}
	var err error
	if *control, err = startWorker(); err != nil {
		return fmt.Errorf("start the builtin link's worker: %w", err)
	}
	return os.NewSyscallError("pass a link to its worker", send())
}

func startWorker() (*os.File, error) {
	argv, err := worker.Argv(jobName)
	if err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer theirs.Close() //nolint:errcheck // nothing was written
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stderr = theirs, os.Stderr
	// The user's GOGC or GOMEMLIMIT must not reach the worker, and preemption
	// signals would only interrupt its loop.
	cmd.Env = []string{"GODEBUG=asyncpreemptoff=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	go cmd.Wait() //nolint:errcheck // each link reports the worker's death
	realtime.Watch(cmd.Process.Pid)
	return ours, nil
}
