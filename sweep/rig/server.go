//go:build linux

package rig

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/stack"
)

// startLimit is a variable so that tests need not wait it out.
var startLimit = 10 * time.Second

// StartError says that a server would not start, or not stay, in the server's own words.
type StartError struct {
	// Reason is fit for an archive. The words of a user's command are not, and are in said.
	Reason, said string
	Command      stack.Command
	// Output is its error output.
	Output []byte
	// died is true where it had been listening.
	died bool
}

func (e *StartError) Error() string {
	if e.said == "" {
		return e.Summary()
	}
	return e.Summary() + "; it wrote: " + e.said
}

// Summary leaves out what a user's command wrote.
func (e *StartError) Summary() string {
	if e.died {
		return "the server died in mid-profile: " + e.Reason
	}
	return "the server would not start: " + e.Reason
}

// server is a running TLS server.
type server struct {
	command stack.Command
	cmd     *exec.Cmd
	errors  *spool
	exited  chan struct{}
	meter   *meter
	// own is set for a user's command, and cmd is then its supervisor.
	own *ownCommand
}

func (r *Rig) command(c stack.Command) *exec.Cmd {
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Env = append([]string{}, c.Env...) // never nil, which would inherit ours
	r.Account.Apply(cmd)
	return cmd
}

func (r *Rig) startServer(ctx context.Context) (*server, error) {
	errors, err := newSpool(filepath.Join(r.dir, "server.err"))
	if err != nil {
		return nil, err
	}
	s := &server{command: r.ServerCommand, cmd: r.command(r.ServerCommand), errors: errors}
	if err := s.start(ctx, r.lab.Server, startLimit); err != nil {
		return nil, err
	}
	return s, nil
}

// start returns once the server listens, and otherwise leaves nothing behind.
func (s *server) start(ctx context.Context, host *lab.Host, limit time.Duration) error {
	s.cmd.Stderr, s.exited = s.errors.File, make(chan struct{})
	if err := host.Start(s.cmd); err != nil {
		_ = s.release()
		return &StartError{Reason: err.Error(), Command: s.command}
	}
	go func() {
		_ = s.cmd.Wait() // the outcome is read from ProcessState
		close(s.exited)
	}()
	err := s.awaitListening(ctx, host, limit)
	if err != nil {
		_ = s.stop()
	}
	return err
}

func (s *server) awaitListening(ctx context.Context, host *lab.Host, limit time.Duration) error {
	deadline := time.Now().Add(limit)
	for pause := 4 * time.Millisecond; time.Now().Before(deadline); pause = min(pause*3/2, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.exited:
			return s.failure(s.ending())
		case <-time.After(pause):
		}
		if listening, err := host.Listening(serverPort); listening || err != nil {
			return err
		}
	}
	return s.failure(fmt.Sprintf("not listening on port %d after %v", serverPort, limit))
}

// alive returns an error once the server has exited.
func (s *server) alive() error {
	select {
	case <-s.exited:
		failure := s.failure(s.ending())
		failure.died = true
		return failure
	default:
		return nil
	}
}

// cpu is the time that all its threads have run so far.
func (s *server) cpu() time.Duration {
	if s.own != nil {
		return familyCPU(s.cmd.Process.Pid)
	}
	meter := tasks{process: s.cmd.Process.Pid}.meter()
	defer meter.close()
	return meter.lap().ran
}

// failure joins a server's last words to the state that it is in.
func (s *server) failure(state string) *StartError {
	output, _ := s.errors.take() // the failure stands without them
	if s.own != nil {
		return &StartError{Reason: state, said: gist(output), Command: s.command, Output: output}
	}
	return &StartError{Reason: fmt.Sprintf("%s (%s)", cmp.Or(gist(output), "no error output"), state), Command: s.command, Output: output}
}

func (s *server) stop() error {
	_ = s.cmd.Process.Kill() // it may have ended already
	<-s.exited
	return s.release()
}

func (s *server) release() error {
	if s.meter.close(); s.own != nil {
		return s.own.close()
	}
	return s.errors.close()
}
