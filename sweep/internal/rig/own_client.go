//go:build linux

package rig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/persistent"
)

// runOwnClient makes a request with a user's command. The wire has the last word: see judgeByWire.
func (r *Rig) runOwnClient(ctx context.Context, c *ownCommand) (a attempt, err error) {
	cmd, err := c.process(c.reports)
	if err = errors.Join(err, c.emptyPrivate()); err != nil {
		return a, err
	}
	cmd.Stderr = c.errors.File
	sent, now := time.Now(), persistent.Now()
	if err := r.lab.Client.Start(cmd); err != nil {
		return a, fmt.Errorf("start the client in a PID namespace: %w", err)
	}
	limited, cancel := context.WithDeadline(ctx, sent.Add(r.setup.Timeout))
	defer cancel()
	spare := context.AfterFunc(limited, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // the supervisor's report says more
	inTime := spare()
	a.launched, a.ended = sent, time.Now()
	a.client.ran = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()

	var errs [3]error
	var state outcome
	state, errs[0] = c.outcome()
	a.keyLog, errs[1] = c.secrets()
	a.errors, errs[2] = c.errors.take()
	// The supervisor's own start and end are not the client's time.
	if state.Began != 0 {
		a.launched = sent.Add(state.Began - now)
	}
	if a.forked = state.Forked; state.Ended != 0 {
		a.ended = sent.Add(state.Ended - now)
	}
	switch {
	case state.Status != "":
		a.failure = fmt.Sprintf("%s (%s)", cmp.Or(c.gist(a.errors), "no error output"), state.Status)
	case state.Ended != 0:
	case !inTime:
		a.failure = timedOut
	default:
		return a, fmt.Errorf("the client's supervisor ended with %s: %s", cmd.ProcessState, gist(a.errors))
	}
	return a, errors.Join(errors.Join(errs[:]...), ctx.Err())
}

// gist prefers the last line that the program signed, as in "curl: (60) ...".
func (c *ownCommand) gist(output []byte) string {
	signature := []byte(filepath.Base(c.Argv[0]) + ": ")
	for _, line := range slices.Backward(slices.Collect(bytes.Lines(output))) {
		if bytes.HasPrefix(line, signature) {
			return gist(line)
		}
	}
	return gist(output)
}

// answered picks, of a command's connections to the server, the first that got a
// response or, failing that, the first that got furthest.
func answered(connections []*capture.Connection) []*capture.Connection {
	progress := func(c *capture.Connection) int {
		switch {
		case c.TLS == nil:
			return 0
		case !c.TLS.Complete:
			return 1
		case c.FirstByte == 0:
			return 2
		}
		return 3
	}
	connections = slices.DeleteFunc(connections, func(c *capture.Connection) bool { return c.Server.Port() != serverPort })
	slices.SortStableFunc(connections, func(a, b *capture.Connection) int {
		return cmp.Or(progress(b)-progress(a), a.Start.Compare(b.Start))
	})
	return connections
}

// judgeByWire completes a command's attempt, whose output pqlab cannot interpret.
func (a *attempt) judgeByWire(c *capture.Connection, command *ownCommand, clockHeld bool) {
	if c != nil && c.TLS != nil && c.TLS.Complete {
		if c.FirstByte > 0 && clockHeld {
			a.firstByte = c.Start.Add(c.FirstByte)
		}
		return
	}
	if a.failure != "" {
		return
	}
	if a.failure = "the client exited with 0 but completed no TLS handshake"; c == nil {
		a.failure = "the client exited with 0 but never connected to the server"
	}
	if a.forked {
		a.failure += ", and what it had forked was ended"
	}
	if said := command.gist(a.errors); said != "" {
		a.failure += ": " + said
	}
}
