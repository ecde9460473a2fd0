//go:build linux

package rig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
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
		a.failure, a.exitCode = "the client failed with "+state.Status, state.Code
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
		case c.FirstByte > 0:
			return 4
		case c.FirstByteUnclear:
			return 3
		}
		return 2
	}
	// One with no SYN is the tail of an earlier request.
	connections = slices.DeleteFunc(connections, func(c *capture.Connection) bool { return c.Server.Port() != serverPort || c.ClientBasis != "syn" })
	slices.SortStableFunc(connections, func(a, b *capture.Connection) int {
		return cmp.Or(progress(b)-progress(a), a.Start.Compare(b.Start))
	})
	return connections
}

// statusExits are the exit codes by which curl --fail and wget report an HTTP error, and nothing else.
var statusExits = []int{22, 8}

// judgeByWire completes a command's attempt, whose output pqlab cannot interpret.
func (r *Rig) judgeByWire(a *attempt, c *capture.Connection, clockHeld, tapsWhole bool) {
	secured := c != nil && c.TLS != nil && c.TLS.Complete
	if secured {
		if a.status = c.Status; c.FirstByte > 0 && clockHeld {
			a.firstByte = c.Start.Add(c.FirstByte)
		}
	}
	const exited = "the client exited with 0 but "
	switch {
	case r.refuses(a.status):
		a.failure = statusFailure(a.status)
	case a.status >= http.StatusBadRequest && slices.Contains(statusExits, a.exitCode):
		a.failure = ""
	case a.failure != "":
	case c == nil:
		a.failure = exited + "never connected to the server"
	case !secured:
		a.failure = exited + "completed no TLS handshake"
	case r.httpRequest != "" && tapsWhole && c.FirstByte == 0 && !c.FirstByteUnclear:
		a.failure = exited + "got no response"
	}
	if a.failure == "" || a.failure == timedOut {
		return
	}
	if a.forked {
		a.failure += ", and what it had forked was ended"
	}
	// No filter can tell a token in a program's words, so they are kept only where secrets are.
	if said := r.caller.own.gist(a.errors); said != "" && r.setup.KeepSecrets {
		a.failure += ": " + said
	}
}
