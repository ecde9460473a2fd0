//go:build linux

package rig

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"time"

	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/spool"
)

// startLimit is a variable so that tests need not wait it out.
var startLimit = 10 * time.Second

// StartError says that a server would not start, or not stay, in the server's own words.
type StartError struct {
	// Reason is fit for an archive. The words of a user's command are not, and are in said.
	Reason, said string
	Command      endpoint.Command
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

// serving is what sets a stack's server apart from a user's.
type serving interface {
	// settle is called once the server is ready, and returns the meter of its requests.
	settle(process int) *meter
	// cpu is the time that it has run so far.
	cpu(process int) time.Duration
	// ending words how it exited.
	ending(*os.ProcessState) string
	// failure joins its last words to the state that it is in.
	failure(state, words string) StartError
	// Secrets takes what it has written to a key log.
	Secrets() ([]byte, error)
	Close() error
}

// server is a running TLS server.
type server struct {
	serving
	line   endpoint.Command
	cmd    *exec.Cmd
	errors *spool.File
	// limit is how long it may take to be ready.
	limit  time.Duration
	exited chan struct{}
	meter  *meter
}

// buildServer returns once the server is ready. One that was started is left to dismantle.
func (r *Rig) buildServer(ctx context.Context) error {
	r.endpoint = r.setup.Endpoint
	r.endpoint.OneAtATime = r.setup.Isolate
	r.endpoint.Addr, r.endpoint.OtherUser = netip.AddrPortFrom(r.lab.Server.Addr, serverPort), !r.Account.IsRoot()
	r.httpRequest = r.setup.Stack.HTTPRequest(r.endpoint)
	prepare := r.newStackServer
	if r.setup.ServerCommand != nil {
		prepare = r.newOwnServer
	}
	s, err := prepare()
	if err != nil {
		return err
	}
	s.cmd.Stderr, s.exited, s.meter = s.errors.File, make(chan struct{}), new(meter)
	if err := r.lab.Server.Start(s.cmd); err != nil {
		_ = s.Close()
		return &StartError{Reason: err.Error(), Command: s.line}
	}
	go func() {
		_ = s.cmd.Wait() // the outcome is read from ProcessState
		close(s.exited)
	}()
	r.server, r.ServerCommand = s, s.line
	if err := s.awaitReady(ctx, r.transport, r.lab.Server); err != nil {
		return err
	}
	s.meter = s.settle(s.cmd.Process.Pid)
	r.idleSockets, err = r.transport.Held(r.lab.Server, serverPort)
	return err
}

func (s *server) awaitReady(ctx context.Context, transport Transport, host *lab.Host) error {
	deadline := time.Now().Add(s.limit)
	for pause := 4 * time.Millisecond; time.Now().Before(deadline); pause = min(pause*3/2, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.exited:
			return s.fail(s.ending(s.cmd.ProcessState), false)
		case <-time.After(pause):
		}
		if listening, err := transport.Ready(host, serverPort); listening || err != nil {
			return err
		}
	}
	return s.fail(fmt.Sprintf("not listening on port %d after %v", serverPort, s.limit), false)
}

// alive returns an error once the server has exited.
func (s *server) alive() error {
	select {
	case <-s.exited:
		return s.fail(s.ending(s.cmd.ProcessState), true)
	default:
		return nil
	}
}

func (s *server) fail(state string, died bool) error {
	output, _ := s.errors.Take() // the failure stands without them
	failure := s.failure(state, spool.Gist(output))
	failure.Command, failure.Output, failure.died = s.line, output, died
	return &failure
}

func (s *server) stop() error {
	_ = s.cmd.Process.Kill() // it may have ended already
	<-s.exited
	s.meter.close()
	return s.Close()
}
