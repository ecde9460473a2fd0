//go:build linux

package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab/endpoint/command"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
	"github.com/pqlab/pqlab/lab/endpoint/spool"
	"github.com/pqlab/pqlab/lab/stack"
)

// newCommand prepares a user's command, which finds a stack's programs first.
func (r *Rig) newCommand(argv []string, programs *stack.Stack, place command.Place) (*command.Command, error) {
	// The user may pass through these, but not list them.
	if err := errors.Join(os.Chmod(r.setup.Scratch, 0o711), os.Chmod(r.dir, 0o711)); err != nil {
		return nil, err
	}
	place.Dir, place.Scratch, place.ProgramDirs = r.setup.CommandDir, r.dir, programs.Abilities().ProgramDirs
	return command.New(argv, r.endpoint, place)
}

// ownClient is a user's command. The wire has the last word on it: see judgeByWire.
type ownClient struct {
	*command.Command
	rig *Rig
}

func (r *Rig) newOwnClient() (client, error) {
	place := command.Place{Groups: r.endpoint.Offer}
	if r.setup.Ready != nil {
		place.Extras = r.setup.Ready.Extras
	}
	own, err := r.newCommand(r.setup.ClientCommand, r.setup.ClientStack, place)
	if err != nil {
		return nil, err
	}
	return ownClient{own, r}, nil
}

func (ownClient) prepare() error { return nil }

func (own ownClient) call(ctx context.Context, o order) (a attempt, err error) {
	cmd, err := own.Process()
	if err != nil {
		return a, err
	}
	r := own.rig
	sent, now := time.Now(), persistent.Now()
	if err := r.lab.Client.Start(cmd); err != nil {
		return a, fmt.Errorf("start the client in a PID namespace: %w", err)
	}
	limited, cancel := context.WithDeadline(ctx, sent.Add(r.setup.Timeout))
	defer cancel()
	spare := context.AfterFunc(limited, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // the supervisor's report says more
	inTime := spare()
	a.session, a.launched, a.ended = o.session, sent, time.Now()
	a.client.ran = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()

	var errs [3]error
	var state command.Outcome
	state, errs[0] = own.Outcome()
	a.keyLog, errs[1] = own.Secrets()
	a.errors, errs[2] = own.Errors.Take()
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
		return a, fmt.Errorf("the client's supervisor ended with %s: %s", cmd.ProcessState, spool.Gist(a.errors))
	}
	return a, errors.Join(errors.Join(errs[:]...), ctx.Err())
}

// conclude picks, of a command's connections to the server, the first that got a
// response or, failing that, the first that got furthest.
func (own ownClient) conclude(a *attempt, connections []*capture.Connection, clockHeld, tapsWhole bool) (chosen *capture.Connection) {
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
	// One that it did not open is the tail of an earlier request.
	connections = slices.DeleteFunc(connections, func(c *capture.Connection) bool {
		return c.Server.Port() != serverPort || !transportOf(c).Opened(c)
	})
	slices.SortStableFunc(connections, func(a, b *capture.Connection) int {
		return cmp.Or(progress(b)-progress(a), a.Start.Compare(b.Start))
	})
	for _, c := range connections {
		if chosen = connections[0]; c.Start.After(a.launched) {
			a.detour = max(a.detour, chosen.Start.Sub(c.Start))
		}
	}
	own.judgeByWire(a, chosen, clockHeld, tapsWhole)
	return chosen
}

// statusExits are the exit codes by which curl --fail and wget report an HTTP error, and nothing else.
var statusExits = []int{22, 8}

// judgeByWire completes a command's attempt, whose output pqlab cannot interpret.
func (own ownClient) judgeByWire(a *attempt, c *capture.Connection, clockHeld, tapsWhole bool) {
	r, secured := own.rig, c != nil && c.TLS != nil && c.TLS.Complete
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
	if said := own.Gist(a.errors); said != "" && r.setup.KeepSecrets {
		a.failure += ": " + said
	}
}
