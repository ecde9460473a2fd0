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
	"strings"
	"sync/atomic"
	"time"

	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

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

// spawnClient makes a request with a new client process.
func (r *Rig) spawnClient(ctx context.Context, c *caller, o order) (a attempt, err error) {
	client, err := r.spawnedCommand(c, o)
	if err != nil {
		return a, err
	}
	input, err := pipeHolding(r.httpRequest)
	if err != nil {
		return a, err
	}
	output, err := newOutput()
	if err != nil {
		return a, errors.Join(err, input.Close())
	}
	defer func() { err = errors.Join(err, output.Close()) }()
	cmd := r.command(client)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output.childEnd, c.errors.File

	a.launched = time.Now()
	err = r.lab.Client.Start(cmd)
	if err == nil && r.setup.Isolate {
		tasks{process: cmd.Process.Pid}.prefer(startingPriority)
	}
	if err := errors.Join(err, input.Close(), output.childEnd.Close()); err != nil {
		return a, fmt.Errorf("start the client: %w", err)
	}
	limited, cancel := context.WithDeadline(ctx, a.launched.Add(r.setup.Timeout))
	defer cancel()
	var stopped atomic.Bool
	spare := context.AfterFunc(limited, func() {
		stopped.Store(isStopped(cmd.Process.Pid))
		_ = cmd.Process.Kill()
		_ = output.SetReadDeadline(time.Now())
	})
	a.firstByte = output.first(a.launched)
	meter := tasks{process: cmd.Process.Pid}.meter()
	a.client = meter.lap()
	meter.close()
	var response persistent.Response
	if r.httpRequest != "" {
		response = persistent.ReadResponse(output, false)
	}
	a.answered = time.Now()
	for err := error(nil); err == nil; { // until the client closes its end
		_, err = output.Read(output.message)
	}
	exitErr := cmd.Wait()
	a.ended = time.Now()
	inTime := spare()
	a.client.ran = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()

	var keysErr error
	a.keyLog, keysErr = c.keyLog.take()
	a.errors, err = c.errors.take()
	var complaint string
	if exitErr != nil {
		complaint = cmp.Or(gist(a.errors), "the client ended with "+exitErr.Error())
	}
	r.judge(&a, !inTime, complaint, response)
	return a, errors.Join(err, keysErr, ctx.Err(), meddledWith(cmd.ProcessState, inTime, stopped.Load()))
}

// pipeHolding returns a pipe that yields a short text and then ends.
func pipeHolding(text string) (*os.File, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, err = write.WriteString(text)
	if err = errors.Join(err, write.Close()); err != nil {
		return nil, errors.Join(err, read.Close())
	}
	return read, nil
}
