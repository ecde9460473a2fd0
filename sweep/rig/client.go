//go:build linux

package rig

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

// client makes one request at a time. A rig has one, and more under load.
type client interface {
	// Line is what is run, for the record.
	Line() endpoint.Command
	// prepare does ahead of time what the next call would not count. It may be left out.
	prepare() error
	call(context.Context, order) (attempt, error)
	// conclude picks an attempt's connection, if it had one, and adds what only the packets tell.
	conclude(a *attempt, seen []*capture.Connection, clockHeld, tapsWhole bool) *capture.Connection
	Close() error
}

func (r *Rig) newClient(ctx context.Context) (client, error) {
	switch {
	case r.setup.ClientCommand != nil:
		return r.newOwnClient()
	case r.setup.Persistent != nil:
		return r.newPersistentClient(ctx)
	}
	return r.newSpawnedClient()
}

// stackClient is what a stack's clients share: each makes one connection, and reads its own response.
type stackClient struct {
	rig  *Rig
	line endpoint.Command
}

func (c stackClient) Line() endpoint.Command { return c.line }

func (c stackClient) conclude(a *attempt, seen []*capture.Connection, _, _ bool) *capture.Connection {
	for _, connection := range seen {
		if transportOf(connection).Opened(connection) || a.session == endpoint.KeptAlive && connection.C2S.PayloadSegments > 0 {
			return connection
		}
	}
	return nil
}

// order is what sets one request apart from another.
type order struct {
	session string
	// port is the client's, or 0 for any.
	port uint16
	// start, if it lies ahead, is when the persistent client begins.
	start time.Time
}

// attempt is a request as the client's side of it went.
type attempt struct {
	launched time.Time
	// firstByte is zero where no response came, and answered is when it became whole.
	firstByte, answered, ended time.Time
	// status is the response's, or 0. exitCode is a user's command's.
	status, exitCode int
	// failure is empty for a success.
	failure        string
	errors, keyLog []byte
	client         usage
	// session is the kind that was asked for, and lag how late a scheduled start was.
	session string
	lag     time.Duration
	// detour runs from a user's command's first connection to the one that is measured.
	detour time.Duration
	// standby is the CPU time that a client took to start up, ahead of the clock.
	standby time.Duration
	// forked is true where a user's command exited ahead of processes that it started.
	forked bool
}

const timedOut = "timeout"

// judge sets the failure from how a stack's client ended, and from its response.
func (r *Rig) judge(a *attempt, late bool, complaint string, response persistent.Response) {
	a.status = response.Status
	switch {
	case r.refuses(a.status):
		a.failure = statusFailure(a.status)
	case response.Whole && late:
		a.ended = a.answered // the rest was a wait for the server to close
	case response.Whole:
	case late:
		a.failure = timedOut
	case a.status != 0:
		a.failure = cmp.Or(response.Fault, complaint)
	default:
		a.failure = cmp.Or(complaint, response.Fault)
	}
}

// refuses reports whether an HTTP status fails a request.
func (r *Rig) refuses(status int) bool {
	return status >= http.StatusBadRequest && !slices.Contains(r.setup.Statuses, status)
}

func statusFailure(status int) string {
	return strings.TrimSpace(fmt.Sprint("HTTP status ", status, " ", http.StatusText(status)))
}
