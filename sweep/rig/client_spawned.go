//go:build linux

package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/pqlab/pqlab/internal/realtime"
	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
	"github.com/pqlab/pqlab/lab/endpoint/spool"
)

// spawnedClient starts a process for each request.
type spawnedClient struct {
	stackClient
	keyLog, errors *spool.File
	// waiting is the next request's process, if it has been started ahead.
	waiting *spawn
}

// startUp is about the longest that a client takes to send its first packet.
const startUp = 15 * time.Millisecond

// spawn is one request's process.
type spawn struct {
	cmd    *exec.Cmd
	output *output
	// A process on standby is told by cue to begin. It has by then had the usage before.
	cue    *worker.Standby
	before usage
}

func (r *Rig) newSpawnedClient() (client, error) {
	dir, err := os.MkdirTemp(r.dir, "client-")
	if err != nil {
		return nil, err
	}
	c, keyLog := &spawnedClient{stackClient: stackClient{rig: r}}, filepath.Join(dir, "keys.log")
	var errs [3]error
	c.keyLog, errs[0] = spool.New(keyLog)
	c.errors, errs[1] = spool.New(filepath.Join(dir, "client.err"))
	if errs[2] = cmp.Or(errs[0], errs[1], r.Account.Lend(dir), r.Account.LendToWrite(keyLog)); errs[2] == nil {
		c.line, errs[2] = c.commandFor(order{})
	}
	if errs[2] != nil {
		return nil, errors.Join(errs[2], c.Close())
	}
	return c, nil
}

func (c *spawnedClient) commandFor(o order) (endpoint.Command, error) {
	end := c.rig.endpoint
	if end.KeyLog = c.keyLog.Name(); o.port != 0 {
		end.Bind = netip.AddrPortFrom(c.rig.lab.Client.Addr, o.port)
	}
	return c.rig.setup.ClientStack.Client(end)
}

// prepare starts a client that is pqlab itself, and waits until all that pqlab links has started up.
// Every stack's QUIC client is one.
func (c *spawnedClient) prepare() (err error) {
	if c.waiting != nil || !c.rig.setup.ClientStack.Abilities().Standby && !c.rig.endpoint.QUIC {
		return nil
	}
	cmd := c.rig.command(c.line)
	cue, err := worker.NewStandby(cmd)
	if err != nil {
		return err
	}
	if c.waiting, _, err = c.start(cmd); err != nil {
		return errors.Join(err, cue.Close())
	}
	cue.Await(startLimit)
	c.waiting.cue, c.waiting.before = cue, served(cmd.Process.Pid)
	return nil
}

func (c *spawnedClient) start(cmd *exec.Cmd) (_ *spawn, launched time.Time, err error) {
	input, err := pipeHolding(c.rig.httpRequest)
	if err != nil {
		return nil, launched, err
	}
	output, err := newOutput()
	if err != nil {
		return nil, launched, errors.Join(err, input.Close())
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output.childEnd, c.errors.File
	launched = time.Now()
	if err = c.rig.lab.Client.Start(cmd); err == nil {
		c.rig.prefer(cmd.Process.Pid, realtime.Starting)
	}
	if err := errors.Join(err, input.Close(), output.childEnd.Close()); err != nil {
		return nil, launched, errors.Join(fmt.Errorf("start the client: %w", err), output.Close())
	}
	return &spawn{cmd: cmd, output: output}, launched, nil
}

// launch sets a process going on a request, and says when it did.
func (c *spawnedClient) launch(o order) (p *spawn, launched time.Time, err error) {
	line, err := c.commandFor(o)
	if err = cmp.Or(err, c.prepare()); err != nil {
		return nil, launched, err
	}
	if p, c.waiting = c.waiting, nil; p == nil {
		return c.start(c.rig.command(line))
	}
	launched = time.Now()
	p.cue.Begin(line.Argv)
	return p, launched, nil
}

func (c *spawnedClient) call(ctx context.Context, o order) (a attempt, err error) {
	p, launched, err := c.launch(o)
	if err != nil {
		return a, err
	}
	r, cmd, output := c.rig, p.cmd, p.output
	defer func() { err = errors.Join(err, output.Close()) }()
	a = attempt{session: o.session, launched: launched, standby: p.before.ran}
	limited, cancel := context.WithDeadline(ctx, a.launched.Add(r.setup.Timeout))
	defer cancel()
	var stopped atomic.Bool
	spare := context.AfterFunc(limited, func() {
		stopped.Store(isStopped(cmd.Process.Pid))
		_ = cmd.Process.Kill()
		_ = output.SetReadDeadline(time.Now())
	})
	started := time.AfterFunc(startUp, func() { r.prefer(cmd.Process.Pid, realtime.Asking) })
	a.firstByte = output.first(a.launched)
	started.Stop() // before the wait below frees the process's id
	a.client = served(cmd.Process.Pid).since(p.before)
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
	a.client.ran = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime() - a.standby

	var keysErr error
	a.keyLog, keysErr = c.keyLog.Take()
	a.errors, err = c.errors.Take()
	var complaint string
	if exitErr != nil {
		complaint = cmp.Or(spool.Gist(a.errors), "the client ended with "+exitErr.Error())
	}
	r.judge(&a, !inTime, complaint, response)
	return a, errors.Join(err, keysErr, ctx.Err(), meddledWith(cmd.ProcessState, inTime, stopped.Load()))
}

func (c *spawnedClient) Close() (err error) {
	if p := c.waiting; p != nil {
		_, _ = p.cmd.Process.Kill(), p.cmd.Wait() // it had nothing to do yet
		err = errors.Join(p.cue.Close(), p.output.Close())
	}
	return errors.Join(err, c.keyLog.Close(), c.errors.Close())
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
