//go:build linux

package rig

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/stack"
)

const startLimit = 10 * time.Second

// StartError says that a server would not start, in the server's own words.
type StartError struct {
	Reason  string
	Command stack.Command
	// Output is its error output.
	Output []byte
}

func (e *StartError) Error() string { return "the server would not start: " + e.Reason }

// server is a running TLS server.
type server struct {
	command stack.Command
	cmd     *exec.Cmd
	errors  *spool
	exited  chan struct{}
	meter   *meter
}

func command(c stack.Command) *exec.Cmd {
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Env = append([]string{}, c.Env...) // never nil, which would inherit ours
	return cmd
}

func startServer(ctx context.Context, host *lab.Host, c stack.Command, errorsPath string) (*server, error) {
	errors, err := newSpool(errorsPath)
	if err != nil {
		return nil, err
	}
	s := &server{command: c, cmd: command(c), errors: errors, exited: make(chan struct{})}
	s.cmd.Stderr = errors.File
	if err := host.Start(s.cmd); err != nil {
		_ = errors.close()
		return nil, &StartError{Reason: err.Error(), Command: c}
	}
	go func() {
		_ = s.cmd.Wait() // the outcome is read from ProcessState
		close(s.exited)
	}()
	if err := s.awaitListening(ctx, host); err != nil {
		_ = s.stop()
		return nil, err
	}
	return s, nil
}

func (s *server) awaitListening(ctx context.Context, host *lab.Host) error {
	deadline := time.Now().Add(startLimit)
	for pause := 4 * time.Millisecond; time.Now().Before(deadline); pause = min(pause*3/2, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.exited:
			return s.failure(s.cmd.ProcessState.String())
		case <-time.After(pause):
		}
		if listening, err := host.Listening(serverPort); listening || err != nil {
			return err
		}
	}
	return s.failure(fmt.Sprintf("not listening on port %d after %v", serverPort, startLimit))
}

// alive returns an error once the server has exited.
func (s *server) alive() error {
	select {
	case <-s.exited:
		return fmt.Errorf("the server died in mid-profile: %s", s.failure(s.cmd.ProcessState.String()).Reason)
	default:
		return nil
	}
}

// cpu is the time that all its threads have run so far.
func (s *server) cpu() time.Duration {
	meter := tasks{process: s.cmd.Process.Pid}.meter()
	defer meter.close()
	return meter.lap().ran
}

// failure joins a server's last words to the state that it is in.
func (s *server) failure(state string) *StartError {
	output, _ := s.errors.take() // the failure stands without them
	return &StartError{Reason: fmt.Sprintf("%s (%s)", cmp.Or(gist(output), "no error output"), state), Command: s.command, Output: output}
}

func (s *server) stop() error {
	_ = s.cmd.Process.Kill() // it may have ended already
	<-s.exited
	s.meter.close()
	return s.errors.close()
}
