//go:build linux

package rig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

// attempt is a request as the client's side of it went.
type attempt struct {
	launched time.Time
	// firstByte is zero where no response came.
	firstByte, ended time.Time
	// failure is empty for a success.
	failure        string
	errors, keyLog []byte
	client         usage
	// session is the kind that was asked for, and lag how late a scheduled start was.
	session string
	lag     time.Duration
	// forked is true where a user's command exited ahead of processes that it started.
	forked bool
}

const timedOut = "timeout"

// judge sets the failure from how the client ended and how its response began.
func (a *attempt) judge(late bool, complaint string, start []byte, responseDue bool) {
	switch {
	case late:
		a.failure = timedOut
	case complaint != "":
		a.failure = complaint
	case !responseDue:
	case len(start) == 0:
		a.failure = "the connection closed with no response"
	case !bytes.HasPrefix([]byte("HTTP/"), start[:min(len(start), len("HTTP/"))]):
		a.failure = "the response is not HTTP"
	}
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
	var start []byte
	start, a.firstByte = output.first(a.launched)
	meter := tasks{process: cmd.Process.Pid}.meter()
	a.client = meter.lap()
	meter.close()
	output.drain()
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
	a.judge(!inTime, complaint, start, r.httpRequest != "")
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
