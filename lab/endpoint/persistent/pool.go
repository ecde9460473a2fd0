//go:build linux

package persistent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/confine"
	"github.com/pqlab/pqlab/internal/worker"
)

// Pool shares one worker among the sessions that run the same command, for as
// long as there are any. The zero value is ready.
type Pool struct {
	mu      sync.Mutex
	workers map[string]*process
}

type process struct {
	key       string
	cmd       *exec.Cmd
	control   *net.UnixConn
	sessions  int
	complaint bytes.Buffer
	exited    chan struct{}
}

// Session is one lane's thread in a worker.
type Session struct {
	// Process and Thread identify that thread.
	Process, Thread int

	pool   *Pool
	worker *process
	conn   *net.UnixConn
	buffer []byte
}

// Open starts a session and, if need be, the worker under an account.
func (p *Pool) Open(ctx context.Context, account confine.Account, argv, env []string) (*Session, error) {
	running, err := p.acquire(account, argv, env)
	if err != nil {
		return nil, fmt.Errorf("start the persistent client: %w", err)
	}
	conn, theirs, err := worker.SocketPair()
	if err != nil {
		return nil, errors.Join(err, p.release(running))
	}
	s := &Session{Process: running.cmd.Process.Pid, pool: p, worker: running, conn: conn, buffer: make([]byte, maxMessage)}
	_, _, _ = running.control.WriteMsgUnix([]byte("{}"), unix.UnixRights(int(theirs.Fd())), nil) // a dead worker shows below
	var hello greeting
	if err = errors.Join(theirs.Close(), s.await(ctx, 30*time.Second, &hello)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.Thread = hello.Thread
	return s, nil
}

func (p *Pool) acquire(account confine.Account, argv, env []string) (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := strings.Join(argv, "\x00")
	if running := p.workers[key]; running != nil {
		running.sessions++
		return running, nil
	}
	control, theirs, err := worker.SocketPair()
	if err != nil {
		return nil, err
	}
	// The worker ends when its control socket closes, which pqlab's death does too.
	running := &process{key: key, cmd: exec.Command(argv[0], argv[1:]...), control: control, sessions: 1, exited: make(chan struct{})}
	running.cmd.Env, running.cmd.Stdin, running.cmd.Stderr = env, theirs, &running.complaint
	running.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(account.Launch(running.cmd, (*exec.Cmd).Start), theirs.Close()); err != nil {
		return nil, errors.Join(err, control.Close())
	}
	go func() {
		_ = running.cmd.Wait() // its sessions report how it ended
		close(running.exited)
	}()
	if p.workers == nil {
		p.workers = map[string]*process{}
	}
	p.workers[key] = running
	return running, nil
}

func (p *Pool) release(running *process) error {
	p.mu.Lock()
	running.sessions--
	last := running.sessions == 0
	if last {
		delete(p.workers, running.key)
	}
	p.mu.Unlock()
	if !last {
		return nil
	}
	_ = running.cmd.Process.Kill() // it may have ended already
	<-running.exited
	return running.control.Close()
}

// Do has the worker make one request on an unconnected socket, which may be
// bound, and which it takes over. With -1 it uses the connection that the last
// request kept. A new socket ends that connection, and so does a failure.
func (s *Session) Do(ctx context.Context, socket int, request Request) (reply Reply, err error) {
	var rights []byte
	if socket != noSocket {
		rights = unix.UnixRights(socket)
	}
	message, err := json.Marshal(request)
	if len(request.Payload) > maxPayload {
		err = fmt.Errorf("the HTTP request has %d bytes, and the persistent client takes %d", len(request.Payload), maxPayload)
	}
	if err == nil {
		_, _, _ = s.conn.WriteMsgUnix(message, rights, nil) // a dead worker shows below
	}
	if socket != noSocket {
		err = errors.Join(err, unix.Close(socket))
	}
	if err != nil {
		return reply, err
	}
	const grace = 10 * time.Second
	return reply, s.await(ctx, request.Deadline-Now()+grace, &reply)
}

func (s *Session) await(ctx context.Context, limit time.Duration, message any) error {
	if err := s.conn.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = s.conn.SetReadDeadline(time.Now()) })()
	size, err := s.conn.Read(s.buffer)
	if err == nil {
		return json.Unmarshal(s.buffer[:size], message)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.worker.exited:
		first, _, _ := strings.Cut(strings.TrimSpace(withoutTrace(s.worker.complaint.String())), "\n")
		return &StoppedError{fmt.Sprintf("%s (%v)", cmp.Or(first, "no error output"), s.worker.cmd.ProcessState)}
	case <-time.After(time.Second):
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return &StoppedError{fmt.Sprintf("it gave no answer for %v", limit.Round(time.Second))}
		}
		return &StoppedError{err.Error()}
	}
}

// StoppedError says that the worker would not start, or no longer answers.
type StoppedError struct{ Reason string }

func (e *StoppedError) Error() string { return "the persistent client stopped: " + e.Reason }

// Close ends the session.
func (s *Session) Close() error { return errors.Join(s.conn.Close(), s.pool.release(s.worker)) }
